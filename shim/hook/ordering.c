/* The entry points for events, waits, queries, captures and the end of a stream. */
#include "shim/cuda/driver.h"
#include "shim/hook/call.h"

static void context_synchronized(struct call *call, CUresult result)
{
    CUcontext context = call->meaning.subject;

    if (result == CUDA_SUCCESS && (context || driver.cuCtxGetCurrent(&context) == CUDA_SUCCESS))
        streams_context_drained(context, call->mark);
}

static void capture_begins(struct call *call)
{
    if (call->stream)
        streams_capture_begins(call->stream);
}

static void capture_changed(struct call *call, CUresult result)
{
    if (call->stream)
        streams_capture_changed(call->stream);
    else if (result == CUDA_SUCCESS) /* a capture that we know nothing of: query no stream again */
        streams_lose_sight(EFFECT_HOLDS_SMS | EFFECT_WRITES_HOST);
}

static void stream_ends(struct call *call)
{
    streams_forget(call->meaning.subject);
}

/* Another process records such an event, and may write our memory first. */
static void foreign_event_opened(struct call *call, CUresult result)
{
    (void)call;
    if (result == CUDA_SUCCESS)
        streams_lose_sight(EFFECT_WRITES_HOST);
}

#define BEGINS_CAPTURE                                                                             \
    ON_STREAM(stream), .observes = true, .before = capture_begins, .after = capture_changed

/* clang-format off */
HOOK_PAIR(cuEventRecord, _ptsz, (CUevent event, CUstream stream), (event, stream),
          ON_STREAM(stream), .kind = CALL_EVENT_RECORD, .event = event)
HOOK_PAIR(cuEventRecordWithFlags, _ptsz, (CUevent event, CUstream stream, unsigned flags),
          (event, stream, flags), ON_STREAM(stream), .kind = CALL_EVENT_RECORD, .event = event)
HOOK_PAIR(cuStreamWaitEvent, _ptsz, (CUstream stream, CUevent event, unsigned flags),
          (stream, event, flags), ON_STREAM(stream), .kind = CALL_EVENT_WAIT, .event = event)

HOOK_PAIR(cuStreamSynchronize, _ptsz, (CUstream stream), (stream),
          ON_STREAM(stream), .kind = CALL_STREAM_SYNC, .observes = true)
HOOK(cuEventSynchronize, (CUevent event), (event), .kind = CALL_EVENT_SYNC, .event = event)
HOOK(cuCtxSynchronize, (void), (), .kind = CALL_CONTEXT_SYNC, .after = context_synchronized)
HOOK(cuCtxSynchronize_v2, (CUcontext context), (context),
     .kind = CALL_CONTEXT_SYNC, .subject = context, .after = context_synchronized)

HOOK_PAIR(cuStreamQuery, _ptsz, (CUstream stream), (stream), .observes = true)
HOOK(cuEventQuery, (CUevent event), (event), .observes = true)
HOOK(cuEventElapsedTime, (float *ms, CUevent start, CUevent end), (ms, start, end), .observes = true)
HOOK(cuEventElapsedTime_v2, (float *ms, CUevent start, CUevent end), (ms, start, end),
     .observes = true)

HOOK_PAIR(cuStreamBeginCapture, _ptsz, (CUstream stream), (stream), BEGINS_CAPTURE)
HOOK_PAIR(cuStreamBeginCapture_v2, _ptsz, (CUstream stream, CUstreamCaptureMode mode),
          (stream, mode), BEGINS_CAPTURE)
HOOK_PAIR(cuStreamBeginCaptureToGraph, _ptsz,
          (CUstream stream, CUgraph graph, const CUgraphNode *nodes, const CUgraphEdgeData *edges,
           size_t count, CUstreamCaptureMode mode),
          (stream, graph, nodes, edges, count, mode), BEGINS_CAPTURE)
HOOK_PAIR(cuStreamEndCapture, _ptsz, (CUstream stream, CUgraph *graph), (stream, graph),
          ON_STREAM(stream), .after = capture_changed)

HOOK(cuStreamDestroy, (CUstream stream), (stream), .subject = stream, .before = stream_ends)
HOOK(cuStreamDestroy_v2, (CUstream stream), (stream), .subject = stream, .before = stream_ends)

HOOK(cuIpcGetEventHandle, (CUipcEventHandle *handle, CUevent event), (handle, event),
     .shares_memory = true)
HOOK(cuIpcOpenEventHandle, (CUevent *event, CUipcEventHandle handle), (event, handle),
     .shares_memory = true, .after = foreign_event_opened)
HOOK(cuImportExternalSemaphore,
     (CUexternalSemaphore *semaphore, const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC *source),
     (semaphore, source), .shares_memory = true)
/* clang-format on */
