/*
 * A snapshot is queued, and the destination is guarded until the snapshot has been fetched. A
 * download that is too large for that goes in parts, and returns once the last has found room.
 * One that fills a buffer that is pinned in place is fetched straight to those pages.
 */
#include <signal.h>

#include "shim/base/clock.h"
#include "shim/base/settings.h"
#include "shim/copy/ahead/guard.h"
#include "shim/copy/ahead/restorer.h"
#include "shim/copy/ahead/waits.h"
#include "shim/copy/inplace/pin_check.h"
#include "shim/copy/inplace/policy.h"
#include "shim/copy/strategy/deferred.h"
#include "shim/copy/transfer/layout.h"
#include "shim/trace/unwind.h"

#define GUARD_COST_NS (300 * MICROSECOND_NS) /* to raise it, and for the fault that ends it */
#define MIN_LONG_BYTES (6 * MIB)
#define MIN_LONG_PINNED_BYTES (16 * MIB)
#define MIN_PART_BYTES (8 * page_bytes())
#define MAX_PARTS 1024 /* each takes a few mappings */

/* Returns whether the destination is guarded; if not, the bytes go straight to it. */
static bool hand_to_filler(struct filler *filler, struct fill *fill, struct range destination)
{
    sigset_t all;
    sigset_t before;

    /* A handler that read a guarded page now would wait for a fill that never starts. */
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    fill->download_id = guard_begin_download();
    char *aside = guard_raise(destination, fill->download_id);

    fill->target = aside || fill->pinned.alias ? aside : (char *)destination.start;
    filler_submit(filler, fill);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return aside != NULL;
}

static enum reason begin_part(struct transfer *part, struct ahead *ahead,
                              struct pinned_target pinned, uint64_t *download_id)
{
    struct filler *filler = &ahead->fetcher.filler;
    CUdeviceptr region = 0;
    struct fill fill = {.pinned = pinned};
    enum reason failure = ahead_find_region(ahead, part, &region);

    if (!failure)
        failure = ahead_queue_and_drop(ahead, part, region, filler->submitted + 1);
    if (failure)
        return failure;
    if (!fetcher_queue(&ahead->fetcher, part, region, ahead->probe, &fill)) {
        regions_cancel_fill(&ahead->regions);
        return REASON_DRIVER_ERROR;
    }
    if (!hand_to_filler(filler, &fill, shape_range(&part->host)))
        return REASON_UNGUARDABLE;
    *download_id = fill.download_id;
    return reason_none;
}

/* Two parts fit the landing memory, so that one is fetched while the other is set aside. */
static size_t count_parts(size_t bytes, const struct fetcher *fetcher)
{
    size_t most_bytes = fetcher_most_bytes(fetcher);

    if (bytes <= MIN(most_bytes, settings.landing_bytes))
        return 1;
    most_bytes = MIN(most_bytes, settings.landing_bytes / 2);
    return most_bytes < MIN_PART_BYTES ? SIZE_MAX : divide_up(bytes, most_bytes - page_bytes());
}

/* No two parts share a page, so each is guarded by itself, and nothing waits for a later one. */
static enum reason begin_parts(struct transfer *transfer, struct ahead *ahead, size_t parts,
                               uint64_t *download_id)
{
    uintptr_t start = transfer->host.start;
    enum reason failure = reason_none;
    struct transfer part = *transfer;

    for (size_t offset = 0, i = 1; i <= parts && !failure; offset += part.bytes, i++) {
        uint64_t later_id;

        part.bytes = i == parts ? transfer->bytes - offset
                                : round_down(start + transfer->bytes * i / parts, page_bytes()) -
                                      start - offset;
        part.host = shape_linear(start + offset, part.bytes);
        part.device = shape_linear(transfer->device.start + offset, part.bytes);
        failure =
            begin_part(&part, ahead, (struct pinned_target){0}, i == 1 ? download_id : &later_id);
    }
    transfer->chunks = part.chunks;
    return failure;
}

static bool can_go_in_place(const struct transfer *transfer, struct buffer *buffer)
{
    return buffer && transfer->bytes == range_bytes(buffer->pin.buffer) &&
           transfer->bytes <= settings.landing_bytes && pin_check_unchanged(buffer);
}

static enum reason begin_in_place(struct transfer *transfer, struct ahead *ahead,
                                  struct buffer *buffer, uint64_t *download_id)
{
    const struct pin *pin = &buffer->pin;
    struct pinned_target pinned = {pin->buffer, (char *)pin_alias_of(pin, pin->buffer.start),
                                   &buffer->unfilled_downloads};
    enum reason failure = begin_part(transfer, ahead, pinned, download_id);

    if (failure)
        return failure;
    policy_note_use(buffer, transfer);
    /* Pages from an earlier download may have been copied back before the guard was up. */
    return buffer->is_lost ? REASON_PAGES_CHANGE : reason_none;
}

/* `buffer` may be NULL. */
static enum reason begin(struct transfer *transfer, struct ahead *ahead, struct buffer *buffer,
                         uint64_t *download_id)
{
    enum reason failure = ahead_look_ups_cost_too_much(transfer->bytes)
                              ? REASON_MANY_MAPPINGS
                              : guard_prepare(shape_range(&transfer->host));

    if (!failure)
        failure = fetcher_prepare(&ahead->fetcher, ahead->context);
    if (failure)
        return failure;
    size_t parts = count_parts(transfer->bytes, &ahead->fetcher);

    if (can_go_in_place(transfer, buffer))
        failure = begin_in_place(transfer, ahead, buffer, download_id);
    else
        failure =
            parts > MAX_PARTS ? REASON_TOO_LARGE : begin_parts(transfer, ahead, parts, download_id);
    /* The whole copy is about to be made again. */
    if (failure == REASON_UNGUARDABLE || failure == REASON_PAGES_CHANGE)
        filler_wait_for_all(&ahead->fetcher.filler);
    return failure;
}

/* As policy_hold, if a pin would outlast the guard. Watching and pinning need the pages at home. */
static struct buffer *hold_buffer(const struct transfer *transfer, const struct context *context)
{
    if (transfer->bytes < GUARDABLE_PIN_BYTES || !policy_is_due(transfer))
        return NULL;
    if (!transfer->reuse->buffer)
        guard_release(shape_range(&transfer->host), RESTORE_BY_MOVE);
    struct buffer *buffer = policy_hold(transfer, context);

    if (buffer && !buffer->is_pinned)
        guard_release(shape_range(&transfer->host), RESTORE_BY_MOVE);
    return buffer;
}

static struct outcome defer(struct transfer *transfer, struct ahead *ahead, struct site *site)
{
    struct buffer *buffer = hold_buffer(transfer, ahead->context);
    bool is_to_be_pinned = buffer && !buffer->is_pinned; /* by the next strategy */
    enum reason refusal =
        is_to_be_pinned ? reason_none : begin(transfer, ahead, buffer, &site->download_id);

    if (buffer)
        buffers_release(buffer);
    if (refusal == REASON_UNGUARDABLE)
        site_note_loss(site, refusal);
    return refusal || is_to_be_pinned ? outcome_declined(refusal)
                                      : outcome_done(ACTION_DEFERRED, reason_none);
}

/* Whether it takes longer than it takes to guard it. */
static bool is_long(const struct transfer *transfer)
{
    bool is_watched = transfer->reuse && transfer->reuse->buffer;

    if (transfer->is_small || !settings_allow_stepping_back())
        return !transfer->is_small;
    return transfer->bytes >= (is_watched ? MIN_LONG_PINNED_BYTES : MIN_LONG_BYTES);
}

static bool waits_long(const struct transfer *transfer, struct ahead *ahead, struct site *site)
{
    if (!settings_allow_stepping_back() || !site_times_wait(site))
        return true;
    bool outlasts = ahead_stream_outlasts(ahead, transfer->stream, GUARD_COST_NS);

    site_note_wait(site, outlasts);
    return outlasts;
}

struct outcome deferred_download(struct transfer *transfer, struct ahead *ahead)
{
    struct range destination = shape_range(&transfer->host);
    /* Where launches and large downloads take turns, one gains even with nothing ahead of it: the
     * next kernel can run under it. A run of downloads gains nothing. */
    bool may_precede_kernels = waits_saw_launch() && is_long(transfer);

    if (!shape_is_linear(&transfer->host) || !shape_is_linear(&transfer->device))
        return outcome_declined(REASON_SHAPE);
    if (guard_rules_out(destination))
        return outcome_declined(REASON_UNGUARDABLE);
    sites_judge(&ahead->sites, restorer_saw_fault, false);
    struct site *site = sites_skipping_at(&ahead->sites, destination.start);

    if (!site && !may_precede_kernels && !ahead_stream_is_busy(ahead, transfer->stream))
        return outcome_declined(reason_none);
    if (!site)
        site = sites_find(&ahead->sites, unwind_hash(), destination.start);
    if (site_count_call(site))
        return outcome_declined(site->skip_reason);
    if (!may_precede_kernels && !waits_long(transfer, ahead, site))
        return outcome_declined(reason_none);
    return defer(transfer, ahead, site);
}
