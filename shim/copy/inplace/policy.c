#include "shim/copy/inplace/policy.h"

#include "common/allowance.h"
#include "common/host/pinning.h"
#include "shim/base/clock.h"
#include "shim/base/pages.h"
#include "shim/base/settings.h"
#include "shim/copy/inplace/alias.h"
#include "shim/copy/inplace/trial.h"
#include "shim/trace/counting.h"
#include "shim/watch/watch.h"

#define WATCHERS_RECHECK_NS SECOND_NS

static enum pinning_support support;

void policy_start(void)
{
    if (!options_pin_in_place(&settings))
        return;
    buffers_listen();
    reuse_start(MAX(IN_PLACE_MIN_BYTES, settings.min_bytes == OPTION_AUTO ? 0 : settings.min_bytes),
                settings.in_place_copies);
}

static void dismiss(const struct side *side, uintptr_t host_start)
{
    struct reuse *reuse = reuse_find(side->shape.start, shape_bytes(&side->shape));

    if (reuse && side->shape.start != host_start && !reuse->buffer && reuse_is_due(reuse))
        reuse_set_back(reuse, reason_none);
}

void policy_admit(const struct request *request, struct transfer *transfer)
{
    bool is_fit =
        transfer && shape_is_linear(&transfer->host) && shape_is_linear(&transfer->device);
    uintptr_t host_start = is_fit ? transfer->host.start : 0;

    if (is_fit)
        transfer->reuse = reuse_find(host_start, transfer->bytes);
    dismiss(&request->from, host_start);
    dismiss(&request->to, host_start);
}

bool policy_is_due(const struct transfer *transfer)
{
    return transfer->reuse && reuse_is_due(transfer->reuse);
}

enum reason policy_refusal(const struct transfer *transfer)
{
    return transfer->reuse ? transfer->reuse->refusal : reason_none;
}

static void probe(void)
{
    support = pinning_probe();
}

/* Such a library, as libfabric may be, could no longer register the pages that we follow. */
static bool program_watches_pages(void)
{
    static atomic_ulong next_look_ns;
    static atomic_bool watches;

    if (clock_now_ns() >= next_look_ns) {
        watches = pinning_finds_other_watchers(userfault_is_open());
        next_look_ns = clock_now_ns() + WATCHERS_RECHECK_NS;
    }
    return watches;
}

static enum reason judge_process(const struct context *context)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    /* The GPU is then never known to be idle, so no pin could be released. */
    if (streams_saw_unknown_call())
        return REASON_UNPINNABLE;
    pthread_once(&once, probe);
    if (support == PINNING_NO_WATCHER)
        return REASON_UNPINNABLE;
    if (settings.in_place == CHOICE_AUTO &&
        (support != PINNING_UNNOTICED || context->kernels_write_pageable ||
         program_watches_pages()))
        return REASON_IN_PLACE_NOT_ON;
    return context->aliases_fail ? REASON_PIN_FAILED : reason_none;
}

/* Watching costs time too, and a download into new pages shows that it would be in vain. */
static enum reason judge_watching(const struct transfer *transfer, const struct context *context)
{
    if (settings.in_place_copies != OPTION_AUTO)
        return judge_process(context);
    if (!transfer->is_upload &&
        pages_count_untouched((const char *)transfer->host.start, transfer->bytes, false, 1) > 0)
        return REASON_PAGES_CHANGE;
    enum reason refusal = judge_process(context);

    if (!refusal &&
        !buffers_can_afford(transfer->bytes, 2 * transfer->reuse->copies, !transfer->is_small))
        return REASON_PIN_LIMIT;
    return refusal;
}

static struct buffer *begin_watching(const struct transfer *transfer, const struct context *context)
{
    struct reuse *reuse = transfer->reuse;
    enum reason refusal = judge_watching(transfer, context);

    if (!refusal && !buffers_start())
        refusal = REASON_UNPINNABLE;
    struct buffer *buffer =
        refusal ? NULL
                : buffers_watch(shape_range(&transfer->host), context->handle, reuse, &refusal);

    if (!buffer && refusal != REASON_BUSY)
        reuse_set_back(reuse, refusal);
    if (buffer && settings.in_place_copies == OPTION_AUTO)
        reuse_restart(reuse);
    return buffer;
}

static bool is_to_be_pinned(const struct transfer *transfer)
{
    struct reuse *reuse = transfer->reuse;

    if (!reuse_is_due(reuse))
        return false;
    /* About as many copies came before the last step. */
    if (buffers_can_afford(transfer->bytes, 2 * reuse->copies, !transfer->is_small))
        return true;
    reuse_set_back(reuse, REASON_PIN_LIMIT);
    return false;
}

/* A pin that is too short for most copies makes way for a longer one. */
static bool is_long_enough(struct buffer *buffer, const struct transfer *transfer)
{
    if (transfer->bytes <= range_bytes(buffer->pin.buffer)) {
        buffer->longer_copies -= buffer->longer_copies > 0;
        return true;
    }
    if (++buffer->longer_copies >= transfer->reuse->due_copies)
        buffers_lose(buffer, reason_none);
    return false;
}

struct buffer *policy_hold(const struct transfer *transfer, const struct context *context)
{
    struct buffer *buffer =
        transfer->reuse->buffer
            ? buffers_hold(transfer->reuse, transfer->host.start, context->handle)
            : begin_watching(transfer, context);

    if (!buffer ||
        (buffer->is_pinned ? is_long_enough(buffer, transfer) : is_to_be_pinned(transfer)))
        return buffer;
    buffers_release(buffer);
    return NULL;
}

bool policy_pin(struct buffer *buffer, const struct transfer *transfer, struct context *context,
                const struct ring *ring)
{
    enum reason failure = trial_judge(context, ring, transfer->call_id);

    if (!failure)
        failure = buffers_pin(buffer, shape_range(&transfer->host));
    if (failure && failure != REASON_BUSY)
        buffers_lose(buffer, failure);
    if (failure)
        return false;
    alias_forbid(&buffer->pin);
    counting_add_pin();
    transfer->reuse->refusal = reason_none;
    return true;
}

void policy_note_use(struct buffer *buffer, const struct transfer *transfer)
{
    buffers_note_saving(buffer, allowance_saving_ns(transfer->bytes, !transfer->is_small));
}
