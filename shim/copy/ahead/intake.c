#include "shim/copy/ahead/intake.h"

#include <limits.h>

#include "shim/base/bytes.h"
#include "shim/base/clock.h"
#include "shim/base/pages.h"
#include "shim/base/thread.h"
#include "shim/cuda/driver.h"

/* They are all queued before any can be emptied, and the driver blocks at about 1,000 calls. */
#define MAX_CHUNKS 64
#define WATCH_PERIOD_NS (100 * MILLISECOND_NS)

static pthread_mutex_t watching = PTHREAD_MUTEX_INITIALIZER;
static struct lane *lane;
static struct flow *flow;
static CUdeviceptr flow_on_device;
static unsigned next_chunk;
static atomic_bool is_broken;

__attribute__((noreturn)) static void *watch(void *unused)
{
    (void)unused;
    for (;;) {
        filler_await_work();
        uint64_t ticket = filler_submitted();

        thread_sleep(WATCH_PERIOD_NS);
        pthread_mutex_lock(&watching);
        if (filler_finished() < ticket) {
            driver_relax_capture();
            if (driver_stream_is_broken(lane->stream.handle)) {
                is_broken = true;
                filler_give_up(filler_submitted());
            }
        }
        pthread_mutex_unlock(&watching);
    }
}

static bool start_threads(void)
{
    static bool tried;
    static bool started;

    if (!tried)
        started = filler_start() && thread_start("slip-watchdog", watch, NULL, NULL);
    tried = true;
    return started;
}

static bool map_flow(int numa_node)
{
    flow = (struct flow *)(void *)pages_map(page_bytes(), numa_node);
    return flow &&
           driver.cuMemHostRegister_v2(flow, page_bytes(), CU_MEMHOSTREGISTER_DEVICEMAP) ==
               CUDA_SUCCESS &&
           driver.cuMemHostGetDevicePointer_v2(&flow_on_device, flow, 0) == CUDA_SUCCESS;
}

static enum reason build(struct context *context)
{
    enum reason failure = REASON_NO_RESOURCES;

    if (!driver.cuMemHostGetDevicePointer_v2 || !driver.cuStreamWaitValue32_v2 ||
        !driver.cuStreamWriteValue32_v2 || !start_threads())
        return failure;
    lane = context_hold_lane(context, &failure);
    if (!lane)
        return failure;
    is_broken = !map_flow(context->numa_node);
    return reason_none;
}

enum reason intake_prepare(struct context *context, size_t bytes)
{
    enum reason failure = lane ? reason_none : build(context);

    if (failure || is_broken)
        return failure ? failure : REASON_NO_RESOURCES;
    return bytes > MAX_CHUNKS * (lane->ring_bytes / RING_SLOTS) ? REASON_TOO_LARGE : reason_none;
}

static CUresult queue_chunk(const struct transfer *transfer, const struct shape *source,
                            size_t offset)
{
    size_t slot_bytes = lane->ring_bytes / RING_SLOTS;
    unsigned chunk = next_chunk++;
    unsigned needs_emptied = chunk + 1 - RING_SLOTS;
    CUresult result = CUDA_SUCCESS;

    if ((int)(flow->emptied - needs_emptied) < 0)
        result = driver.cuStreamWaitValue32_v2(lane->stream.handle,
                                               flow_on_device + offsetof(struct flow, emptied),
                                               needs_emptied, CU_STREAM_WAIT_VALUE_GEQ);
    if (result == CUDA_SUCCESS)
        result = lane_queue_dma(transfer, ROLE_CHUNK, &lane->stream, source, offset,
                                MIN(slot_bytes, transfer->bytes - offset),
                                lane->ring + chunk % RING_SLOTS * slot_bytes);
    if (result != CUDA_SUCCESS)
        return result;
    return driver.cuStreamWriteValue32_v2(lane->stream.handle,
                                          flow_on_device + offsetof(struct flow, arrived),
                                          chunk + 1, CU_STREAM_WRITE_VALUE_DEFAULT);
}

bool intake_queue(const struct transfer *transfer, CUdeviceptr source, CUevent ready,
                  struct fill *fill)
{
    struct shape shape = shape_linear(source, transfer->bytes);
    CUresult result = driver.cuStreamWaitEvent(lane->stream.handle, ready, 0);

    *fill = (struct fill){NULL, transfer->bytes, lane->ring, lane->ring_bytes, flow, next_chunk};
    for (size_t offset = 0; offset < transfer->bytes && result == CUDA_SUCCESS;
         offset += lane->ring_bytes / RING_SLOTS)
        result = queue_chunk(transfer, &shape, offset);
    if (result == CUDA_SUCCESS)
        return true;
    /* Nobody will empty what was queued, so once the earlier fills are over it may run freely. */
    is_broken = true;
    filler_wait(filler_submitted());
    flow->emptied = next_chunk;
    lane_quiesce(lane);
    return false;
}

void intake_finish(void)
{
    filler_wait(filler_submitted());
    pthread_mutex_lock(&watching);
    pthread_mutex_unlock(&watching);
}

void intake_forget(void)
{
    if (flow)
        pages_unmap((char *)flow, page_bytes());
    flow = NULL;
    lane = NULL;
    next_chunk = 0;
    is_broken = false;
}
