/* The entry points for events, waits and the end of a stream. */
#include "shim/cuda/driver.h"
#include "shim/cuda/order.h"
#include "shim/hook/call.h"

static void context_synchronized(struct call *call, CUresult result)
{
    CUcontext context = call->info.subject;

    if (result == CUDA_SUCCESS && (context || driver.cuCtxGetCurrent(&context) == CUDA_SUCCESS))
        streams_context_drained(context, call->mark);
}

static void stream_ends(struct call *call)
{
    streams_forget(call->info.subject);
}

static void event_created(struct call *call, CUresult result)
{
    if (result == CUDA_SUCCESS)
        order_forget_event(*(const CUevent *)call->info.subject);
}

/* clang-format off */
/* Only run-ahead relies on what a stream waits for: a staged upload asks again before its commit. */
HOOK(cuEventCreate, (CUevent *event, unsigned flags), (event, flags),
     .subject = event, .after = program_has_listeners() ? event_created : NULL)
HOOK_PAIR(cuEventRecord, _ptsz, (CUevent event, CUstream stream), (event, stream),
          .handle = stream, .event = event)
HOOK_PAIR(cuEventRecordWithFlags, _ptsz, (CUevent event, CUstream stream, unsigned flags),
          (event, stream, flags), .handle = stream, .event = event)
HOOK_PAIR(cuStreamWaitEvent, _ptsz, (CUstream stream, CUevent event, unsigned flags),
          (stream, event, flags), .handle = stream, .event = event)

HOOK_PAIR(cuStreamQuery, _ptsz, (CUstream stream), (stream), .handle = stream)
HOOK(cuEventQuery, (CUevent event), (event), .event = event)
HOOK_PAIR(cuStreamSynchronize, _ptsz, (CUstream stream), (stream), .handle = stream)
HOOK(cuEventSynchronize, (CUevent event), (event), .event = event)
HOOK(cuCtxSynchronize, (void), (), .after = context_synchronized)
HOOK(cuCtxSynchronize_v2, (CUcontext context), (context),
     .subject = context, .after = context_synchronized)

HOOK(cuStreamDestroy, (CUstream stream), (stream), .subject = stream, .before = stream_ends)
HOOK(cuStreamDestroy_v2, (CUstream stream), (stream), .subject = stream, .before = stream_ends)

/* Typed because the handle is a structure. */
HOOK(cuIpcOpenEventHandle, (CUevent *event, CUipcEventHandle handle), (event, handle), .event = NULL)
/* clang-format on */
