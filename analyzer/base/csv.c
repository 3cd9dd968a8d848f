#include "analyzer/base/csv.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analyzer/base/text.h"

static void begin_field(struct csv *csv)
{
    if (csv->in_row)
        fputc(',', csv->out);
    csv->in_row = true;
}

void csv_text(struct csv *csv, const char *text)
{
    begin_field(csv);
    if (!text)
        return;
    char *safe = text_shorten(text, SIZE_MAX);
    char first = safe[strspn(safe, " ")];
    bool is_quoted = strpbrk(safe, ",;\"") != NULL;

    if (is_quoted)
        fputc('"', csv->out);
    if (first && strchr("=+-@", first))
        fputc('\'', csv->out);
    for (const char *c = safe; *c; c++) {
        if (*c == '"')
            fputc('"', csv->out);
        fputc(*c, csv->out);
    }
    if (is_quoted)
        fputc('"', csv->out);
    free(safe);
}

void csv_int(struct csv *csv, int64_t value)
{
    begin_field(csv);
    fprintf(csv->out, "%" PRId64, value);
}

void csv_uint(struct csv *csv, uint64_t value)
{
    begin_field(csv);
    fprintf(csv->out, "%" PRIu64, value);
}

void csv_double(struct csv *csv, double value)
{
    begin_field(csv);
    if (isfinite(value))
        fprintf(csv->out, "%.15g", value);
}

void csv_end_row(struct csv *csv)
{
    fputc('\n', csv->out);
    csv->in_row = false;
}
