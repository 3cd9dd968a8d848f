/* The bytes land now, and the commit stays queued in the program's stream. A small upload is posted
 * instead, unless its source is pinned in place. */
#include "shim/copy/admit/admit.h"
#include "shim/copy/ahead/dropped.h"
#include "shim/copy/device/overlap.h"
#include "shim/copy/strategy/deferred.h"
#include "shim/copy/strategy/in_place.h"
#include "shim/copy/strategy/posted.h"
#include "shim/copy/strategy/staged.h"

static enum reason stage(struct transfer *transfer, struct context *context)
{
    enum reason failure = reason_none;
    struct ring *ring = context_hold_ring(context, &failure);

    if (!ring)
        return failure;
    struct outcome outcome = staged_upload(transfer, context, ring, true);

    failure = outcome.status == OUTCOME_DONE ? reason_none : outcome.reason;
    ring_release(ring, failure);
    return failure;
}

static enum reason land(struct transfer *transfer, struct context *context, CUdeviceptr region)
{
    struct transfer to_region = *transfer;
    enum reason failure = reason_none;

    to_region.device = shape_linear(region, transfer->bytes);
    to_region.is_clear = true;
    if (in_place_strategy.run(&to_region, context).status != OUTCOME_DONE)
        failure = transfer->is_small ? REASON_SMALL : stage(&to_region, context);
    transfer->chunks = to_region.chunks;
    return failure;
}

static enum reason land_and_commit(struct transfer *transfer, struct ahead *ahead)
{
    CUdeviceptr region = 0;
    enum reason failure = ahead_find_region(ahead, transfer, &region);

    if (!failure)
        failure = land(transfer, ahead->context, region);
    return failure ? failure : ahead_queue_and_drop(ahead, transfer, region, 0);
}

static enum reason post(struct transfer *transfer, struct ahead *ahead)
{
    enum reason failure = posted_upload(transfer, ahead->context);

    if (failure)
        return failure;
    dropped_begin();
    return dropped_end(transfer->stream, &ahead->dropped_wait) ? reason_none : REASON_DRIVER_ERROR;
}

struct outcome deferred_upload(struct transfer *transfer, struct ahead *ahead)
{
    if (!ahead_stream_is_busy(ahead, transfer->stream))
        return outcome_declined(reason_none);
    enum reason refusal = early_read_obstacle(transfer, ahead->context);

    admit_freshness(transfer);
    if (!refusal)
        refusal = admit_host_pages(transfer);
    if (refusal)
        return outcome_declined(refusal);
    bool may_land = !transfer->is_small || in_place_strategy.takes_small(transfer);

    refusal = may_land ? land_and_commit(transfer, ahead) : REASON_SMALL;
    if (refusal && transfer->is_small)
        refusal = post(transfer, ahead);
    return refusal ? outcome_declined(refusal) : outcome_done(ACTION_DEFERRED, reason_none);
}
