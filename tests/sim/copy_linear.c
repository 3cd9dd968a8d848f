/* The entry points of one-dimensional and batch copies. */
#include "tests/sim/entry.h"

static struct copy_end anywhere(CUdeviceptr address)
{
    return (struct copy_end){.address = address};
}

static struct copy_end on_host(const void *start)
{
    return anywhere((uintptr_t)start);
}

static struct copy_end on_device(CUdeviceptr address)
{
    return (struct copy_end){.address = address, .memory = MEMORY_DEVICE};
}

static CUresult linear(struct copy_end dst, struct copy_end src, size_t bytes, CUstream handle,
                       enum copy_order order)
{
    return copy_submit((struct copy){dst, src, bytes, 1, 1}, handle, order);
}

STREAM_ENTRY(cuMemcpy, , _ptds, 4000, (CUdeviceptr dst, CUdeviceptr src, size_t bytes),
             (dst, src, bytes))
{
    return linear(anywhere(dst), anywhere(src), bytes, NULL, COPY_SYNC);
}

STREAM_ENTRY(cuMemcpyAsync, , _ptsz, 4000,
             (CUdeviceptr dst, CUdeviceptr src, size_t bytes, CUstream handle),
             (dst, src, bytes, handle))
{
    return linear(anywhere(dst), anywhere(src), bytes, handle, COPY_ASYNC);
}

STREAM_ENTRY(cuMemcpyHtoD, _v2, _ptds, 3020, (CUdeviceptr dst, const void *src, size_t bytes),
             (dst, src, bytes))
{
    return linear(on_device(dst), on_host(src), bytes, NULL, COPY_SYNC);
}

STREAM_ENTRY(cuMemcpyHtoDAsync, _v2, _ptsz, 3020,
             (CUdeviceptr dst, const void *src, size_t bytes, CUstream handle),
             (dst, src, bytes, handle))
{
    return linear(on_device(dst), on_host(src), bytes, handle, COPY_ASYNC);
}

STREAM_ENTRY(cuMemcpyDtoH, _v2, _ptds, 3020, (void *dst, CUdeviceptr src, size_t bytes),
             (dst, src, bytes))
{
    return linear(on_host(dst), on_device(src), bytes, NULL, COPY_SYNC);
}

STREAM_ENTRY(cuMemcpyDtoHAsync, _v2, _ptsz, 3020,
             (void *dst, CUdeviceptr src, size_t bytes, CUstream handle), (dst, src, bytes, handle))
{
    return linear(on_host(dst), on_device(src), bytes, handle, COPY_ASYNC);
}

STREAM_ENTRY(cuMemcpyDtoD, _v2, _ptds, 3020, (CUdeviceptr dst, CUdeviceptr src, size_t bytes),
             (dst, src, bytes))
{
    return linear(on_device(dst), on_device(src), bytes, NULL, COPY_SYNC);
}

STREAM_ENTRY(cuMemcpyDtoDAsync, _v2, _ptsz, 3020,
             (CUdeviceptr dst, CUdeviceptr src, size_t bytes, CUstream handle),
             (dst, src, bytes, handle))
{
    return linear(on_device(dst), on_device(src), bytes, handle, COPY_ASYNC);
}

STREAM_ENTRY(cuMemcpyPeer, , _ptds, 4000,
             (CUdeviceptr dst, CUcontext to, CUdeviceptr src, CUcontext from, size_t bytes),
             (dst, to, src, from, bytes))
{
    if (context_check(to) || context_check(from))
        return CUDA_ERROR_INVALID_CONTEXT;
    return linear(on_device(dst), on_device(src), bytes, NULL, COPY_SYNC);
}

STREAM_ENTRY(cuMemcpyPeerAsync, , _ptsz, 4000,
             (CUdeviceptr dst, CUcontext to, CUdeviceptr src, CUcontext from, size_t bytes,
              CUstream handle),
             (dst, to, src, from, bytes, handle))
{
    if (context_check(to) || context_check(from))
        return CUDA_ERROR_INVALID_CONTEXT;
    return linear(on_device(dst), on_device(src), bytes, handle, COPY_ASYNC);
}

#if CUDA_VERSION >= 12080
static CUresult batch(const CUdeviceptr *dsts, const CUdeviceptr *srcs, const size_t *sizes,
                      size_t count, const CUmemcpyAttributes *attributes, const size_t *firsts,
                      size_t attribute_count, size_t *failed, CUstream handle)
{
    CUstream stream;
    CUresult result = stream_find(handle, &stream);
    *failed = SIZE_MAX;
    if (result)
        return result;
    if (stream->kind == STREAM_LEGACY || !count || !attribute_count || firsts[0])
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < count; i++) {
        if (!dsts[i] || !srcs[i] || (region_at(dsts[i]) && !region_bytes(dsts[i], sizes[i])) ||
            (region_at(srcs[i]) && !region_bytes(srcs[i], sizes[i]))) {
            *failed = i;
            return CUDA_ERROR_INVALID_VALUE;
        }
    }
    for (size_t i = 0, group = 0; i < count && !result; i++) {
        group += group + 1 < attribute_count && firsts[group + 1] == i;
        bool now = attributes[group].srcAccessOrder == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL;
        result = linear(anywhere(dsts[i]), anywhere(srcs[i]), sizes[i], handle,
                        now ? COPY_READ_NOW : COPY_STREAM_ORDER);
    }
    return result;
}

STREAM_ENTRY(cuMemcpyBatchAsync, , _ptsz, 12080,
             (CUdeviceptr * dsts, CUdeviceptr *srcs, size_t *sizes, size_t count,
              CUmemcpyAttributes *attributes, size_t *firsts, size_t attribute_count,
              size_t *failed, CUstream handle),
             (dsts, srcs, sizes, count, attributes, firsts, attribute_count, failed, handle))
{
    size_t ignored;
    return batch(dsts, srcs, sizes, count, attributes, firsts, attribute_count,
                 failed ? failed : &ignored, handle);
}
#endif

#if CUDA_VERSION >= 13000
STREAM_ENTRY(cuMemcpyBatchAsync, _v2, _ptsz, 13000,
             (CUdeviceptr * dsts, CUdeviceptr *srcs, size_t *sizes, size_t count,
              CUmemcpyAttributes *attributes, size_t *firsts, size_t attribute_count,
              CUstream handle),
             (dsts, srcs, sizes, count, attributes, firsts, attribute_count, handle))
{
    size_t ignored;
    return batch(dsts, srcs, sizes, count, attributes, firsts, attribute_count, &ignored, handle);
}
#endif
