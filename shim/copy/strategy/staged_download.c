/* A download through a ring: DMAs fill the ring, and the workers empty it. */
#include "shim/base/bytes.h"
#include "shim/copy/host/host_copy.h"
#include "shim/copy/host/workers.h"
#include "shim/copy/strategy/staged.h"
#include "shim/cuda/driver.h"

/* Fresh pages are faulted in this far ahead of the DMAs: a huge page for every worker. */
#define PREFAULT_LEAD_BYTES (32 * MIB)

struct download {
    struct transfer *transfer;
    struct ring *ring;
    size_t submitted_bytes;
    struct host_copy host_copy;
};

static CUresult submit_what_fits(struct download *download, size_t emptied_bytes)
{
    struct ring *ring = download->ring;
    const struct plan *plan = &download->host_copy.plan;
    CUresult result = CUDA_SUCCESS;

    while (result == CUDA_SUCCESS && ring_has_room(ring)) {
        size_t offset = download->submitted_bytes;
        size_t bytes = plan_download_chunk(plan, offset, emptied_bytes);

        if (bytes == 0)
            break;
        result = ring_queue_dma(download->transfer, ROLE_CHUNK, &ring->stream,
                                &download->transfer->device, offset, bytes,
                                ring->memory + offset % plan->ring_bytes);
        download->submitted_bytes += bytes;
        if (result == CUDA_SUCCESS)
            result = ring_close_chunk(ring, ring->stream.handle, download->submitted_bytes);
    }
    return result;
}

static CUresult receive(struct download *download)
{
    struct ring *ring = download->ring;
    struct host_copy *host_copy = &download->host_copy;
    size_t bytes = host_copy->plan.bytes;
    CUresult result = submit_what_fits(download, 0);

    /* The workers wake while the first chunk is on its way. */
    workers_wake();
    for (size_t emptied_bytes = 0; result == CUDA_SUCCESS && emptied_bytes < bytes &&
                                   !piece_queue_has_faulted(host_copy->queue);) {
        host_copy_allow_prefault(host_copy, download->submitted_bytes + PREFAULT_LEAD_BYTES);
        host_copy_idle(host_copy, ring->retired_up_to < bytes);
        result = ring_retire(ring);
        host_copy_allow(host_copy, ring->retired_up_to);
        emptied_bytes = piece_queue_moved(host_copy->queue);
        if (result == CUDA_SUCCESS)
            result = submit_what_fits(download, emptied_bytes);
    }
    return result;
}

struct outcome staged_download(struct transfer *transfer, struct ring *ring, bool is_clear)
{
    struct download download = {.transfer = transfer, .ring = ring};
    CUresult result = CUDA_SUCCESS;

    if (!host_copy_begin(&download.host_copy,
                         transfer->is_fresh ? PLAN_FRESH_DOWNLOAD : PLAN_DOWNLOAD, &transfer->host,
                         transfer->bytes, ring->memory, ring->bytes, 0))
        return outcome_failed(REASON_TOO_MANY_COPIES);
    ring->retired_up_to = 0;
    if (!is_clear) {
        /* Faulting pages in changes no byte, so it can go on under the earlier kernels. */
        host_copy_allow_prefault(&download.host_copy, transfer->bytes);
        result = driver.cuEventSynchronize(ring->marker);
        transfer->clear_ns = clock_now_ns();
    }
    if (result == CUDA_SUCCESS)
        result = receive(&download);
    if (!host_copy_end(&download.host_copy))
        return outcome_failed(REASON_PROTECTED_MEMORY);
    return result == CUDA_SUCCESS ? outcome_done(ACTION_STAGED, reason_none)
                                  : outcome_failed(REASON_DRIVER_ERROR);
}
