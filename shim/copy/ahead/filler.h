/*
 * The thread that empties a ring into deferred downloads' destinations, in order; or, where one is
 * pinned in place, waits for its DMAs and adds its edges. A thread that is waiting for those bytes
 * may hold the driver's lock, so the filler never calls the driver: it and the device tell each
 * other how far they are through two counters in pinned memory.
 * One thread at a time starts, submits and stops; the rest is for any thread.
 */
#ifndef SHIM_COPY_AHEAD_FILLER_H
#define SHIM_COPY_AHEAD_FILLER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shim/base/range.h"

#define MAX_FILLS 256
#define RING_SLOTS 4

/* Chunks are numbered on from one download to the next, and each takes one of the ring's slots. */
struct chunk_counters {
    atomic_uint arrived; /* written by the device */
    char to_the_next_cache_line[124];
    atomic_uint emptied; /* awaited by the device */
};

/* A destination that is pinned in place; see layout.h. All its DMAs count as one chunk. */
struct pinned_target {
    struct range buffer;
    char *alias;                     /* of its first byte */
    atomic_uint *unfilled_downloads; /* the alias stays while this counts any */
};

struct fill {
    struct pinned_target pinned; /* zeros if the bytes come through the ring */
    char *target;
    size_t bytes;
    char *ring;
    size_t ring_bytes;
    struct chunk_counters *counters;
    unsigned first_chunk;
    uint64_t download_id; /* the guard's */
};

/* Starts as zeros. Fills are numbered from 1. */
struct filler {
    struct fill fills[MAX_FILLS];
    atomic_ulong submitted;
    atomic_ulong finished;
    atomic_ulong given_up;   /* no more chunks will arrive for the fills up to this one */
    atomic_uint changes;     /* a futex: counts submissions and the request to stop */
    atomic_uint is_stopping; /* a futex too */
    atomic_uint threads;     /* that are using this structure */
};

bool filler_start(struct filler *filler);

/* Every fill must be finished. Returns when `threads` has come down to zero. */
void filler_stop(struct filler *filler);

/* Fewer than MAX_FILLS must be unfinished. Touches no heap memory. */
void filler_submit(struct filler *filler, const struct fill *fill);

void filler_wait_for_all(const struct filler *filler);

/* Sleeps while nothing is unfinished. Returns false if the filler is stopping. */
bool filler_await_work(struct filler *filler);

#endif
