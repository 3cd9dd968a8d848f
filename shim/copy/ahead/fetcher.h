/*
 * Brings deferred downloads' snapshots to the host. All of a download's DMAs are queued at once, on
 * a ring kept for the purpose; each waits on the device until the filler has emptied its slot.
 * Those to a destination that is pinned in place need no slot. A watchdog thread notices when a
 * failed kernel means that they will never run. One thread at a time calls these.
 */
#ifndef SHIM_COPY_AHEAD_FETCHER_H
#define SHIM_COPY_AHEAD_FETCHER_H

#include "shim/copy/ahead/filler.h"
#include "shim/copy/device/context.h"

/* Starts as zeros. Its threads read it while pages are guarded, so it must not lie on the heap. */
struct fetcher {
    struct filler filler;
    struct ring *ring;
    CUstream stream; /* the ring's, which does lie on the heap */
    struct chunk_counters *counters;
    CUdeviceptr counters_on_device;
    unsigned next_chunk;
    bool last_used_ring; /* the download that was queued last */
    bool has_tried_threads;
    atomic_bool is_broken;
    atomic_bool is_checking; /* the watchdog may be inside the driver */
};

/* Takes what it lacks. Returns why no download can be fetched, if none can. */
enum reason fetcher_prepare(struct fetcher *fetcher, struct context *context);

/* Once prepared: the most that one fill may hold. */
size_t fetcher_most_bytes(const struct fetcher *fetcher);

/*
 * Queues the DMAs from `source`, behind `ready`, and describes them in `fill`, all but its target
 * and id. They go to `fill->pinned` if that is set. The caller must submit that fill. After a
 * failure no download is fetched again.
 */
bool fetcher_queue(struct fetcher *fetcher, struct transfer *transfer, CUdeviceptr source,
                   CUevent ready, struct fill *fill);

/* Waits until every fill is over and the watchdog is not using the context. */
void fetcher_finish(struct fetcher *fetcher);

/* If every fill is over, hands the ring back to its context until the next fetcher_prepare. */
void fetcher_lend_ring(struct fetcher *fetcher);

/* After fetcher_finish: hands the ring back to its context, for good. */
void fetcher_release_ring(struct fetcher *fetcher);

/* The context is gone: ends the threads and frees the host memory. */
void fetcher_discard(struct fetcher *fetcher);

#endif
