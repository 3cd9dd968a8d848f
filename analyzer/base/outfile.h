/*
 * A command's output: stdout, or a file that appears under its name only when it is whole. An
 * existing file is replaced only with `force`, and never when it is one of the command's inputs.
 * Each failure is reported here.
 */
#ifndef ANALYZER_BASE_OUTFILE_H
#define ANALYZER_BASE_OUTFILE_H

#include <stdbool.h>
#include <stdio.h>

struct outfile {
    FILE *stream;
    const char *path;
    char *draft_path; /* where the bytes go meanwhile; NULL for stdout, a pipe or a device */
    bool force;
};

/* A `path` of NULL or "-" means stdout. */
bool outfile_open(struct outfile *file, const char *path, bool force, char *const *inputs,
                  size_t input_count);

/* One of these two ends every opened file. */
bool outfile_commit(struct outfile *file);
void outfile_discard(struct outfile *file);

#endif
