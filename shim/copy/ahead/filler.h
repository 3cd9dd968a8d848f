/*
 * The thread that empties a ring into deferred downloads' destinations, in order. It talks with
 * the device through two counters alone: a reader may be waiting for it inside the driver.
 * One thread at a time submits; the rest is for any thread.
 */
#ifndef SHIM_COPY_AHEAD_FILLER_H
#define SHIM_COPY_AHEAD_FILLER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_FILLS 256
#define RING_SLOTS 4

/* In pinned memory. Chunks are numbered on from one download to the next, and each takes a slot. */
struct flow {
    atomic_uint arrived; /* written by the device */
    char to_the_next_cache_line[124];
    atomic_uint emptied; /* awaited by the device */
};

struct fill {
    char *target;
    size_t bytes;
    char *ring;
    size_t ring_bytes;
    struct flow *flow;
    unsigned first_chunk;
};

bool filler_start(void);

/* Fills are given tickets from 1 up. These are the last one submitted and the last one over. */
uint64_t filler_submitted(void);
uint64_t filler_finished(void);

/* Fewer than MAX_FILLS must be unfinished. Touches no heap memory. */
void filler_submit(const struct fill *fill);

void filler_wait(uint64_t ticket);

/* Sleeps while nothing is unfinished. */
void filler_await_work(void);

/* No more chunks will arrive for the fills up to this one. */
void filler_give_up(uint64_t ticket);
bool filler_gave_up_on(uint64_t ticket);

#endif
