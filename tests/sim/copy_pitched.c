/* The entry points of 2D and 3D copies, and arrays, which hold one byte per element. */
#include "tests/sim/entry.h"

#include <stdlib.h>

struct CUarray_st {
    CUdeviceptr address;
    size_t width_bytes, height;
};

/* One side of a CUDA_MEMCPY3D. */
struct side {
    CUmemorytype type;
    const void *host;
    CUdeviceptr device;
    CUarray array;
    size_t x_bytes, y, z, pitch_bytes, height;
};

static CUresult find_end(struct side side, const struct copy *copy, struct copy_end *end)
{
    if (side.type == CU_MEMORYTYPE_ARRAY && side.array) {
        side.device = side.array->address;
        side.pitch_bytes = side.array->width_bytes;
        side.height = side.array->height;
    } else if (side.type == CU_MEMORYTYPE_HOST) {
        side.device = (uintptr_t)side.host;
    } else if (side.type != CU_MEMORYTYPE_DEVICE && side.type != CU_MEMORYTYPE_UNIFIED) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    bool many_rows = copy->height > 1 || copy->depth > 1;
    if (!side.device || (many_rows && side.pitch_bytes < side.x_bytes + copy->width_bytes) ||
        (copy->depth > 1 && side.height < side.y + copy->height))
        return CUDA_ERROR_INVALID_VALUE;
    *end = (struct copy_end){
        .address = side.device + (side.z * side.height + side.y) * side.pitch_bytes + side.x_bytes,
        .pitch_bytes = side.pitch_bytes,
        .slice_bytes = side.pitch_bytes * side.height,
        .memory = side.type == CU_MEMORYTYPE_DEVICE ? MEMORY_DEVICE : MEMORY_PAGEABLE,
    };
    return CUDA_SUCCESS;
}

static CUresult pitched(struct side dst, struct side src, struct copy copy, CUstream handle,
                        enum copy_order order)
{
    CUresult result = find_end(dst, &copy, &copy.dst);
    if (result || (result = find_end(src, &copy, &copy.src)))
        return result;
    return copy_submit(copy, handle, order);
}

static CUresult copy_3d(const CUDA_MEMCPY3D *p, CUstream handle, enum copy_order order)
{
    if (!p)
        return CUDA_ERROR_INVALID_VALUE;
    struct side dst = {p->dstMemoryType, p->dstHost, p->dstDevice, p->dstArray, p->dstXInBytes,
                       p->dstY,          p->dstZ,    p->dstPitch,  p->dstHeight};
    struct side src = {p->srcMemoryType, p->srcHost, p->srcDevice, p->srcArray, p->srcXInBytes,
                       p->srcY,          p->srcZ,    p->srcPitch,  p->srcHeight};
    struct copy copy = {.width_bytes = p->WidthInBytes, .height = p->Height, .depth = p->Depth};
    return pitched(dst, src, copy, handle, order);
}

static CUresult copy_2d(const CUDA_MEMCPY2D *p, CUstream handle, enum copy_order order)
{
    if (!p)
        return CUDA_ERROR_INVALID_VALUE;
    struct side dst = {
        p->dstMemoryType, p->dstHost, p->dstDevice, p->dstArray, p->dstXInBytes, p->dstY, 0,
        p->dstPitch,      0};
    struct side src = {
        p->srcMemoryType, p->srcHost, p->srcDevice, p->srcArray, p->srcXInBytes, p->srcY, 0,
        p->srcPitch,      0};
    struct copy copy = {.width_bytes = p->WidthInBytes, .height = p->Height, .depth = 1};
    return pitched(dst, src, copy, handle, order);
}

STREAM_ENTRY(cuMemcpy2D, _v2, _ptds, 3020, (const CUDA_MEMCPY2D *copy), (copy))
{
    return copy_2d(copy, NULL, COPY_SYNC);
}

STREAM_ENTRY(cuMemcpy2DUnaligned, _v2, _ptds, 3020, (const CUDA_MEMCPY2D *copy), (copy))
{
    return copy_2d(copy, NULL, COPY_SYNC);
}

STREAM_ENTRY(cuMemcpy2DAsync, _v2, _ptsz, 3020, (const CUDA_MEMCPY2D *copy, CUstream handle),
             (copy, handle))
{
    return copy_2d(copy, handle, COPY_ASYNC);
}

STREAM_ENTRY(cuMemcpy3D, _v2, _ptds, 3020, (const CUDA_MEMCPY3D *copy), (copy))
{
    return copy_3d(copy, NULL, COPY_SYNC);
}

STREAM_ENTRY(cuMemcpy3DAsync, _v2, _ptsz, 3020, (const CUDA_MEMCPY3D *copy, CUstream handle),
             (copy, handle))
{
    return copy_3d(copy, handle, COPY_ASYNC);
}

ENTRY(cuArrayCreate, _v2, 3020, NEEDS_CONTEXT, (CUarray * out, const CUDA_ARRAY_DESCRIPTOR *shape),
      (out, shape))
{
    if (shape->Format != CU_AD_FORMAT_UNSIGNED_INT8 || shape->NumChannels != 1)
        return CUDA_ERROR_NOT_SUPPORTED;
    size_t height = shape->Height ? shape->Height : 1;
    struct region *region;
    CUresult result = region_allocate(MEMORY_ARRAY, shape->Width * height, &region);
    if (result)
        return result;
    *out = allocate(sizeof **out);
    **out = (struct CUarray_st){region->address, shape->Width, height};
    return CUDA_SUCCESS;
}

ENTRY(cuArrayDestroy, , 2000, NEEDS_CONTEXT, (CUarray array), (array))
{
    queue_wait_context(call.context);
    region_remove(region_at(array->address));
    deallocate(array);
    return CUDA_SUCCESS;
}

STREAM_ENTRY(cuMemcpyHtoA, _v2, _ptds, 3020,
             (CUarray dst, size_t offset, const void *src, size_t bytes), (dst, offset, src, bytes))
{
    struct copy copy = {
        {.address = dst->address + offset}, {.address = (uintptr_t)src}, bytes, 1, 1};
    return copy_submit(copy, NULL, COPY_SYNC);
}

STREAM_ENTRY(cuMemcpyAtoH, _v2, _ptds, 3020, (void *dst, CUarray src, size_t offset, size_t bytes),
             (dst, src, offset, bytes))
{
    struct copy copy = {
        {.address = (uintptr_t)dst}, {.address = src->address + offset}, bytes, 1, 1};
    return copy_submit(copy, NULL, COPY_SYNC);
}
