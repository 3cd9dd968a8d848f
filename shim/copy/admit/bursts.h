/*
 * Whether a copy is worth waking the workers: a large one is, and a middling one only as part of a
 * long burst. Any thread; a race costs one wrong guess.
 */
#ifndef SHIM_COPY_ADMIT_BURSTS_H
#define SHIM_COPY_ADMIT_BURSTS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct bursts {
    atomic_ulong last_ns;
    atomic_size_t bytes; /* in the present burst */
    atomic_bool last_was_long;
};

/* Counts a middling copy. Returns whether its burst is long, or is likely to become so. */
bool bursts_count(struct bursts *bursts, size_t bytes, uint64_t now_ns);

#endif
