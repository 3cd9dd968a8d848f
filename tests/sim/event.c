/* Events. Each stands for the marker that its latest record queued. Handles are reused. */
#include "tests/sim/entry.h"

enum {
    MAX_EVENTS = 65536,
    EVENT_BYTES = 4 << 10,
};

struct CUevent_st {
    CUcontext context; /* NULL while the slot is free */
    uint64_t marker_id;
    bool awaits_context;
    CUgraph capture; /* the latest record went into this */
};

static struct CUevent_st events[MAX_EVENTS];
static CUevent events_end = events;

static CUresult check(CUevent event)
{
    if (event < events || event >= events_end)
        return CUDA_ERROR_INVALID_HANDLE;
    if (!event->context)
        entry_used_destroyed("event");
    return event->context->error;
}

static void event_close(CUevent event)
{
    device_return_memory(event->context->device, EVENT_BYTES);
    event->context = NULL;
}

void events_drop(CUcontext context)
{
    for (CUevent event = events; event < events_end; event++)
        if (event->context == context)
            event_close(event);
}

ENTRY(cuEventCreate, , 2000, NEEDS_CONTEXT, (CUevent * out, unsigned flags), (out, flags))
{
    if (flags > 7)
        return CUDA_ERROR_INVALID_VALUE;
    CUevent event = events;
    while (event < events_end && event->context)
        event++;
    if (event == events + MAX_EVENTS || !device_take_memory(call.context->device, EVENT_BYTES))
        return CUDA_ERROR_OUT_OF_MEMORY;
    events_end += event == events_end;
    *event = (struct CUevent_st){.context = call.context};
    *out = event;
    return CUDA_SUCCESS;
}

ENTRY(cuEventDestroy, _v2, 4000, NEEDS_INIT, (CUevent event), (event))
{
    CUresult result = check(event);
    if (!result)
        event_close(event);
    return result;
}

static CUresult record(CUevent event, CUstream handle)
{
    CUstream stream;
    CUresult result = check(event);
    if (result || (result = stream_use(handle, &stream)))
        return result;
    if (stream->context != event->context)
        return CUDA_ERROR_INVALID_HANDLE;
    event->capture = stream->capture;
    event->awaits_context = false;
    event->marker_id = stream->capture ? 0 : queue_add(stream, &(struct op){.name = "event"})->id;
    return CUDA_SUCCESS;
}

STREAM_ENTRY(cuEventRecord, , _ptsz, 2000, (CUevent event, CUstream handle), (event, handle))
{
    return record(event, handle);
}

STREAM_ENTRY(cuEventRecordWithFlags, , _ptsz, 11010,
             (CUevent event, CUstream handle, unsigned flags), (event, handle, flags))
{
    return flags ? CUDA_ERROR_NOT_SUPPORTED : record(event, handle);
}

/* Only queries are modelled: the event stays unfinished for as long as the context has work. */
ENTRY(cuCtxRecordEvent, , 12050, NEEDS_INIT, (CUcontext context, CUevent event), (context, event))
{
    CUresult result = check(event);
    if (result || (result = capture_check_context_wait(context)))
        return result;
    if (context != event->context)
        return CUDA_ERROR_INVALID_HANDLE;
    *event =
        (struct CUevent_st){.context = context, .awaits_context = queue_context_is_busy(context)};
    return CUDA_SUCCESS;
}

static CUresult check_for_waiting(CUevent event)
{
    CUresult result = check(event);
    if (result)
        return result;
    if (event->capture)
        return capture_invalidate(event->capture, CUDA_ERROR_CAPTURED_EVENT);
    return capture_check_unsafe_call();
}

ENTRY(cuEventQuery, , 2000, NEEDS_INIT, (CUevent event), (event))
{
    queue_step();
    CUresult result = check_for_waiting(event);
    if (!result && event->awaits_context && queue_context_is_busy(event->context))
        return CUDA_ERROR_NOT_READY;
    return !result && queue_is_pending(event->marker_id) ? CUDA_ERROR_NOT_READY : result;
}

ENTRY(cuEventSynchronize, , 2000, NEEDS_INIT, (CUevent event), (event))
{
    CUresult result = check_for_waiting(event);
    if (result)
        return result;
    CUcontext context = event->context;
    queue_wait_op(event->marker_id);
    return context->error;
}

STREAM_ENTRY(cuStreamWaitEvent, , _ptsz, 3020, (CUstream handle, CUevent event, unsigned flags),
             (handle, event, flags))
{
    CUstream stream;
    CUresult result = flags ? CUDA_ERROR_NOT_SUPPORTED : check(event);
    if (result || (result = stream_use(handle, &stream)))
        return result;
    if (event->capture) {
        if (!capture_is_active(event->capture))
            return CUDA_ERROR_INVALID_VALUE;
        if (stream->kind == STREAM_LEGACY)
            return capture_invalidate(event->capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
        if (stream->capture && stream->capture != event->capture)
            return capture_invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
        stream->capture = event->capture;
    } else if (!stream->capture) {
        queue_add(stream, &(struct op){.name = "event wait", .after_id = event->marker_id});
    } else if (event->marker_id) {
        return capture_invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    }
    return CUDA_SUCCESS;
}
