/* The flags of a command that writes text or JSON, and the stream that they choose. */
#ifndef ANALYZER_CMD_OUTPUT_FLAGS_H
#define ANALYZER_CMD_OUTPUT_FLAGS_H

#include "analyzer/base/json.h"
#include "analyzer/base/outfile.h"
#include "analyzer/output/screen.h"

enum output_key {
    OUTPUT_KEY_FORMAT = 'f',
    OUTPUT_KEY_PATH = 'o',
    OUTPUT_KEY_FORCE = 256,
    OUTPUT_KEY_COLOR,
    OUTPUT_KEY_END, /* a command's own keys begin here */
};

/* clang-format off */
#define OUTPUT_OPTIONS(group) \
    {NULL, 0, NULL, 0, "Output:", group}, \
    {"format", OUTPUT_KEY_FORMAT, "FORMAT", 0, "text (the default) or json", group}, \
    {"output", OUTPUT_KEY_PATH, "FILE", 0, "write there, not to stdout", group}, \
    {"force", OUTPUT_KEY_FORCE, NULL, 0, "replace that file if it exists", group}, \
    {"color", OUTPUT_KEY_COLOR, "WHEN", 0, "auto (the default), always or never", group}
/* clang-format on */

/* Zeroed, it stands for text on stdout. */
struct output {
    bool is_json;
    bool force;
    int color; /* enum color_choice */
    const char *path;

    struct outfile file;
    struct screen screen;
    struct json json;
};

/* As args_spec.take, for the keys above. */
const char *output_take_flag(struct output *output, int key, const char *value);

/* Returns false after reporting a failure. Nothing is written yet. */
bool output_open(struct output *output, char *const *inputs, size_t input_count);

/* Keeps the file if `status` is not STATUS_BAD_INPUT, and returns the command's exit status. */
int output_close(struct output *output, int status);

#endif
