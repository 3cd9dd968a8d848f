#include "shim/cuda/stream_facts.h"

#include <stdatomic.h>

#include "shim/cuda/driver.h"

/* Far above any number that the driver gives. */
static atomic_ullong next_made_up_id = 1ULL << 32;
static atomic_ulong last_serial;

static enum stream_kind find_kind(CUstream handle, bool may_ask)
{
    unsigned flags = 0;

    if (stream_is_default(handle))
        return handle == CU_STREAM_LEGACY ? STREAM_LEGACY : STREAM_PER_THREAD;
    if (!may_ask || driver.cuStreamGetFlags(handle, &flags) != CUDA_SUCCESS)
        return stream_kind_none;
    return flags & CU_STREAM_NON_BLOCKING ? STREAM_NON_BLOCKING : STREAM_BLOCKING;
}

bool stream_describe(CUstream handle, struct stream *stream)
{
    struct stream found = {.handle = handle};
    CUstreamCaptureStatus capture;
    CUgreenCtx green = NULL;
    CUresult result = stream_is_default(handle) ? driver.cuCtxGetCurrent(&found.context)
                                                : driver.cuStreamGetCtx(handle, &found.context);

    if (result != CUDA_SUCCESS || !found.context ||
        driver.cuCtxGetId(found.context, &found.context_id) != CUDA_SUCCESS ||
        !driver_find_device(found.context, &found.device))
        return false;
    /* Some drivers treat even these questions as a breach of a capture. */
    bool may_ask = driver.cuStreamIsCapturing(handle, &capture) == CUDA_SUCCESS &&
                   capture == CU_STREAM_CAPTURE_STATUS_NONE;

    found.kind = find_kind(handle, may_ask);
    found.is_green = driver.cuStreamGetGreenCtx &&
                     driver.cuStreamGetGreenCtx(handle, &green) == CUDA_SUCCESS && green;
    if (may_ask)
        driver.cuStreamGetPriority(handle, &found.priority);
    if (!may_ask || !driver.cuStreamGetId ||
        driver.cuStreamGetId(handle, &found.id) != CUDA_SUCCESS)
        found.id = next_made_up_id++;
    found.serial = ++last_serial;
    *stream = found;
    return true;
}

bool stream_is_idle(const struct stream *stream)
{
    if (driver.cuCtxPushCurrent_v2(stream->context) != CUDA_SUCCESS)
        return false;
    CUstreamCaptureMode mode = driver_relax_capture();
    bool idle = driver.cuStreamQuery(stream->handle) == CUDA_SUCCESS;

    driver_restore_capture(mode);
    driver_pop_context();
    return idle;
}

static bool is_blocking(enum stream_kind kind)
{
    return kind == STREAM_BLOCKING || kind == STREAM_PER_THREAD;
}

bool stream_waits_for(const struct stream *stream, const struct stream *other)
{
    if (stream->serial == other->serial)
        return true;
    return stream->context == other->context &&
           ((stream->kind == STREAM_LEGACY && is_blocking(other->kind)) ||
            (other->kind == STREAM_LEGACY && is_blocking(stream->kind)));
}
