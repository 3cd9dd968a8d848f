/*
 * Modules, kernels and memsets. Any module image loads. The kernels of kernels.h do their work;
 * a kernel of any other name takes no arguments and does nothing.
 */
#include "tests/sim/entry.h"

#include <string.h>
#include <utlist.h>

#include "tests/support/pattern.h"

enum {
    LOCAL_MEMORY_BYTES = 16 << 20
};

struct CUmod_st {
    CUdeviceptr table;
    CUfunction functions;
};

struct CUfunc_st {
    int which;
    char *name;
    CUfunction next;
};

static CUfunction unloaded; /* these handles are used again */

static uint8_t *reach(CUdeviceptr address, size_t bytes)
{
    if (!region_at(address) && device_attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS))
        return (uint8_t *)address;
    return region_bytes(address, bytes);
}

static void raise_flag(CUdeviceptr address)
{
    uint32_t *flag = address ? (uint32_t *)reach(address, sizeof *flag) : NULL;
    if (flag)
        __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
}

static bool still_waits(struct op *op)
{
    struct kernel_args *args = &op->kernel.args;
    uint64_t elapsed_ns = now_ns() - op->activity.start_ns;
    raise_flag(args->started);
    args->started = 0;
    uint32_t *gate = args->gate ? (uint32_t *)reach(args->gate, sizeof *gate) : NULL;
    if (gate && !__atomic_load_n(gate, __ATOMIC_ACQUIRE)) {
        if (elapsed_ns <= KERNEL_GATE_LIMIT_NS)
            return true;
        raise_flag(args->timed_out);
    }
    args->gate = 0;
    return elapsed_ns < args->delay_ns;
}

static bool run_kernel(struct op *op)
{
    const struct kernel_args *args = &op->kernel.args;
    int which = op->kernel.which;
    if (still_waits(op))
        return false;
    if (which == KERNEL_IDLE || (which != KERNEL_FAULT && !args->bytes))
        return true;
    CUdeviceptr target = args->dst;
    if (which == KERNEL_FILL_INDIRECT && reach(args->src, sizeof target))
        memcpy(&target, reach(args->src, sizeof target), sizeof target);
    if (which == KERNEL_FILL_INDIRECT || which == KERNEL_FILL_WIDE)
        which = KERNEL_FILL;
    uint8_t *dst = reach(target, args->bytes);
    const uint8_t *src = which == KERNEL_FILL ? dst : reach(args->src, args->bytes);
    if (which == KERNEL_FAULT || !dst || !src)
        op_fault(op);
    else if (which == KERNEL_FILL)
        pattern_fill(dst, args->bytes, args->salt);
    else if (which == KERNEL_COPY)
        memmove(dst, src, args->bytes);
    else
        pattern_mix(dst, src, args->bytes);
    return true;
}

static CUresult grow_local_memory(CUstream handle)
{
    CUstream stream;
    CUresult result = stream_find(handle, &stream);
    if (result || stream->context->has_grown_local_memory)
        return result;
    stream->context->has_grown_local_memory = context_grow(stream->context, LOCAL_MEMORY_BYTES);
    return stream->context->has_grown_local_memory ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult launch(CUfunction function, uint32_t blocks, uint32_t block_threads,
                       CUstream handle, void **parameters)
{
    if (!function)
        return CUDA_ERROR_INVALID_HANDLE;
    if (!blocks || !block_threads || block_threads > 1024)
        return CUDA_ERROR_INVALID_VALUE;
    CUresult result = strcmp(function->name, KERNEL_LARGE_FRAME_NAME) == 0
                          ? grow_local_memory(handle)
                          : CUDA_SUCCESS;
    if (result)
        return result;
    struct op op = {
        .name = function->name,
        .needs_sms = true,
        .fills_gpu = (uint64_t)blocks * block_threads >= SM_COUNT * THREADS_PER_SM,
        .run = run_kernel,
        .activity = {.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                     .name = function->name,
                     .blocks = blocks,
                     .block_threads = block_threads},
    };
    if (function->which < KERNEL_COUNT && parameters) {
        op.kernel.which = function->which;
        op.kernel.args = *(const struct kernel_args *)parameters[0];
    }
    return queue_submit(handle, &op);
}

ENTRY(cuModuleLoadData, , 2000, NEEDS_CONTEXT, (CUmodule * out, const void *image), (out, image))
{
    struct region *table;
    if (!image)
        return CUDA_ERROR_INVALID_VALUE;
    CUresult result = region_allocate(MEMORY_DEVICE, KERNEL_TABLE_BYTES, &table);
    if (result)
        return result;
    *out = allocate(sizeof **out);
    **out = (struct CUmod_st){.table = table->address};
    return CUDA_SUCCESS;
}

ENTRY(cuModuleUnload, , 2000, NEEDS_CONTEXT, (CUmodule module), (module))
{
    queue_wait_context(call.context);
    region_remove(region_at(module->table));
    LL_CONCAT(module->functions, unloaded);
    unloaded = module->functions;
    deallocate(module);
    return CUDA_SUCCESS;
}

ENTRY(cuModuleGetFunction, , 2000, NEEDS_CONTEXT,
      (CUfunction * out, CUmodule module, const char *name), (out, module, name))
{
    static const char *const names[] = KERNEL_NAMES;
    if (!module)
        return CUDA_ERROR_INVALID_HANDLE;
    CUfunction function = unloaded ? unloaded : allocate(sizeof *function);
    unloaded = unloaded ? unloaded->next : NULL;
    LL_PREPEND(module->functions, function);
    function->name = memcpy(allocate(strlen(name) + 1), name, strlen(name) + 1);
    function->which = 0;
    while (function->which < KERNEL_COUNT && strcmp(names[function->which], name) != 0)
        function->which++;
    *out = function;
    return CUDA_SUCCESS;
}

ENTRY(cuFuncGetParamInfo, , 12040, NEEDS_INIT,
      (CUfunction function, size_t index, size_t *offset, size_t *bytes),
      (function, index, offset, bytes))
{
    if (!function)
        return CUDA_ERROR_INVALID_HANDLE;
    if (index > 0 || function->which == KERNEL_COUNT)
        return CUDA_ERROR_INVALID_VALUE;
    *offset = 0;
    *bytes =
        function->which == KERNEL_FILL_WIDE ? sizeof(struct wide_args) : sizeof(struct kernel_args);
    return CUDA_SUCCESS;
}

/* There are no libraries, so no handle is one of their kernels. */
ENTRY(cuKernelGetParamInfo, , 12040, NEEDS_INIT,
      (CUkernel kernel, size_t index, size_t *offset, size_t *bytes),
      (kernel, index, offset, bytes))
{
    (void)kernel, (void)index, (void)offset, (void)bytes;
    return CUDA_ERROR_INVALID_HANDLE;
}

ENTRY(cuModuleGetGlobal, _v2, 3020, NEEDS_CONTEXT,
      (CUdeviceptr * address, size_t *bytes, CUmodule module, const char *name),
      (address, bytes, module, name))
{
    if (strcmp(name, KERNEL_TABLE_NAME) != 0)
        return CUDA_ERROR_NOT_FOUND;
    *address = module->table;
    *bytes = KERNEL_TABLE_BYTES;
    return CUDA_SUCCESS;
}

STREAM_ENTRY(cuLaunchKernel, , _ptsz, 4000,
             (CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x,
              unsigned y, unsigned z, unsigned shared_bytes, CUstream handle, void **parameters,
              void **extra),
             (function, grid_x, grid_y, grid_z, x, y, z, shared_bytes, handle, parameters, extra))
{
    if ((extra && (parameters || extra[0] != CU_LAUNCH_PARAM_BUFFER_POINTER)) ||
        shared_bytes > 48 << 10)
        return CUDA_ERROR_INVALID_VALUE;
    if (extra)
        parameters = &extra[1];
    return launch(function, grid_x * grid_y * grid_z, x * y * z, handle, parameters);
}

STREAM_ENTRY(cuLaunchCooperativeKernel, , _ptsz, 9000,
             (CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x,
              unsigned y, unsigned z, unsigned shared_bytes, CUstream handle, void **parameters),
             (function, grid_x, grid_y, grid_z, x, y, z, shared_bytes, handle, parameters))
{
    return do_cuLaunchKernel(function, grid_x, grid_y, grid_z, x, y, z, shared_bytes, handle,
                             parameters, NULL);
}

STREAM_ENTRY(cuLaunchKernelEx, , _ptsz, 11060,
             (const CUlaunchConfig *shape, CUfunction function, void **parameters, void **extra),
             (shape, function, parameters, extra))
{
    if (!shape)
        return CUDA_ERROR_INVALID_VALUE;
    return do_cuLaunchKernel(function, shape->gridDimX, shape->gridDimY, shape->gridDimZ,
                             shape->blockDimX, shape->blockDimY, shape->blockDimZ,
                             shape->sharedMemBytes, shape->hStream, parameters, extra);
}

static bool run_memset(struct op *op)
{
    size_t value_bytes = op->word.value_bytes, bytes = op->activity.bytes;
    uint8_t *dst = region_bytes(op->word.address, bytes);
    if (!dst)
        op_fault(op);
    else if (value_bytes == 1)
        memset(dst, (int)op->word.value, bytes);
    else
        for (size_t offset = 0; offset < bytes; offset += value_bytes)
            memcpy(dst + offset, &op->word.value, value_bytes);
    return true;
}

static CUresult set(CUdeviceptr address, unsigned value, size_t value_bytes, size_t count,
                    CUstream handle)
{
    if (!count)
        return CUDA_SUCCESS;
    if (address % value_bytes || !region_bytes(address, count * value_bytes))
        return CUDA_ERROR_INVALID_VALUE;
    struct op op = {
        .name = "memset",
        .needs_sms = true,
        .run = run_memset,
        .activity = {.kind = CUPTI_ACTIVITY_KIND_MEMSET, .bytes = count * value_bytes},
        .word = {.address = address, .value = value, .value_bytes = value_bytes},
    };
    return queue_submit(handle, &op);
}

STREAM_ENTRY(cuMemsetD8, _v2, _ptds, 3020, (CUdeviceptr dst, unsigned char value, size_t count),
             (dst, value, count))
{
    return set(dst, value, sizeof value, count, NULL);
}

STREAM_ENTRY(cuMemsetD8Async, , _ptsz, 3020,
             (CUdeviceptr dst, unsigned char value, size_t count, CUstream handle),
             (dst, value, count, handle))
{
    return set(dst, value, sizeof value, count, handle);
}

STREAM_ENTRY(cuMemsetD32, _v2, _ptds, 3020, (CUdeviceptr dst, unsigned value, size_t count),
             (dst, value, count))
{
    return set(dst, value, sizeof value, count, NULL);
}

STREAM_ENTRY(cuMemsetD32Async, , _ptsz, 3020,
             (CUdeviceptr dst, unsigned value, size_t count, CUstream handle),
             (dst, value, count, handle))
{
    return set(dst, value, sizeof value, count, handle);
}
