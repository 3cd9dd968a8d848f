/* Allocating, registering and freeing memory. Every free but the stream-ordered one waits. */
#include "tests/sim/entry.h"

#include <unistd.h>

static CUresult obtain(enum memory memory, size_t bytes, CUdeviceptr *out)
{
    struct region *region;
    CUresult result = capture_check_unsafe_call();
    if (result || (result = region_allocate(memory, bytes, &region)))
        return result;
    *out = region->address;
    return CUDA_SUCCESS;
}

static CUresult obtain_pinned(size_t bytes, void **out)
{
    CUdeviceptr address;
    CUresult result = obtain(MEMORY_PINNED, bytes, &address);
    if (!result)
        *out = (void *)address;
    return result;
}

static CUresult release(CUdeviceptr address, bool pinned, bool registered)
{
    struct region *region = region_at(address);
    if (!region || region->address != address || region->origin == ORIGIN_MAPPED ||
        pinned != (region->memory == MEMORY_PINNED) ||
        registered != (region->origin == ORIGIN_REGISTERED))
        return registered ? CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED : CUDA_ERROR_INVALID_VALUE;
    CUresult result = capture_check_unsafe_call();
    if (result)
        return result;
    CUcontext context = region->context;
    queue_wait_context(context);
    if (context->error)
        return context->error;
    if ((region = region_at(address)))
        region_remove(region);
    return CUDA_SUCCESS;
}

ENTRY(cuMemAlloc, _v2, 3020, NEEDS_CONTEXT, (CUdeviceptr * out, size_t bytes), (out, bytes))
{
    return obtain(MEMORY_DEVICE, bytes, out);
}

ENTRY(cuMemAllocPitch, _v2, 3020, NEEDS_CONTEXT,
      (CUdeviceptr * out, size_t *pitch_bytes, size_t width_bytes, size_t height, unsigned element),
      (out, pitch_bytes, width_bytes, height, element))
{
    if (element != 4 && element != 8 && element != 16)
        return CUDA_ERROR_INVALID_VALUE;
    *pitch_bytes = (width_bytes + 511) / 512 * 512;
    return obtain(MEMORY_DEVICE, *pitch_bytes * height, out);
}

ENTRY(cuMemAllocManaged, , 6000, NEEDS_CONTEXT, (CUdeviceptr * out, size_t bytes, unsigned flags),
      (out, bytes, flags))
{
    return flags ? obtain(MEMORY_MANAGED, bytes, out) : CUDA_ERROR_INVALID_VALUE;
}

ENTRY(cuMemFree, _v2, 3020, NEEDS_CONTEXT, (CUdeviceptr address), (address))
{
    return address ? release(address, false, false) : CUDA_SUCCESS;
}

ENTRY(cuMemAllocHost, _v2, 3020, NEEDS_CONTEXT, (void **out, size_t bytes), (out, bytes))
{
    return obtain_pinned(bytes, out);
}

ENTRY(cuMemHostAlloc, , 2020, NEEDS_CONTEXT, (void **out, size_t bytes, unsigned flags),
      (out, bytes, flags))
{
    return flags < 8 ? obtain_pinned(bytes, out) : CUDA_ERROR_INVALID_VALUE;
}

ENTRY(cuMemFreeHost, , 2000, NEEDS_CONTEXT, (void *start), (start))
{
    return release((uintptr_t)start, true, false);
}

ENTRY(cuMemHostRegister, _v2, 6050, NEEDS_CONTEXT, (void *start, size_t bytes, unsigned flags),
      (start, bytes, flags))
{
    if (!start || !bytes || flags > 15)
        return CUDA_ERROR_INVALID_VALUE;
    if (region_overlapping((uintptr_t)start, bytes))
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    CUresult result = capture_check_unsafe_call();
    if (result)
        return result;
    entry_touch_begin();
    if (settings.register_us)
        usleep((useconds_t)settings.register_us);
    struct pin *pin = settings.pins_pages ? NULL : pin_create((uintptr_t)start, bytes);
    bool is_pinned = !settings.pins_pages || page_pin_create(start, bytes);
    entry_touch_end();
    if (!is_pinned)
        return CUDA_ERROR_INVALID_VALUE;
    region_add((struct region){
        .address = (uintptr_t)start,
        .bytes = bytes,
        .backing = start,
        .pin = pin,
        .memory = MEMORY_PINNED,
        .origin = ORIGIN_REGISTERED,
        .context = context_owner(call.context),
        .device = call.context->device,
        .access = CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
    });
    return CUDA_SUCCESS;
}

ENTRY(cuMemHostUnregister, , 4000, NEEDS_CONTEXT, (void *start), (start))
{
    return release((uintptr_t)start, true, true);
}

ENTRY(cuMemHostGetDevicePointer, _v2, 3020, NEEDS_CONTEXT,
      (CUdeviceptr * out, void *start, unsigned flags), (out, start, flags))
{
    const struct region *region = region_at((uintptr_t)start);
    if (flags || !region || region->memory != MEMORY_PINNED)
        return CUDA_ERROR_INVALID_VALUE;
    *out = (uintptr_t)start;
    return CUDA_SUCCESS;
}

STREAM_ENTRY(cuMemAllocAsync, , _ptsz, 11020, (CUdeviceptr * out, size_t bytes, CUstream handle),
             (out, bytes, handle))
{
    CUstream stream;
    CUresult result = stream_use(handle, &stream);
    if (result)
        return result;
    if (stream->capture)
        return CUDA_ERROR_NOT_SUPPORTED;
    call.context = stream->context;
    struct region *region = region_reusable(stream->id, bytes);
    if (!region && (result = region_allocate(MEMORY_DEVICE, bytes, &region)))
        return result;
    region->origin = ORIGIN_POOL;
    region->freed_in_stream = 0;
    *out = region->address;
    return CUDA_SUCCESS;
}

STREAM_ENTRY(cuMemFreeAsync, , _ptsz, 11020, (CUdeviceptr address, CUstream handle),
             (address, handle))
{
    CUstream stream;
    CUresult result = stream_use(handle, &stream);
    if (result)
        return result;
    struct region *region = region_at(address);
    if (!region || region->address != address || region->memory != MEMORY_DEVICE || stream->capture)
        return CUDA_ERROR_INVALID_VALUE;
    region->freed_in_stream = stream->id;
    region->freed_by_op = queue_add(stream, &(struct op){.name = "free"})->id;
    return CUDA_SUCCESS;
}
