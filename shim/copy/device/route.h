/*
 * Where an upload's chunks go. Until the program's earlier work is done they may only land; after
 * that they go straight to their destination, and one copy on the device commits the landed ones.
 *
 * The commit needs an SM. It is queued only once every kernel on the device is known to be done,
 * with other launches held back, and in a stream of its own, where nothing can be ahead of it. If
 * that cannot be arranged, the landed bytes are to be sent again.
 *
 * For the thread that holds the ring. After any failure it must call route_abort.
 */
#ifndef SHIM_COPY_DEVICE_ROUTE_H
#define SHIM_COPY_DEVICE_ROUTE_H

#include "shim/copy/device/context.h"

struct route {
    /* From the caller. The ring's marker has been recorded in the program's stream. */
    struct transfer *transfer;
    struct context *context;
    struct ring *ring;
    bool is_clear; /* the earlier work is done */

    struct landing *landing; /* set while we own it */
    size_t room_bytes;
    size_t landed_bytes;
    bool is_committing; /* the marker now stands for the commit, and launches are held */
    uint64_t commit_start_ns;
    size_t resend_bytes; /* so many, from the start, must be sent in a second pass */
    size_t submitted_bytes;
    enum reason obstacle; /* to landing */
};

/* Decides what may happen while the earlier work still runs. Waits for that work if the source may
 * not be read before. */
CUresult route_open(struct route *route);

/* A pass sends the upload's first `bytes`, in order. */
void route_begin_pass(struct route *route);
bool route_pass_is_over(const struct route *route, size_t bytes);

/* Retires chunks, and moves the commit along as far as it goes without waiting. */
CUresult route_advance(struct route *route);

/* How many more bytes may be submitted now; SIZE_MAX once the earlier work is done. */
size_t route_room(const struct route *route);

/* No DMA may be in flight. */
CUresult route_wait_until_clear(struct route *route);

/* Queues the next chunk, for which there must be room. */
CUresult route_submit(struct route *route, size_t bytes, char *pinned);

void route_abort(struct route *route);

#endif
