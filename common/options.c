#include "common/options.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#include "common/spelling.h"
#include "common/units.h"

#define VARIABLE_PREFIX "SLIPSTREAM_"
#define MAX_COUNT 1024

#define OPTION_ROW(field, flag, variable, type, fallback, help)                                    \
    {flag, variable, OPTION_##type, fallback, help, offsetof(struct options, field)},

const struct option_row option_rows[] = {OPTIONS(OPTION_ROW)};
const size_t option_row_count = sizeof option_rows / sizeof *option_rows;

static const char *const mode_names[] = {"exact", "off", "ahead"};

static const char *const choice_names[] = {"auto", "on", "off"};

const char *mode_name(enum mode mode)
{
    return mode_names[mode];
}

uint64_t options_window_ns(const struct options *options)
{
    if (options->duration_ns || !options->every_ns)
        return options->duration_ns;
    return MIN(DEFAULT_WINDOW_NS, options->every_ns / 2 + 1);
}

bool options_pin_in_place(const struct options *options)
{
    /* Whoever allows no pinned memory for staging wants none, unless they say so. */
    return options->mode != MODE_OFF && options->in_place_bytes > 0 &&
           (options->in_place == CHOICE_ON ||
            (options->in_place == CHOICE_AUTO && options->pinned_bytes > 0));
}

static const char *set_mode(enum mode *mode, const char *text)
{
    for (size_t i = 0; i < sizeof mode_names / sizeof *mode_names; i++) {
        if (strcasecmp(text, mode_names[i]) == 0) {
            *mode = (enum mode)i;
            return NULL;
        }
    }
    return "exact, off or ahead";
}

static const char *set_switch(bool *value, const char *text)
{
    static const char *const words[] = {"off", "on", "0", "1", "no", "yes", "false", "true"};

    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *value = i % 2 == 1;
            return NULL;
        }
    }
    return "on or off";
}

static const char *set_choice(enum choice *choice, const char *text)
{
    bool is_on;

    if (strcasecmp(text, "auto") == 0)
        *choice = CHOICE_AUTO;
    else if (!set_switch(&is_on, text))
        *choice = is_on ? CHOICE_ON : CHOICE_OFF;
    else
        return "auto, on or off";
    return NULL;
}

static const char *set_path(char *path, const char *text)
{
    size_t length = strlen(text);

    if (length == 0 || length >= PATH_MAX)
        return "a path of 1 to 4095 bytes";
    /* The two words are accepted in any letter case and kept in one. */
    if (strcasecmp(text, "off") == 0)
        text = "off";
    else if (strcasecmp(text, "auto") == 0)
        text = "auto";
    memcpy(path, text, length + 1);
    return NULL;
}

static const char *set_count(uint64_t *count, const char *text)
{
    uint64_t value;

    if (!units_parse_count(text, &value) || value < 1 || value > MAX_COUNT)
        return "a number from 1 to 1024";
    *count = value;
    return NULL;
}

const char *options_set(struct options *options, const struct option_row *row, const char *text)
{
    void *field = (char *)options + row->offset;

    if ((row->type == OPTION_COUNT || row->type == OPTION_SIZE) &&
        strcmp(row->fallback, "auto") == 0 && strcasecmp(text, "auto") == 0) {
        *(uint64_t *)field = OPTION_AUTO;
        return NULL;
    }
    switch (row->type) {
    case OPTION_MODE:
        return set_mode(field, text);
    case OPTION_CHOICE:
        return set_choice(field, text);
    case OPTION_PATH:
        return set_path(field, text);
    case OPTION_SWITCH:
        return set_switch(field, text);
    case OPTION_COUNT:
        return set_count(field, text);
    case OPTION_SIZE:
        return units_parse_bytes(text, field) ? NULL : "a size such as 512K, 4M or 1.5GiB";
    case OPTION_DURATION:
        break;
    }
    return units_parse_ns(text, field) ? NULL : "a time such as 250ms, 30s or 5min";
}

void options_set_defaults(struct options *options)
{
    for (size_t i = 0; i < option_row_count; i++)
        options_set(options, &option_rows[i], option_rows[i].fallback);
}

void options_format(const struct options *options, const struct option_row *row, char *out,
                    size_t out_bytes)
{
    const void *field = (const char *)options + row->offset;

    if (row->type == OPTION_MODE)
        snprintf(out, out_bytes, "%s", mode_name(*(const enum mode *)field));
    else if (row->type == OPTION_CHOICE)
        snprintf(out, out_bytes, "%s", choice_names[*(const enum choice *)field]);
    else if (row->type == OPTION_PATH)
        snprintf(out, out_bytes, "%s", (const char *)field);
    else if (row->type == OPTION_SWITCH)
        snprintf(out, out_bytes, "%s", *(const bool *)field ? "on" : "off");
    else if (*(const uint64_t *)field == OPTION_AUTO)
        snprintf(out, out_bytes, "auto");
    else
        snprintf(out, out_bytes, "%" PRIu64 "%s", *(const uint64_t *)field,
                 row->type == OPTION_DURATION ? "ns" : "");
}

static const struct option_row *nearest_row(const char *variable)
{
    const struct option_row *nearest = option_rows;
    size_t least = SIZE_MAX;

    for (size_t i = 0; i < option_row_count; i++) {
        size_t distance = spelling_distance(variable, option_rows[i].variable);

        if (distance < least) {
            least = distance;
            nearest = &option_rows[i];
        }
    }
    return nearest;
}

static void apply_variable(struct options *options, const char *name, const char *value,
                           void (*warn)(const char *line))
{
    const struct option_row *row = nearest_row(name);
    char line[256];

    if (strcmp(name, row->variable) != 0) {
        snprintf(line, sizeof line, "%s is no setting and is ignored; did you mean %s?", name,
                 row->variable);
        warn(line);
        return;
    }
    const char *expected = options_set(options, row, value);

    if (expected) {
        snprintf(line, sizeof line, "%s=%.40s is not %s; keeping the default, %s", name, value,
                 expected, row->fallback);
        warn(line);
    }
}

void options_from_environment(struct options *options, char *const *environment,
                              void (*warn)(const char *line))
{
    options_set_defaults(options);
    for (; environment && *environment; environment++) {
        const char *entry = *environment;
        const char *equals = strchr(entry, '=');
        char name[64];

        if (strncmp(entry, VARIABLE_PREFIX, strlen(VARIABLE_PREFIX)) != 0 || !equals || !equals[1])
            continue;
        snprintf(name, sizeof name, "%.*s", (int)(equals - entry), entry);
        if (strcmp(name, RUN_LIST_VARIABLE) != 0)
            apply_variable(options, name, equals + 1, warn);
    }
}
