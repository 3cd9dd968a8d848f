/* The bytes land now, and the commit stays queued in the program's stream. A small upload is posted
 * instead. */
#include "shim/copy/admit/admit.h"
#include "shim/copy/ahead/dropped.h"
#include "shim/copy/device/overlap.h"
#include "shim/copy/strategy/deferred.h"
#include "shim/copy/strategy/posted.h"
#include "shim/copy/strategy/staged.h"

static enum reason land(struct transfer *transfer, struct context *context, CUdeviceptr region)
{
    struct transfer to_region = *transfer;
    enum reason failure = reason_none;
    struct ring *ring = context_hold_ring(context, &failure);

    if (!ring)
        return failure;
    to_region.device = shape_linear(region, transfer->bytes);
    struct outcome outcome = staged_upload(&to_region, context, ring, true);

    failure = outcome.status == OUTCOME_DONE ? reason_none : outcome.reason;
    ring_release(ring, failure);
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

    if (!refusal)
        refusal = admit_host_pages(transfer);
    if (!refusal)
        refusal = transfer->is_small ? post(transfer, ahead) : land_and_commit(transfer, ahead);
    return refusal ? outcome_declined(refusal) : outcome_done(ACTION_DEFERRED, reason_none);
}
