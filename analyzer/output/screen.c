#include "analyzer/output/screen.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analyzer/base/alloc.h"
#include "analyzer/base/text.h"

#define COLUMN_GAP 2

const char *const screen_color_names[] = {"auto", "always", "never", NULL};

static const char *variable(const char *name)
{
    const char *value = getenv(name);

    return value ? value : "";
}

/* By the variables, since the process itself stays in the C locale. */
static bool locale_is_utf8(void)
{
    const char *locale = *variable("LC_ALL")     ? variable("LC_ALL")
                         : *variable("LC_CTYPE") ? variable("LC_CTYPE")
                                                 : variable("LANG");

    return strcasestr(locale, "utf-8") || strcasestr(locale, "utf8");
}

struct screen screen_open(FILE *out, enum color_choice color)
{
    bool suits_color =
        isatty(fileno(out)) && !*variable("NO_COLOR") && strcmp(variable("TERM"), "dumb") != 0;

    return (struct screen){
        .out = out,
        .has_color = color == COLOR_ALWAYS || (color == COLOR_AUTO && suits_color),
        .has_unicode = locale_is_utf8(),
    };
}

void screen_print(const struct screen *screen, enum style style, const char *format, ...)
{
    static const char *const codes[] = {"",         "\033[1m",  "\033[2m",
                                        "\033[33m", "\033[32m", "\033[36m"};
    const char *code = screen->has_color ? codes[style] : "";
    va_list arguments;

    va_start(arguments, format);
    text_vprintf_between(screen->out, code, *code ? "\033[0m" : "", format, arguments);
    va_end(arguments);
}

void screen_heading(const struct screen *screen, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = alloc_vprintf(format, arguments);

    va_end(arguments);
    fputc('\n', screen->out);
    screen_print(screen, STYLE_BOLD, "%s\n", text);
    free(text);
}

/* Up to the last space that fits and parts no number from its unit, or else the first space. */
static size_t line_length(const char *text, size_t room)
{
    if (strlen(text) <= room)
        return strlen(text);
    for (size_t length = room; length > 0; length--) {
        if (text[length] == ' ' && !isdigit((unsigned char)text[length - 1]))
            return length;
    }
    return strcspn(text, " ");
}

void screen_paragraph(const struct screen *screen, enum style style, const char *lead,
                      const char *text)
{
    size_t indent = text_characters(lead);
    size_t room = indent < SCREEN_COLUMNS / 2 ? SCREEN_COLUMNS - indent : SCREEN_COLUMNS / 2;

    text_put(screen->out, lead);
    for (;;) {
        size_t length = line_length(text, room);

        screen_print(screen, style, "%.*s\n", (int)length, text);
        text += length + strspn(text + length, " ");
        if (!*text)
            return;
        fprintf(screen->out, "%*s", (int)indent, "");
    }
}

void table_cell(struct table *table, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = alloc_vprintf(format, arguments);

    va_end(arguments);
    *ARRAY_APPEND(table->cells, table->cell_count) = text_shorten(text, SIZE_MAX);
    free(text);
}

void table_header(struct table *table, const char *names)
{
    for (;; names++) {
        size_t length = strcspn(names, "|");

        table_cell(table, "%.*s", (int)length, names);
        names += length;
        if (!*names)
            return;
    }
}

void table_print(struct table *table, const struct screen *screen, int indent)
{
    size_t columns = strlen(table->alignments);
    int *widths = alloc_zeroed(columns, sizeof *widths);
    int pending = indent;

    for (size_t i = 0; i < table->cell_count; i++) {
        int width = (int)text_characters(table->cells[i]);

        if (width > widths[i % columns])
            widths[i % columns] = width;
    }
    /* Spaces are written only before text, so that no line ends in them. */
    for (size_t i = 0; i < table->cell_count; i++) {
        int padding = widths[i % columns] - (int)text_characters(table->cells[i]);
        bool is_right = table->alignments[i % columns] == 'r';

        pending += is_right ? padding : 0;
        if (*table->cells[i]) {
            fprintf(screen->out, "%*s", pending, "");
            screen_print(screen, i < columns ? STYLE_DIM : STYLE_PLAIN, "%s", table->cells[i]);
            pending = 0;
        }
        pending += (is_right ? 0 : padding) + COLUMN_GAP;
        if (i % columns == columns - 1) {
            fputc('\n', screen->out);
            pending = indent;
        }
    }
    free(widths);
    free_strings(table->cells, table->cell_count);
    *table = (struct table){.alignments = table->alignments};
}
