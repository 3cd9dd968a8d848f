#include "shim/hook/call.h"

#include <errno.h>
#include <pthread.h>

#include "shim/base/settings.h"
#include "shim/copy/ahead/ahead.h"
#include "shim/copy/context.h"
#include "shim/lifecycle.h"
#include "shim/trace/trace.h"

/* Set from a hook's start to its end. What arrives meanwhile comes from the driver, CUPTI or a
 * later interposer, and goes straight to the driver. */
static _Thread_local bool inside_hook;

/*
 * Whether the call takes more than book-keeping, as small copies and launches with no trace do not.
 * Such a call must not be cancelled half way: the workers would go on writing into its memory.
 */
static bool is_involved(const struct call *call)
{
    return call->record.id || call->before || call->after || call->batch ||
           settings.mode == MODE_AHEAD || call->is_considered;
}

static bool needs_stream(const struct call *call)
{
    return call->has_stream &&
           (call->is_involved || call->effects || call->kind == CALL_STREAM_SYNC);
}

static bool rewrite(struct call *call)
{
    call->record.copy.is_async = call->is_async;
    if (call->batch)
        return rewrite_batch(call->batch, call->stream, &call->record);
    return call->request && (call->stream || call->record.id) &&
           rewrite_copy(call->request, call->is_considered, call->stream, &call->record);
}

static void make_up_for_dropped_waits(const struct call *call)
{
    if (call->shares_memory)
        ahead_keep_waits(call->kind ? REASON_HOST_WORK : REASON_SHARED_MEMORY);
    if (!call->is_passive)
        ahead_before_call(call->observes ? NULL : call->stream, call->kind == CALL_KERNEL);
}

static void watch(struct call *call)
{
    if (call->kind) {
        call->record.kind = call->kind;
        trace_call_begin(&call->record);
    }
    call->is_considered = call->request && rewrite_considers(call->request);
    call->is_involved = is_involved(call);
    if (call->is_involved)
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call->cancel_state);
    if (!call->handle)
        call->handle = call->is_per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    if (needs_stream(call))
        call->stream = streams_enter(call->handle, call->effects);
    if (settings.mode == MODE_AHEAD)
        make_up_for_dropped_waits(call);
    call->mark = streams_mark();
    if (call->before)
        call->before(call);
    if (rewrite(call)) {
        call->target = NULL;
        call->result = CUDA_SUCCESS;
    } else if (call->record.id && call->has_stream && !call->event && !call->observes) {
        trace_attribute(call->record.id, ROLE_PROGRAM, call->stream ? call->stream->id : 0);
    }
}

void call_begin(struct call *call)
{
    call->saved_errno = errno;
    call->is_outermost = !inside_hook;
    inside_hook = true;
    call->target =
        call->is_outermost ? entry_point_next(call->entry) : entry_point_real(call->entry);
    call->result = CUDA_ERROR_NOT_FOUND;
    call->is_watched = call->target && call->is_outermost && lifecycle_is_running();
    if (call->is_watched)
        watch(call);
}

bool call_goes_to_driver(struct call *call)
{
    bool goes = call->target && call->attempts == 0;

    if (call->attempts > 0)
        call->saved_errno = errno;
    if (call->attempts == 1 && call->is_watched && call->result == CUDA_ERROR_OUT_OF_MEMORY) {
        ahead_keep_waits(REASON_NO_LANDING_MEMORY);
        goes = context_give_back_landing();
    }
    call->attempts++;
    errno = call->saved_errno;
    return goes;
}

static void record(struct call *call)
{
    trace_attribute(0, role_none, 0);
    call->record.api = call->entry->name;
    call->record.result = (int)call->result;
    call->record.stream_id = call->stream ? call->stream->id : 0;
    call->record.event = (uintptr_t)call->event;
    trace_call_end(&call->record);
}

CUresult call_end(struct call *call)
{
    bool succeeded = call->result == CUDA_SUCCESS;

    if (call->is_watched && call->after)
        call->after(call, call->result);
    if (call->record.id)
        record(call);
    if (call->stream && call->kind == CALL_STREAM_SYNC && succeeded)
        streams_drained(call->stream, call->mark);
    if (call->stream)
        streams_leave(call->stream, call->effects);
    else if (call->effects && call->is_outermost && succeeded)
        streams_lose_sight(call->effects);
    inside_hook = !call->is_outermost;
    if (call->is_involved)
        pthread_setcancelstate(call->cancel_state, NULL);
    errno = call->saved_errno;
    return call->result;
}
