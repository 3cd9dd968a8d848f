#include "shim/copy/inplace/trial.h"

#include <string.h>

#include "shim/base/log.h"
#include "shim/base/pages.h"
#include "shim/copy/inplace/buffers.h"
#include "shim/cuda/driver.h"
#include "shim/trace/trace.h"

#define BYTES IN_PLACE_MIN_BYTES

/* Sends the first half of the buffer to the second, by way of the device. */
static bool go_there_and_back(const struct pin *pin, CUdeviceptr device,
                              const struct stream *stream)
{
    char *alias = (char *)pin->alias;

    bool is_queued =
        driver.cuMemcpyHtoDAsync_v2(device, alias, BYTES, stream->handle) == CUDA_SUCCESS &&
        driver.cuMemcpyDtoHAsync_v2(alias + BYTES, device, BYTES, stream->handle) == CUDA_SUCCESS;

    return driver_wait_for_stream(stream->handle) && is_queued;
}

static enum reason try_on(char *memory, CUdeviceptr device, struct context *context,
                          const struct ring *ring)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;
    struct range range = {(uintptr_t)memory, (uintptr_t)memory + 2 * BYTES};
    enum reason failure = reason_none;
    struct buffer *buffer = buffers_watch(range, context->handle, NULL, &failure);

    if (!buffer)
        return failure;
    failure = buffers_pin(buffer, range);
    /* Only now, so that a driver which has kept a copy of the pages fails too. */
    for (size_t i = 0; i < BYTES; i++)
        memory[i] = (char)(i % 251 + 1);
    if (!failure && !go_there_and_back(&buffer->pin, device, &ring->stream))
        failure = REASON_PIN_FAILED;
    if (!failure && memcmp(memory, memory + BYTES, BYTES) != 0) {
        log_once(&said, "this driver does not reach pinned pages through a second address, so no "
                        "buffer is pinned in place; SLIPSTREAM_IN_PLACE=off silences this");
        context->aliases_fail = true;
        failure = REASON_PIN_FAILED;
    }
    buffers_lose(buffer, reason_none);
    buffers_release(buffer);
    return failure;
}

enum reason trial_judge(struct context *context, const struct ring *ring, uint64_t call_id)
{
    if (context->aliases_work || context->aliases_fail)
        return context->aliases_fail ? REASON_PIN_FAILED : reason_none;
    struct landing scratch = {.in_use = PTHREAD_MUTEX_INITIALIZER,
                              .device = context->landing.device};
    char *memory = pages_map(2 * BYTES, context->numa_node);
    enum reason failure = REASON_PIN_FAILED;

    trace_attribute(call_id, ROLE_VERIFY, ring->stream.id);
    if (memory && landing_map_once(&scratch, BYTES))
        failure = try_on(memory, scratch.start, context, ring);
    trace_attribute(0, role_none, 0);
    landing_free(&scratch);
    if (memory)
        pages_unmap(memory, 2 * BYTES);
    if (!failure)
        context->aliases_work = true;
    return failure;
}
