#include "tests/differential/lane.h"

#include <string.h>

#include "tests/support/pattern.h"

static CUdeviceptr address_of(const struct lane *lane, const struct range *range)
{
    return lane->buffers[range->buffer].address + range->offset;
}

/* A default stream has two names: its own, and 0 in the entry points of its kind. */
static const struct driver *pick_driver(const struct lane *lane, const struct action *action,
                                        CUstream *stream)
{
    bool as_zero = action->stream <= PER_THREAD && (!action->async || action->flavour & 16);
    *stream = as_zero ? NULL : lane->streams[action->stream];
    bool per_thread = as_zero ? action->stream == PER_THREAD : action->flavour & 32;
    return per_thread ? &cu_per_thread : &cu;
}

static CUresult copy_linear(const struct lane *lane, const struct action *action)
{
    CUstream stream;
    const struct driver *api = pick_driver(lane, action, &stream);
    CUdeviceptr dst = address_of(lane, &action->dst), src = address_of(lane, &action->src);
    size_t bytes = action->width_bytes;
    bool async = action->async;
    if (action->flavour % 3 == 0)
        return async ? api->MemcpyAsync(dst, src, bytes, stream) : api->Memcpy(dst, src, bytes);
    if (is_pageable(action->src.buffer) || is_pinned(action->src.buffer))
        return async ? api->MemcpyHtoDAsync(dst, (void *)src, bytes, stream)
                     : api->MemcpyHtoD(dst, (void *)src, bytes);
    if (is_pageable(action->dst.buffer) || is_pinned(action->dst.buffer))
        return async ? api->MemcpyDtoHAsync((void *)dst, src, bytes, stream)
                     : api->MemcpyDtoH((void *)dst, src, bytes);
    return async ? api->MemcpyDtoDAsync(dst, src, bytes, stream) : api->MemcpyDtoD(dst, src, bytes);
}

static CUmemorytype memory_type(const struct action *action, const struct range *range)
{
    if (action->flavour % 3 == 0)
        return CU_MEMORYTYPE_UNIFIED;
    return is_device(range->buffer) ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
}

static CUresult copy_pitched(const struct lane *lane, const struct action *action)
{
    CUstream stream;
    const struct driver *api = pick_driver(lane, action, &stream);
    CUdeviceptr dst = address_of(lane, &action->dst), src = address_of(lane, &action->src);
    CUDA_MEMCPY3D copy = {
        .srcMemoryType = memory_type(action, &action->src),
        .srcHost = (void *)src,
        .srcDevice = src,
        .srcPitch = action->src.pitch_bytes,
        .srcHeight = action->src.slice_rows,
        .dstMemoryType = memory_type(action, &action->dst),
        .dstHost = (void *)dst,
        .dstDevice = dst,
        .dstPitch = action->dst.pitch_bytes,
        .dstHeight = action->dst.slice_rows,
        .WidthInBytes = action->width_bytes,
        .Height = action->height,
        .Depth = action->depth,
    };
    if (action->depth > 1)
        return action->async ? api->Memcpy3DAsync(&copy, stream) : api->Memcpy3D(&copy);
    CUDA_MEMCPY2D flat = flatten_copy(&copy);
    if (action->async)
        return api->Memcpy2DAsync(&flat, stream);
    return action->flavour & 64 ? api->Memcpy2D(&flat) : api->Memcpy2DUnaligned(&flat);
}

/* The range goes as two entries, where it has two bytes. */
static CUresult copy_batch(const struct lane *lane, const struct action *action)
{
#if CUDA_VERSION >= 13000
    static const CUmemcpySrcAccessOrder orders[] = {CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL,
                                                    CU_MEMCPY_SRC_ACCESS_ORDER_ANY,
                                                    CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    CUstream stream = lane->streams[action->stream];
    size_t head = (action->width_bytes + 1) / 2, sizes[] = {head, action->width_bytes - head};
    CUdeviceptr dst = address_of(lane, &action->dst), src = address_of(lane, &action->src);
    /* Only stream order promises to see what earlier work wrote to a device source. */
    CUmemcpyAttributes attributes = {
        .srcAccessOrder = orders[is_device(action->src.buffer) ? 2 : action->flavour % 3]};
    CUresult result =
        cu.MemcpyBatchAsync((CUdeviceptr[]){dst, dst + head}, (CUdeviceptr[]){src, src + head},
                            sizes, sizes[1] ? 2 : 1, &attributes, (size_t[]){0}, 1, stream);
    /* Driver 580 may read a pageable source after the call, though this order forbids that. */
    if (!result && attributes.srcAccessOrder == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL &&
        !is_simulated())
        result = cu.StreamSynchronize(stream);
    return result;
#else
    return copy_linear(lane, action);
#endif
}

static void mix_on_host(void *data)
{
    const struct action *action = data;
    pattern_mix(action->host_dst, action->host_src, action->width_bytes);
}

static void mix_in_callback(CUstream stream, CUresult status, void *data)
{
    (void)stream;
    OK(status);
    mix_on_host(data);
}

static CUresult queue_host_function(const struct lane *lane, struct action *action)
{
    CUstream stream;
    const struct driver *api = pick_driver(lane, action, &stream);
    action->host_dst = (uint8_t *)address_of(lane, &action->dst);
    action->host_src = (uint8_t *)address_of(lane, &action->src);
    if (action->in_graph || action->flavour % 3)
        return api->LaunchHostFunc(stream, mix_on_host, action);
    return api->StreamAddCallback(stream, mix_in_callback, action, 0);
}

static CUresult launch(const struct lane *lane, const struct action *action)
{
    CUstream stream;
    const struct driver *api = pick_driver(lane, action, &stream);
    struct kernel_args args = {.dst = address_of(lane, &action->dst),
                               .src = address_of(lane, &action->src),
                               .bytes = action->width_bytes,
                               .salt = action->salt,
                               .delay_ns = action->delay_ns};
    CUfunction kernel = lane->gpu->kernels[action->kernel];
    if (action->flavour % 4)
        return api->LaunchKernel(kernel, 64, 1, 1, 512, 1, 1, 0, stream, (void *[]){&args}, NULL);
    CUlaunchConfig shape = {64, 1, 1, 512, 1, 1, .hStream = stream};
    return api->LaunchKernelEx(&shape, kernel, (void *[]){&args}, NULL);
}

static void log_action(struct lane *lane, const struct action *action)
{
    static const char *const verbs[] = {"copy",   "pitched copy",  "batch",      "kernel",
                                        "memset", "host function", "host write", "host read"};
    fprintf(lane->log, "%s %s in stream %d, flavour %u: %zu x %zu x %zu",
            action->async ? "async" : "sync", verbs[action->verb], action->stream, action->flavour,
            action->width_bytes, action->height, action->depth);
    if (action->reads)
        fprintf(lane->log, " from %d+%zu", action->src.buffer, action->src.offset);
    if (action->writes)
        fprintf(lane->log, " to %d+%zu", action->dst.buffer, action->dst.offset);
    fputs(action->is_awaited ? ", and waits\n" : "\n", lane->log);
}

void issue(struct lane *lane, struct action *action)
{
    CUdeviceptr dst = address_of(lane, &action->dst);
    CUresult result = CUDA_SUCCESS;
    log_action(lane, action);
    switch (action->verb) {
    case COPY:
        result = copy_linear(lane, action);
        break;
    case PITCHED_COPY:
        result = copy_pitched(lane, action);
        break;
    case BATCH_COPY:
        result = copy_batch(lane, action);
        break;
    case KERNEL:
        result = launch(lane, action);
        break;
    case MEMSET:
        result = cu.MemsetD8Async(dst, (uint8_t)action->salt, action->width_bytes,
                                  lane->streams[action->stream]);
        break;
    case HOST_FUNCTION:
        result = queue_host_function(lane, action);
        break;
    case HOST_WRITE:
        pattern_fill((void *)dst, action->width_bytes, action->salt);
        break;
    case HOST_READ:
        compare_with_model(lane, action->src.buffer, action->src.offset, action->width_bytes);
        break;
    }
    if (!result && action->is_awaited)
        result = cu.StreamSynchronize(lane->streams[action->stream]);
    if (result) {
        fprintf(lane->log, "WRONG: that call gave %d\n", result);
        lane->wrong = true;
    }
}

/* None of these may write a byte. Those of no bytes are valid, and here for the same reason. */
void issue_invalid_copy(struct lane *lane)
{
    const struct buffer *device = &lane->buffers[DEVICE_A];
    CUdeviceptr end = device->address + device->bytes;
    size_t bytes = 1 + draw_size(lane, device->bytes - 1);
    CUstream stream = lane->streams[draw_below(lane, STREAM_COUNT)];
    uint64_t way = draw_below(lane, 12);
    CUdeviceptr address = way / 4 == 1 ? 0 : end - draw_size(lane, bytes - 1);
    bytes = way / 4 == 2 ? 0 : bytes;

    CUresult result;
    lane->scratch[0] = 0x5a;
    if (way % 4 == 0)
        result = cu.MemcpyHtoD(address, lane->scratch, bytes);
    else if (way % 4 == 1)
        result = cu.MemcpyHtoDAsync(address, lane->scratch, bytes, stream);
    else if (way % 4 == 2)
        result = cu_per_thread.MemcpyDtoH(lane->scratch, address, bytes);
    else
        result = cu.MemcpyDtoHAsync(lane->scratch, address, bytes, stream);
    fprintf(lane->log, "invalid copy of %zu in way %lu gave %d\n", bytes, way, result);
    lane->results = pattern_word(lane->results, result);
    lane->wrong |= lane->scratch[0] != 0x5a;
}

void apply_to_model(struct lane *lane, const struct action *action)
{
    uint8_t *dst = lane->buffers[action->dst.buffer].model + action->dst.offset;
    const uint8_t *src = lane->buffers[action->src.buffer].model + action->src.offset;
    bool is_kernel = action->verb == KERNEL;
    if (action->verb == HOST_READ)
        return;
    if (action->verb == MEMSET) {
        memset(dst, (uint8_t)action->salt, action->width_bytes);
    } else if (action->verb == HOST_WRITE || (is_kernel && action->kernel == KERNEL_FILL)) {
        pattern_fill(dst, action->width_bytes, action->salt);
    } else if (action->verb == HOST_FUNCTION || (is_kernel && action->kernel == KERNEL_MIX)) {
        pattern_mix(dst, src, action->width_bytes);
    } else {
        for (size_t z = 0; z < action->depth; z++)
            for (size_t y = 0; y < action->height; y++)
                memcpy(dst + (z * action->dst.slice_rows + y) * action->dst.pitch_bytes,
                       src + (z * action->src.slice_rows + y) * action->src.pitch_bytes,
                       action->width_bytes);
    }
}

void compare_with_model(struct lane *lane, enum buffer_id buffer, size_t offset, size_t bytes)
{
    const uint8_t *model = lane->buffers[buffer].model + offset;
    CUdeviceptr address = lane->buffers[buffer].address + offset;
    if (is_device(buffer))
        OK(cu_per_thread.MemcpyDtoH(lane->scratch, address, bytes));
    const uint8_t *found = is_device(buffer) ? lane->scratch : (const uint8_t *)address;
    if (memcmp(found, model, bytes) == 0)
        return;
    size_t first = 0, last = bytes - 1;
    while (first < last && found[first] == model[first])
        first++;
    while (last > first && found[last] == model[last])
        last--;
    fprintf(lane->log, "WRONG: buffer %d differs from %zu to %zu\n", buffer, offset + first,
            offset + last);
    lane->wrong = true;
}
