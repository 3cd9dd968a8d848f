/* What run-ahead keeps for one context. One thread at a time uses it: waits.h sees to that. */
#ifndef SHIM_COPY_AHEAD_AHEAD_H
#define SHIM_COPY_AHEAD_AHEAD_H

#include "shim/copy/ahead/fetcher.h"
#include "shim/copy/ahead/regions.h"
#include "shim/copy/ahead/sites.h"

struct ahead {
    struct context *context;
    CUevent dropped_wait; /* passes when the last dropped wait would have ended */
    CUevent probe;        /* for any use that ends with the call */
    struct regions regions;
    struct sites sites;
    struct fetcher fetcher;
    struct ahead *next;
};

/* Also takes what downloads will need, which costs milliseconds. The context must be current.
 * Returns NULL when out of memory. */
struct ahead *ahead_create(struct context *context);

/* Waits until every deferred copy is over. */
void ahead_finish(struct ahead *ahead);

/* Lets staged copies have the landing memory and the ring, if no deferred copy is using them. */
void ahead_lend_what_is_idle(struct ahead *ahead);

/* After ahead_finish, where nothing will be deferred again: gives up its events and its ring. */
void ahead_free_device_memory(struct ahead *ahead);

/* After ahead_finish, once the context is gone. */
void ahead_discard(struct ahead *ahead);

/* Whether the stream has work that is worth running ahead of. */
bool ahead_stream_is_busy(struct ahead *ahead, const struct stream *stream);

/* Waits for the stream, but no longer than this. Returns whether it still has work. */
bool ahead_stream_outlasts(struct ahead *ahead, const struct stream *stream, uint64_t wait_ns);

/* Whether looking up mappings is so slow that a copy of this size would lose by it. Any thread. */
bool ahead_look_ups_cost_too_much(size_t bytes);

/* Finds landing memory for all of the transfer. Returns reason_none, or why there is none. */
enum reason ahead_find_region(struct ahead *ahead, const struct transfer *transfer,
                              CUdeviceptr *region);

/*
 * Queues the transfer's commit from the region just found, or its snapshot to there, and drops the
 * wait for it. Takes the region, until that fill (or 0 for none) is over too. After a failure
 * nothing that was queued is left unfinished.
 */
enum reason ahead_queue_and_drop(struct ahead *ahead, struct transfer *transfer, CUdeviceptr region,
                                 uint64_t fill_number);

#endif
