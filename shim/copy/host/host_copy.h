/* The host half of one copy, for the thread that owns it: plans it, wakes workers, and helps. */
#ifndef SHIM_COPY_HOST_HOST_COPY_H
#define SHIM_COPY_HOST_HOST_COPY_H

#include "shim/base/thread.h"
#include "shim/copy/host/piece_queue.h"

struct host_copy {
    struct piece_queue *queue;
    struct plan plan;
    size_t allowed_bytes;
    struct backoff backoff;
};

/* Begins to move the first `bytes` of `host`. Returns false when too many are under way. */
bool host_copy_begin(struct host_copy *host_copy, enum plan_kind kind, const struct shape *host,
                     size_t bytes, char *ring, size_t ring_bytes, size_t ring_offset);

/* Both wake workers when they add work. An upload's source is faulted in without being asked for.
 */
void host_copy_allow(struct host_copy *host_copy, size_t bytes);
void host_copy_allow_prefault(struct host_copy *host_copy, size_t bytes);

/*
 * One turn of a polling loop that found no DMA to queue: moves a piece, or pauses. If the caller
 * has DMAs yet to queue, it leaves the pieces to the workers where there are enough of them.
 */
void host_copy_idle(struct host_copy *host_copy, bool link_needs_caller);

/* Withdraws what is unclaimed, or moves it first, and ends the copy. No thread touches either side
 * afterwards. Both return false if it faulted. */
bool host_copy_end(struct host_copy *host_copy);
bool host_copy_finish(struct host_copy *host_copy);

#endif
