#include "analyzer/base/text.h"

#include <stdlib.h>
#include <string.h>

#include "analyzer/base/alloc.h"

#define ELLIPSIS "..."

uint32_t text_next(const char **cursor)
{
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)(*cursor)++;

    if (bytes[0] < 0x80)
        return bytes[0];
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return TEXT_INVALID;
    unsigned more = bytes[0] >= 0xf0 ? 3 : bytes[0] >= 0xe0 ? 2 : 1;
    uint32_t character = bytes[0] & (0x3fU >> more);

    for (unsigned i = 1; i <= more; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return TEXT_INVALID;
        character = character << 6 | (bytes[i] & 0x3fU);
    }
    if (character < least[more] || character > 0x10ffff ||
        (character >= 0xd800 && character <= 0xdfff))
        return TEXT_INVALID;
    *cursor += more;
    return character;
}

bool text_is_control(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character <= 0x9f) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

void text_put(FILE *out, const char *text)
{
    while (*text) {
        const char *start = text;
        uint32_t character = text_next(&text);

        for (; start < text; start++) {
            if (character == TEXT_INVALID || text_is_control(character))
                fprintf(out, "\\x%02x", (unsigned char)*start);
            else
                fputc(*start, out);
        }
    }
}

void text_vprintf_between(FILE *out, const char *before, const char *after, const char *format,
                          va_list arguments)
{
    char *line = alloc_vprintf(format, arguments);
    bool ends_line = text_ends_with(format, "\n");

    if (ends_line)
        line[strlen(line) - 1] = '\0';
    fputs(before, out);
    text_put(out, line);
    fputs(after, out);
    if (ends_line)
        fputc('\n', out);
    free(line);
}

void text_printf(FILE *out, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    text_vprintf_between(out, "", "", format, arguments);
    va_end(arguments);
}

size_t text_characters(const char *text)
{
    size_t count = 0;

    for (; *text; count++)
        text_next(&text);
    return count;
}

char *text_shorten(const char *text, size_t max_characters)
{
    char *safe = NULL;
    size_t safe_bytes = 0;
    FILE *out = alloc_check(open_memstream(&safe, &safe_bytes));

    text_put(out, text);
    fclose(out);
    if (text_characters(alloc_check(safe)) <= max_characters)
        return safe;
    const char *end = safe;

    for (size_t kept = strlen(ELLIPSIS); kept < max_characters; kept++)
        text_next(&end);
    char *cut = alloc_printf("%.*s" ELLIPSIS, (int)(end - safe), safe);

    free(safe);
    return cut;
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);

    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}
