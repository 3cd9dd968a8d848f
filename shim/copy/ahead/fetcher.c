#include "shim/copy/ahead/fetcher.h"

#include "shim/base/clock.h"
#include "shim/base/pages.h"
#include "shim/base/thread.h"
#include "shim/copy/device/copiers.h"
#include "shim/copy/transfer/layout.h"
#include "shim/cuda/driver.h"

#define WATCHDOG_PERIOD_NS (100 * MILLISECOND_NS)

/* A fill's DMAs are all queued at once, and the driver blocks at about 1,000 calls. */
#define MAX_FILL_RINGS 16

static void *run_watchdog(void *argument)
{
    struct fetcher *fetcher = argument;
    struct filler *filler = &fetcher->filler;

    while (filler_await_work(filler)) {
        uint64_t awaited = filler->submitted;

        futex_wait(&filler->is_stopping, 0, WATCHDOG_PERIOD_NS);
        /* Set before the test: fetcher_finish then sees it, or this thread sees the fills over. */
        fetcher->is_checking = true;
        if (filler->finished < awaited) {
            driver_relax_capture();
            if (driver_stream_is_broken(fetcher->stream)) {
                fetcher->is_broken = true;
                filler->given_up = filler->submitted;
            }
        }
        fetcher->is_checking = false;
    }
    filler->threads--;
    return NULL;
}

static bool start_threads(struct fetcher *fetcher)
{
    if (!fetcher->has_tried_threads && filler_start(&fetcher->filler))
        fetcher->filler.threads += thread_start("slip-watchdog", run_watchdog, fetcher, NULL);
    fetcher->has_tried_threads = true;
    return fetcher->filler.threads == 2;
}

static bool map_counters(struct fetcher *fetcher, int numa_node)
{
    void *counters = pages_map(page_bytes(), numa_node);

    fetcher->counters = counters;
    return counters &&
           driver.cuMemHostRegister_v2(counters, page_bytes(), CU_MEMHOSTREGISTER_DEVICEMAP) ==
               CUDA_SUCCESS &&
           driver.cuMemHostGetDevicePointer_v2(&fetcher->counters_on_device, counters, 0) ==
               CUDA_SUCCESS;
}

static enum reason build(struct fetcher *fetcher, struct context *context)
{
    enum reason failure = REASON_NO_RESOURCES;

    if (!driver.cuMemHostGetDevicePointer_v2 || !driver.cuStreamWaitValue32_v2 ||
        !driver.cuStreamWriteValue32_v2 || !start_threads(fetcher))
        return failure;
    fetcher->ring = context_hold_ring(context, &failure);
    if (!fetcher->ring)
        return failure;
    fetcher->stream = fetcher->ring->stream.handle;
    fetcher->is_broken = !fetcher->counters && !map_counters(fetcher, context->numa_node);
    return fetcher->is_broken ? REASON_NO_RESOURCES : reason_none;
}

enum reason fetcher_prepare(struct fetcher *fetcher, struct context *context)
{
    if (fetcher->is_broken)
        return REASON_NO_RESOURCES;
    return fetcher->ring ? reason_none : build(fetcher, context);
}

size_t fetcher_most_bytes(const struct fetcher *fetcher)
{
    return MAX_FILL_RINGS * fetcher->ring->bytes;
}

static CUresult queue_wait_until_emptied(const struct fetcher *fetcher, unsigned chunks)
{
    if ((int)(fetcher->counters->emptied - chunks) >= 0)
        return CUDA_SUCCESS;
    return driver.cuStreamWaitValue32_v2(
        fetcher->stream, fetcher->counters_on_device + offsetof(struct chunk_counters, emptied),
        chunks, CU_STREAM_WAIT_VALUE_GEQ);
}

static CUresult queue_arrival(const struct fetcher *fetcher, unsigned chunks)
{
    return driver.cuStreamWriteValue32_v2(
        fetcher->stream, fetcher->counters_on_device + offsetof(struct chunk_counters, arrived),
        chunks, CU_STREAM_WRITE_VALUE_DEFAULT);
}

static CUresult queue_through_ring(struct fetcher *fetcher, struct transfer *transfer,
                                   const struct shape *source)
{
    const struct ring *ring = fetcher->ring;
    size_t slot_bytes = ring->bytes / RING_SLOTS;
    CUresult result = CUDA_SUCCESS;

    for (size_t offset = 0; offset < transfer->bytes && result == CUDA_SUCCESS;
         offset += slot_bytes) {
        unsigned chunk = fetcher->next_chunk++;

        result = queue_wait_until_emptied(fetcher, chunk + 1 - RING_SLOTS);
        if (result == CUDA_SUCCESS)
            result = ring_queue_dma(transfer, ROLE_CHUNK, &ring->stream, source, offset,
                                    MIN(slot_bytes, transfer->bytes - offset),
                                    ring->memory + chunk % RING_SLOTS * slot_bytes);
        if (result == CUDA_SUCCESS)
            result = queue_arrival(fetcher, chunk + 1);
    }
    return result;
}

static CUresult queue_in_place(struct fetcher *fetcher, struct transfer *transfer,
                               const struct shape *source, struct pinned_target target)
{
    unsigned chunk = fetcher->next_chunk++;
    /* What is still in the ring may be meant for the same pages. */
    CUresult result =
        fetcher->last_used_ring ? queue_wait_until_emptied(fetcher, chunk) : CUDA_SUCCESS;

    for (size_t offset = 0, bytes; offset < transfer->bytes && result == CUDA_SUCCESS;
         offset += bytes) {
        bytes = layout_dma_bytes(target.buffer, offset, transfer->bytes);
        /* A write that changes nothing gives other threads' copies a turn on the engine. */
        if (offset > 0 && copiers_are_several)
            result = queue_arrival(fetcher, chunk);
        if (result == CUDA_SUCCESS)
            result = ring_queue_dma(transfer, ROLE_CHUNK, &fetcher->ring->stream, source, offset,
                                    bytes, target.alias + offset);
    }
    return result == CUDA_SUCCESS ? queue_arrival(fetcher, chunk + 1) : result;
}

bool fetcher_queue(struct fetcher *fetcher, struct transfer *transfer, CUdeviceptr source,
                   CUevent ready, struct fill *fill)
{
    struct ring *ring = fetcher->ring;
    struct shape shape = shape_linear(source, transfer->bytes);
    CUresult result = driver.cuStreamWaitEvent(fetcher->stream, ready, 0);

    *fill = (struct fill){.pinned = fill->pinned,
                          .bytes = transfer->bytes,
                          .ring = ring->memory,
                          .ring_bytes = ring->bytes,
                          .counters = fetcher->counters,
                          .first_chunk = fetcher->next_chunk};
    if (result == CUDA_SUCCESS)
        result = fill->pinned.alias ? queue_in_place(fetcher, transfer, &shape, fill->pinned)
                                    : queue_through_ring(fetcher, transfer, &shape);
    fetcher->last_used_ring = !fill->pinned.alias;
    if (result == CUDA_SUCCESS)
        return true;
    /* Nobody will empty what was queued, so once the earlier fills are over it may run freely. */
    fetcher->is_broken = true;
    filler_wait_for_all(&fetcher->filler);
    fetcher->counters->emptied = fetcher->next_chunk;
    ring_quiesce(ring);
    return false;
}

void fetcher_finish(struct fetcher *fetcher)
{
    filler_wait_for_all(&fetcher->filler);
    for (struct backoff backoff = {0}; fetcher->is_checking;)
        backoff_pause(&backoff);
}

void fetcher_lend_ring(struct fetcher *fetcher)
{
    if (!fetcher->ring || fetcher->is_broken ||
        fetcher->filler.finished < fetcher->filler.submitted || fetcher->is_checking)
        return;
    ring_release(fetcher->ring, reason_none);
    fetcher->ring = NULL;
}

void fetcher_release_ring(struct fetcher *fetcher)
{
    if (fetcher->ring)
        ring_release(fetcher->ring, fetcher->is_broken ? REASON_DRIVER_ERROR : reason_none);
    fetcher->ring = NULL;
    fetcher->is_broken = true;
}

void fetcher_discard(struct fetcher *fetcher)
{
    filler_stop(&fetcher->filler);
    if (fetcher->counters)
        pages_unmap((char *)fetcher->counters, page_bytes());
}
