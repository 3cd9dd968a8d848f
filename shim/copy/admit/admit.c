#include "shim/copy/admit/admit.h"

#include "common/limits.h"
#include "shim/base/pages.h"
#include "shim/base/protection.h"
#include "shim/copy/admit/classify.h"
#include "shim/cuda/driver.h"

/* A smaller copy would lose more by asking whether its pages will fault than it could gain. */
#define MIN_SAMPLED_BYTES (1536 * KIB)

static struct pointer examine(const struct side *side, size_t span_bytes)
{
    if (side->declared == CU_MEMORYTYPE_ARRAY)
        return (struct pointer){.kind = MEMORY_ARRAY};
    if (!side->shape.start)
        return (struct pointer){.kind = memory_kind_none};
    return pointer_classify(side->shape.start, span_bytes);
}

enum reason admit_memory(const struct request *request, struct transfer *transfer,
                         struct copy_outcome *description)
{
    const struct stream *stream = transfer->stream;
    size_t to_span_bytes = 0;
    size_t from_span_bytes = 0;
    bool is_sound = shape_span(&request->to.shape, &to_span_bytes) &&
                    shape_span(&request->from.shape, &from_span_bytes);
    struct examined copy = {request, examine(&request->to, to_span_bytes),
                            examine(&request->from, from_span_bytes)};

    classify_describe(&copy, description);
    if (!stream)
        return REASON_INVALID;
    enum reason reason = classify_copy(&copy, stream->context, stream->device);

    if (reason)
        return reason;
    bool is_upload = copy.to.kind == MEMORY_DEVICE;
    const struct pointer *pointer = is_upload ? &copy.to : &copy.from;
    const struct shape *device = is_upload ? &request->to.shape : &request->from.shape;

    if (!is_sound ||
        !pointer_covers(pointer, device->start, is_upload ? to_span_bytes : from_span_bytes))
        return REASON_INVALID;
    transfer->is_upload = is_upload;
    transfer->bytes = shape_bytes(device);
    transfer->device = shape_simplify(*device);
    transfer->host = shape_simplify(is_upload ? request->from.shape : request->to.shape);
    transfer->may_wait = !is_upload || !transfer->is_async || pointer->always_synchronous ||
                         transfer->bytes > NO_WAIT_UPLOAD_BYTES;
    return reason_none;
}

enum reason admit_stream(const struct stream *stream)
{
    CUstreamCaptureStatus capture;
    CUcontext current;
    unsigned long long current_id;

    /* A graph would keep our ring's address, and our waits could invalidate anyone's capture. */
    if (streams_capture_active() ||
        driver.cuStreamIsCapturing(stream->handle, &capture) != CUDA_SUCCESS ||
        capture != CU_STREAM_CAPTURE_STATUS_NONE)
        return REASON_CAPTURE;
    /* Memory pinned there stays pinned when the context ends, and unpinning waits for kernels. */
    if (stream->is_green)
        return REASON_GREEN_CONTEXT;
    if (driver.cuCtxGetCurrent(&current) != CUDA_SUCCESS || current != stream->context ||
        driver.cuCtxGetId(current, &current_id) != CUDA_SUCCESS || current_id != stream->context_id)
        return REASON_OTHER_CONTEXT;
    return reason_none;
}

void admit_freshness(struct transfer *transfer)
{
    transfer->is_fresh = transfer->bytes >= MIN_SAMPLED_BYTES && shape_is_linear(&transfer->host) &&
                         pages_count_untouched((const char *)transfer->host.start, transfer->bytes,
                                               !transfer->is_upload, 1) > 0;
}

enum reason admit_host_pages(const struct transfer *transfer)
{
    struct range span = shape_range(&transfer->host);

    /* A freed device pointer looks pageable; the driver must be the one to report it. */
    if (pages_accessible((const char *)span.start, range_bytes(span), !transfer->is_upload))
        return reason_none;
    return protection_faults_are_handled() ? REASON_PROTECTED_MEMORY : REASON_INVALID;
}
