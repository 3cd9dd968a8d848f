/* Turns a command's arguments into a list of traces. */
#ifndef ANALYZER_MODEL_TRACE_LIST_H
#define ANALYZER_MODEL_TRACE_LIST_H

#include <stdbool.h>
#include <stddef.h>

struct trace_list {
    char **paths; /* for free_strings() */
    size_t count;
    bool has_folder;
};

/* A folder stands for the files directly in it that are SQLite or are named like a trace. A file
 * that is named twice is listed once. Returns false after reporting a folder with no trace. */
bool trace_list_expand(struct trace_list *list, char *const *arguments, size_t argument_count);

#endif
