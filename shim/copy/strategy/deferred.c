#include "shim/copy/strategy/deferred.h"

#include "shim/base/log.h"
#include "shim/base/settings.h"
#include "shim/copy/ahead/dropped.h"
#include "shim/copy/ahead/guard.h"
#include "shim/copy/ahead/waits.h"
#include "shim/cuda/pinned.h"
#include "shim/cuda/pointer.h"

/* From this size on, two questions to the driver are a small part of a copy's time. */
#define TINY_COPY_BYTES (64 * KIB)

bool deferred_passes_unexamined(const struct request *request, struct copy_outcome *description)
{
    enum direction direction = request_direction(request);
    bool is_upload = direction == DIRECTION_H2D;
    const struct side *device = is_upload ? &request->to : &request->from;
    const struct side *other = is_upload ? &request->from : &request->to;
    size_t bytes = shape_bytes(&other->shape);
    struct range other_range = {other->shape.start, other->shape.start + bytes};

    if (settings.mode != MODE_AHEAD || bytes >= TINY_COPY_BYTES ||
        (!is_upload && direction != DIRECTION_D2H && direction != DIRECTION_D2D) ||
        device->declared != CU_MEMORYTYPE_DEVICE || other->declared == CU_MEMORYTYPE_ARRAY ||
        !shape_is_linear(&other->shape) || !shape_is_linear(&device->shape) ||
        pinned_meets((struct range){device->shape.start, device->shape.start + 1}))
        return false;
    bool is_pinned = pinned_meets(other_range);
    bool could_be_deferred = is_upload ? !description->is_async : bytes > page_bytes();

    if (direction == DIRECTION_D2D
            ? is_pinned
            : !is_pinned && could_be_deferred && waits_may_be_worth_dropping())
        return false;
    /* The source is going to be searched, and the program may have been wrong about its kind. */
    if (is_upload && description->is_async && !is_pinned && pinned_any_unhanded() &&
        !pointer_ask_if_pageable(other_range.start))
        return false;
    description->direction = direction;
    if (direction != DIRECTION_D2D && description->is_async)
        description->host_memory = is_pinned ? MEMORY_PINNED : MEMORY_PAGEABLE;
    return true;
}

static bool takes_small(const struct transfer *transfer)
{
    if (settings.mode != MODE_AHEAD || !transfer->may_wait || !waits_may_be_worth_dropping())
        return false;
    if (transfer->is_upload)
        return transfer->bytes <= NO_WAIT_UPLOAD_BYTES &&
               !(pointer_may_have_aliases() && ahead_look_ups_cost_too_much(transfer->bytes));
    return !guard_rules_out(shape_range(&transfer->host)) && !guard_is_refused();
}

/*
 * For --verify: makes the wait that has just been dropped. The shim has found no work before it
 * that touches pinned memory, so that must be as it was.
 */
static void verify_wait(uint64_t checksum)
{
    dropped_make_up();
    if (pinned_checksum() == checksum)
        return;
    log_warning("verify: pinned memory changed during a wait that run-ahead would have dropped. "
                "Unless another thread wrote it, a kernel reaches it unseen, and this program "
                "needs SLIPSTREAM_MODE=exact. No more waits are dropped");
    waits_stop(REASON_SHARED_MEMORY);
}

static struct outcome defer(struct transfer *transfer, struct ahead *ahead)
{
    return transfer->is_upload ? deferred_upload(transfer, ahead)
                               : deferred_download(transfer, ahead);
}

static struct outcome defer_wait(struct transfer *transfer, struct ahead *ahead)
{
    dropped_begin();
    return dropped_end(transfer->stream, &ahead->dropped_wait)
               ? outcome_done(ACTION_DEFERRED, reason_none)
               : outcome_declined(REASON_DRIVER_ERROR);
}

static struct outcome drop(struct transfer *transfer, struct context *context,
                           struct outcome (*how)(struct transfer *transfer, struct ahead *ahead))
{
    enum reason refusal = reason_none;
    struct ahead *ahead = waits_begin_dropping(transfer->stream, context, &refusal);

    if (!ahead)
        return outcome_declined(refusal);
    uint64_t checksum = settings.verify ? pinned_checksum() : 0;
    struct outcome outcome = how(transfer, ahead);

    if (settings.verify && outcome.status == OUTCOME_DONE)
        verify_wait(checksum);
    waits_end_dropping(outcome.status == OUTCOME_DONE);
    return outcome;
}

static struct outcome run(struct transfer *transfer, struct context *context)
{
    if (settings.mode != MODE_AHEAD || !transfer->may_wait ||
        (transfer->is_upload && !streams_have_work && !dropped_any()))
        return outcome_declined(reason_none);
    return drop(transfer, context, defer);
}

bool deferred_wait(struct stream *stream, struct context *context)
{
    /* With --verify the driver still gets the call, and reports any error. */
    return drop(&(struct transfer){.stream = stream}, context, defer_wait).status == OUTCOME_DONE &&
           !settings.verify;
}

static void finish(const struct transfer *transfer)
{
    waits_finish_all();
    /* Not by a fault, which would count against the call site. */
    if (!transfer->is_upload)
        guard_release(shape_range(&transfer->host), RESTORE_BY_MOVE);
}

const struct strategy deferred_strategy = {
    .run = run, .takes_small = takes_small, .leaves_work_queued = true, .finish = finish};
