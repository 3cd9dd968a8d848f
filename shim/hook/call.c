#include "shim/hook/call.h"

#include "shim/copy/ahead/ahead.h"
#include "shim/copy/context.h"

_Thread_local bool inside_hook;

static bool rewrite(struct call *call, bool is_considered)
{
    const struct meaning *meaning = &call->meaning;

    call->record.copy.is_async = meaning->is_async;
    if (meaning->batch)
        return rewrite_batch(meaning->batch, call->stream, &call->record);
    return meaning->request && (call->stream || call->record.id) &&
           rewrite_copy(meaning->request, is_considered, call->stream, &call->record);
}

static void make_up_for_dropped_waits(const struct call *call)
{
    const struct meaning *meaning = &call->meaning;

    if (meaning->shares_memory)
        ahead_keep_waits(meaning->kind ? REASON_HOST_WORK : REASON_SHARED_MEMORY);
    if (!meaning->is_passive)
        ahead_before_call(meaning->observes ? NULL : call->stream, meaning->kind == CALL_KERNEL);
}

void call_begin_involved(struct call *call, bool is_considered)
{
    const struct meaning *meaning = &call->meaning;

    call->record = (struct call_record){.kind = meaning->kind};
    if (meaning->kind)
        trace_call_begin(&call->record);
    /* If the thread were cancelled half way, the workers would go on writing into its memory. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call->cancel_state);
    if (meaning->has_stream)
        call_enter_stream(call, meaning);
    if (settings.mode == MODE_AHEAD)
        make_up_for_dropped_waits(call);
    call->mark = streams_mark();
    if (meaning->before)
        meaning->before(call);
    if (rewrite(call, is_considered)) {
        call->target = NULL;
        call->result = CUDA_SUCCESS;
    } else if (call->record.id && meaning->has_stream && !meaning->event && !meaning->observes) {
        trace_attribute(call->record.id, ROLE_PROGRAM, call->stream ? call->stream->id : 0);
    }
}

bool call_make_room(void)
{
    ahead_keep_waits(REASON_NO_LANDING_MEMORY);
    return context_give_back_landing();
}

static void record(struct call *call)
{
    trace_attribute(0, role_none, 0);
    call->record.api = call->meaning.entry->name;
    call->record.result = (int)call->result;
    call->record.stream_id = call->stream ? call->stream->id : 0;
    call->record.event = (uintptr_t)call->meaning.event;
    trace_call_end(&call->record);
}

void call_end_involved(struct call *call)
{
    if (call->meaning.after)
        call->meaning.after(call, call->result);
    if (call->record.id)
        record(call);
}
