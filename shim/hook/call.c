#include "shim/hook/call.h"

#include "shim/copy/device/context.h"
#include "shim/cuda/pinned.h"
#include "shim/hook/exposure.h"
#include "shim/hook/unknown.h"

/* Other threads' copies may take memory again between attempts. */
#define MAX_ATTEMPTS 8

_Thread_local uint64_t call_copied_in_serial;

/* Whether the copy may have left its stream some work, and has done with the program's memory. */
static bool leaves_a_wait(const struct copy_outcome *copy)
{
    bool may_be_posted = copy->action == ACTION_STAGED && copy->bytes <= NO_WAIT_UPLOAD_BYTES;

    return copy->action == ACTION_DEFERRED ||
           (copy->direction == DIRECTION_H2D && copy->host_memory == MEMORY_PAGEABLE &&
            (copy->action == ACTION_PASSED || may_be_posted));
}

/* For run-ahead, after any call. */
static void note_copy(const struct call *call)
{
    const struct copy_outcome *copy = &call->record.copy;

    call_copied_in_serial = 0;
    if (call->result != CUDA_SUCCESS || !call->stream || !call->info.request || !copy->bytes)
        return;
    if (copy->is_async && leaves_a_wait(copy))
        call_copied_in_serial = call->stream->serial;
    /* Otherwise a stream that is always busy again would keep its waits for work long over. */
    if (!copy->is_async && copy->action == ACTION_PASSED && copy->direction == DIRECTION_D2H &&
        copy->host_memory)
        streams_drained(call->stream, call->mark);
}

static bool dispatch(struct call *call, enum reason size_refusal)
{
    const struct call_info *info = &call->info;

    if (call_info_kind(info) == CALL_STREAM_SYNC)
        return call->stream && call->stream->serial == call_copied_in_serial &&
               dispatch_wait(call->stream);
    call->record.copy.is_async = call_info_is_async(info);
    if (info->batch)
        return dispatch_batch(info->batch, call->stream, &call->record);
    return info->request && (call->stream || call->record.id) &&
           dispatch_copy(info->request, size_refusal, call->stream, &call->record);
}

static void note_sharing(const struct call_info *info)
{
    if ((info->traits & SHARES_MEMORY) || info->shares_memory) {
        pointer_memory_is_shared = true;
        program_raise(
            (struct program_event){.kind = PROGRAM_SHARES, .cause = REASON_SHARED_MEMORY});
    }
    if ((info->traits & (SHARES_PROGRESS | QUEUES)) == SHARES_PROGRESS)
        program_raise(
            (struct program_event){.kind = PROGRAM_SHARES, .cause = REASON_SHARED_MEMORY});
    if (info->traits & IMPORTS_MEMORY)
        pointer_note_imported();
}

static bool only_adds_work(const struct call_info *info)
{
    return (info->traits & (QUEUES | OBSERVES)) == QUEUES;
}

static enum call_reach reach_of(const struct call *call)
{
    const struct call_info *info = &call->info;
    enum call_kind kind = call_info_kind(info);

    if (info->traits & SHARES_PROGRESS)
        return REACH_HOST_MEMORY;
    if (kind == CALL_STREAM_SYNC || kind == CALL_EVENT_SYNC || (info->traits & ORDERS) ||
        !(info->traits & ~(unsigned)(ALLOCATES | NEEDS_FREE | MAKES_GRAPH | MAKES_CONTEXT)))
        return REACH_NOTHING;
    if (info->traits & POLLS)
        return REACH_PROGRESS;
    return only_adds_work(info) && call->stream ? REACH_STREAM : REACH_ALL_WORK;
}

static void announce(const struct call *call)
{
    const struct call_info *info = &call->info;

    program_raise((struct program_event){.kind = PROGRAM_CALLS,
                                         .reach = reach_of(call),
                                         .stream = call->stream,
                                         .polled_stream = call_info_stream(info),
                                         .polled_event = info->event,
                                         .is_launch = call_info_kind(info) == CALL_KERNEL});
}

void call_begin_slow(struct call *call, enum reason size_refusal, bool is_reused)
{
    bool may_rewrite = !size_refusal || is_reused;
    const struct call_info *info = &call->info;
    enum call_kind kind = call_info_kind(info);

    call->record = (struct call_record){.kind = kind};
    if (kind)
        trace_call_begin(&call->record);
    if (kind == CALL_COPY)
        call->timer =
            counting_time(may_rewrite || info->batch || call->record.id, !streams_have_work);
    /* If the thread were cancelled half way, the workers would go on writing into its memory. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call->cancel_state);
    if (pinned_is_followed && (info->traits & MAKES_CONTEXT))
        call->name = thread_rename("cuda-context");
    if (info->traits & MAKES_GRAPH)
        trace_note_graph();
    if (info->traits & UNTRACKED)
        unknown_note_call(info->entry->name);
    if ((info->traits & UNTRACKED) || may_rewrite || (program_has_listeners() && kind == CALL_COPY))
        unknown_check();
    if (pinned_is_followed)
        call->effects |= exposure_before_call(info, call->effects);
    if (info->traits & QUEUES)
        call_enter_stream(call, info);
    note_sharing(info);
    if (program_has_listeners())
        announce(call);
    call->mark = streams_mark();
    if ((info->traits & BEGINS_CAPTURE) && call->stream)
        streams_capture_begins(call->stream);
    if (info->before)
        info->before(call);
    if (dispatch(call, size_refusal)) {
        call->function = NULL;
        call->result = CUDA_SUCCESS;
    } else if (call->record.id && only_adds_work(info) && !info->event) {
        trace_attribute(call->record.id, ROLE_PROGRAM, call->stream ? call->stream->id : 0);
    }
}

bool call_make_room(const struct call *call)
{
    program_raise((struct program_event){.kind = PROGRAM_LACKS_MEMORY});
    /* If another thread's call failed at the same moment, that one may have done the freeing. */
    return (context_free_device_memory() && call->attempts < MAX_ATTEMPTS) ||
           (call->attempts == 1 && context_ever_freed_memory());
}

static void follow_capture(const struct call *call)
{
    bool succeeded = call->result == CUDA_SUCCESS;

    /* A capture that has begun lasts until a call ends it: the driver does not report all kinds. */
    if (call->stream && !(succeeded && (call->info.traits & BEGINS_CAPTURE)))
        streams_capture_may_have_ended(call->stream);
    else if (!call->stream && succeeded) /* a capture of some stream: query none again */
        streams_assume_always(TRAIT_EFFECTS);
}

static void record(struct call *call)
{
    trace_attribute(0, role_none, 0);
    call->record.api = call->info.entry->name;
    call->record.result = (int)call->result;
    call->record.stream_id = call->stream ? call->stream->id : 0;
    call->record.event = (uintptr_t)call->info.event;
    trace_call_end(&call->record);
}

void call_end_slow(struct call *call)
{
    if (call->info.traits & (BEGINS_CAPTURE | ENDS_CAPTURE))
        follow_capture(call);
    if (call->info.after)
        call->info.after(call, call->result);
    if (call->record.copy.action == ACTION_PASSED)
        dispatch_driver_returned(call->result == CUDA_SUCCESS);
    if (call->record.copy.action && call->result == CUDA_SUCCESS)
        counting_add_examined(&call->record.copy, call->timer);
    if (call->record.id)
        record(call);
    if (pinned_is_followed && call->result == CUDA_SUCCESS)
        exposure_after_call(&call->info, &call->record.copy);
    if (pinned_is_followed)
        note_copy(call);
    if (pinned_is_followed && (call->info.traits & MAKES_CONTEXT))
        thread_restore_name(call->name);
    if (program_has_listeners())
        program_raise((struct program_event){.kind = PROGRAM_CALLED});
}
