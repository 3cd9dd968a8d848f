/*
 * Writes CSV to a stream. Text never becomes a spreadsheet formula (an apostrophe goes before
 * it) and holds no control characters. Write errors stay in the stream.
 */
#ifndef ANALYZER_BASE_CSV_H
#define ANALYZER_BASE_CSV_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Start with `struct csv csv = {.out = stdout};`. */
struct csv {
    FILE *out;
    bool in_row;
};

void csv_text(struct csv *csv, const char *text); /* empty if NULL */
void csv_int(struct csv *csv, int64_t value);
void csv_uint(struct csv *csv, uint64_t value);
void csv_double(struct csv *csv, double value); /* empty if not finite */
void csv_end_row(struct csv *csv);

#endif
