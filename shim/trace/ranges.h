/*
 * The program's open NVTX ranges; each becomes a record when it ends. Any thread, also before
 * CUDA starts. Names are cut to MAX_RANGE_NAME_BYTES, and ranges past the limits are left out.
 */
#ifndef SHIM_TRACE_RANGES_H
#define SHIM_TRACE_RANGES_H

#include <stdint.h>

/* Nested ranges of the calling thread, per domain. Both return the nesting level, as NVTX does. */
int ranges_push(const void *domain, const char *name);
int ranges_pop(const void *domain);

/* Ranges that any thread may end. */
uint64_t ranges_start(const char *name);
void ranges_end(uint64_t id);

#endif
