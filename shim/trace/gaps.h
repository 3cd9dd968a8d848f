/* Counts what the trace lacks. Any thread may note a gap; the writer stores them. */
#ifndef SHIM_TRACE_GAPS_H
#define SHIM_TRACE_GAPS_H

#include <stdbool.h>
#include <stdint.h>

#include "schema/enums.h"

struct gap_note {
    uint64_t records;
    uint64_t since_ns;
    const char *detail;
};

/* Adds `records` to the count. The first time and detail (a string constant, or NULL) are kept. */
void gaps_note(enum gap gap, uint64_t records, const char *detail);

/* Returns false if nothing of this kind was noted. */
bool gaps_read(enum gap gap, struct gap_note *note);

#endif
