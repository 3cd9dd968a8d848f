#include "shim/copy/ahead/ahead.h"

#include "shim/base/clock.h"
#include "shim/base/pages.h"
#include "shim/base/settings.h"
#include "shim/copy/ahead/dropped.h"
#include "shim/copy/ahead/guard.h"
#include "shim/copy/device/commit.h"
#include "shim/copy/device/overlap.h"
#include "shim/cuda/driver.h"
#include "shim/cuda/pending.h"
#include "shim/watch/mappings.h"

/* Deferring a copy costs more than a wait of this length. */
#define SHORT_WAIT_NS (30 * MICROSECOND_NS)

/* A deferred download takes up to three look-ups, and saves at most its time on the link. */
#define FREE_LOOK_UP_NS (20 * MICROSECOND_NS)
#define BYTES_PER_LOOK_UP_NS 100
#define LOOK_UPS_BETWEEN_TRIALS 1000 /* in time: mappings come and go */

struct ahead *ahead_create(struct context *context)
{
    /* Not on the heap, where it could share a page with a guarded destination. */
    struct ahead *ahead = (void *)pages_map(sizeof *ahead, -1);

    if (!ahead)
        return NULL;
    ahead->context = context;
    ahead->regions.filler = &ahead->fetcher.filler;
    if (guard_start())
        fetcher_prepare(&ahead->fetcher, context);
    return ahead;
}

void ahead_finish(struct ahead *ahead)
{
    fetcher_finish(&ahead->fetcher);
    regions_finish(&ahead->regions);
}

void ahead_lend_what_is_idle(struct ahead *ahead)
{
    regions_retire(&ahead->regions);
    fetcher_lend_ring(&ahead->fetcher);
}

void ahead_free_device_memory(struct ahead *ahead)
{
    if (!streams_begin_borrowing())
        return;
    driver_destroy_event(&ahead->dropped_wait);
    driver_destroy_event(&ahead->probe);
    regions_destroy_events(&ahead->regions);
    fetcher_release_ring(&ahead->fetcher);
    streams_end_borrowing();
}

void ahead_discard(struct ahead *ahead)
{
    fetcher_discard(&ahead->fetcher);
    regions_forget(&ahead->regions);
    pages_unmap((char *)ahead, sizeof *ahead);
}

bool ahead_stream_outlasts(struct ahead *ahead, const struct stream *stream, uint64_t wait_ns)
{
    uint64_t end_ns = clock_now_ns() + wait_ns;
    bool is_busy = driver_record_event(&ahead->probe, stream->handle);

    do
        is_busy = is_busy && driver.cuEventQuery(ahead->probe) == CUDA_ERROR_NOT_READY;
    while (is_busy && clock_now_ns() < end_ns);
    return is_busy;
}

bool ahead_stream_is_busy(struct ahead *ahead, const struct stream *stream)
{
    dropped_poll();
    if (!streams_have_work && !dropped_any())
        return false;
    return ahead_stream_outlasts(
        ahead, stream, dropped_any() || !settings_allow_stepping_back() ? 0 : SHORT_WAIT_NS);
}

bool ahead_look_ups_cost_too_much(size_t bytes)
{
    static atomic_ulong tried_ns;
    uint64_t cost_ns = mappings_cost_ns();

    if (cost_ns == 0)
        return false;
    if (cost_ns > FREE_LOOK_UP_NS + bytes / BYTES_PER_LOOK_UP_NS && tried_ns &&
        clock_now_ns() - tried_ns < cost_ns * LOOK_UPS_BETWEEN_TRIALS)
        return true;
    tried_ns = clock_now_ns();
    return false;
}

enum reason ahead_find_region(struct ahead *ahead, const struct transfer *transfer,
                              CUdeviceptr *region)
{
    enum reason obstacle = landing_obstacle(transfer);

    if (obstacle)
        return obstacle;
    if (transfer->bytes > settings.landing_bytes)
        return REASON_TOO_LARGE;
    *region = regions_find(&ahead->regions, &ahead->context->landing, transfer->bytes);
    return *region ? reason_none : REASON_NO_LANDING_MEMORY;
}

enum reason ahead_queue_and_drop(struct ahead *ahead, struct transfer *transfer, CUdeviceptr region,
                                 uint64_t fill_number)
{
    struct stream *stream = transfer->stream;

    dropped_begin();
    /* Another thread may have launched one that fills the GPU since the region was found. */
    if (pending_other_kernels(stream)) {
        dropped_end(NULL, NULL);
        return REASON_OTHER_KERNELS;
    }
    bool is_queued = transfer->is_upload
                         ? commit_queue(transfer, stream, region, transfer->bytes, &ahead->probe)
                         : snapshot_queue(transfer, region, &ahead->probe);

    /* The region's event comes first: once the dropped wait is over, the stream must be empty. */
    bool is_taken = is_queued && regions_take(&ahead->regions, stream->handle, fill_number);

    if (dropped_end(is_taken ? stream : NULL, &ahead->dropped_wait))
        return reason_none;
    if (is_taken)
        regions_cancel_fill(&ahead->regions);
    driver_wait_for_stream(stream->handle);
    return REASON_DRIVER_ERROR;
}
