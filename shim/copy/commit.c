#include "shim/copy/commit.h"

#include "shim/base/settings.h"
#include "shim/cuda/driver.h"
#include "shim/trace/trace.h"

enum reason early_read_obstacle(const struct context *context)
{
    if (!settings.early_read || context->kernels_write_pageable)
        return REASON_EARLY_READ_OFF;
    return streams_writer_pending() ? REASON_PENDING_WRITER : reason_none;
}

enum reason landing_obstacle(const struct transfer *transfer)
{
    /* The driver may refuse a pitched device-to-device copy whose pitch it did not choose. */
    if (!shape_is_linear(&transfer->device))
        return REASON_SHAPE;
    return streams_other_kernels_pending(transfer->stream) ? REASON_OTHER_KERNELS : reason_none;
}

CUresult queue_device_copy(const struct transfer *transfer, enum role role, CUdeviceptr to,
                           CUdeviceptr from, size_t bytes)
{
    trace_attribute(transfer->call->id, role, transfer->stream->id);
    CUresult result = driver.cuMemcpyDtoDAsync_v2(to, from, bytes, transfer->stream->handle);

    trace_attribute(0, role_none, 0);
    return result;
}
