/* The entry points that queue work other than copies. */
#include "shim/hook/call.h"

#define KERNEL .kind = CALL_KERNEL, .effects = EFFECT_HOLDS_SMS
#define HOST_FUNCTION                                                                              \
    .kind = CALL_HOST_FUNCTION, .effects = EFFECT_WRITES_HOST, .shares_memory = true
#define EXTERNAL_WAIT                                                                              \
    .kind = CALL_EXTERNAL_WAIT, .effects = EFFECT_WRITES_HOST, .shares_memory = true

#define GRID_PARAMETERS                                                                            \
    CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,        \
        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream
#define GRID_ARGUMENTS                                                                             \
    kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream

#define STREAM_VALUE(name, type, ...)                                                              \
    HOOK_PAIR(name, _ptsz, (CUstream stream, CUdeviceptr address, type value, unsigned flags),     \
              (stream, address, value, flags), ON_STREAM(stream), __VA_ARGS__)

#define STREAM_BATCH(name)                                                                         \
    HOOK_PAIR(name, _ptsz,                                                                         \
              (CUstream stream, unsigned count, CUstreamBatchMemOpParams *steps, unsigned flags),  \
              (stream, count, steps, flags), ON_STREAM(stream), EXTERNAL_WAIT)

#define MEMSETS(bits, type)                                                                        \
    HOOK_PAIR(cuMemsetD##bits##_v2, _ptds, (CUdeviceptr to, type value, size_t count),             \
              (to, value, count), ON_STREAM(NULL), .kind = CALL_MEMSET)                            \
    HOOK_PAIR(cuMemsetD##bits##Async, _ptsz,                                                       \
              (CUdeviceptr to, type value, size_t count, CUstream stream),                         \
              (to, value, count, stream), ON_STREAM(stream), .kind = CALL_MEMSET)                  \
    HOOK_PAIR(cuMemsetD2D##bits##_v2, _ptds,                                                       \
              (CUdeviceptr to, size_t pitch, type value, size_t width, size_t rows),               \
              (to, pitch, value, width, rows), ON_STREAM(NULL), .kind = CALL_MEMSET)               \
    HOOK_PAIR(                                                                                     \
        cuMemsetD2D##bits##Async, _ptsz,                                                           \
        (CUdeviceptr to, size_t pitch, type value, size_t width, size_t rows, CUstream stream),    \
        (to, pitch, value, width, rows, stream), ON_STREAM(stream), .kind = CALL_MEMSET)

/* clang-format off */
HOOK_PAIR(cuLaunchKernel, _ptsz, (GRID_PARAMETERS, void **values, void **extra),
          (GRID_ARGUMENTS, values, extra), ON_STREAM(stream), KERNEL)
HOOK_PAIR(cuLaunchCooperativeKernel, _ptsz, (GRID_PARAMETERS, void **values),
          (GRID_ARGUMENTS, values), ON_STREAM(stream), KERNEL)
HOOK_PAIR(cuLaunchKernelEx, _ptsz,
          (const CUlaunchConfig *config, CUfunction kernel, void **values, void **extra),
          (config, kernel, values, extra), ON_STREAM(config ? config->hStream : NULL), KERNEL)
HOOK(cuLaunch, (CUfunction kernel), (kernel), ON_STREAM(NULL), KERNEL)
HOOK(cuLaunchGrid, (CUfunction kernel, int width, int height), (kernel, width, height),
     ON_STREAM(NULL), KERNEL)
HOOK(cuLaunchGridAsync, (CUfunction kernel, int width, int height, CUstream stream),
     (kernel, width, height, stream), ON_STREAM(stream), KERNEL)
/* With no one stream to follow, this ends landing for the process. */
HOOK(cuLaunchCooperativeKernelMultiDevice,
     (CUDA_LAUNCH_PARAMS *launches, unsigned count, unsigned flags), (launches, count, flags), KERNEL)

/* A graph may hold kernels, host functions and copies into pageable memory. */
HOOK_PAIR(cuGraphLaunch, _ptsz, (CUgraphExec graph, CUstream stream), (graph, stream),
          ON_STREAM(stream), .kind = CALL_GRAPH, .effects = EFFECT_HOLDS_SMS | EFFECT_WRITES_HOST,
          .shares_memory = true)

HOOK_PAIR(cuLaunchHostFunc, _ptsz, (CUstream stream, CUhostFn function, void *data),
          (stream, function, data), ON_STREAM(stream), HOST_FUNCTION)
HOOK_PAIR(cuLaunchHostFunc_v2, _ptsz,
          (CUstream stream, CUhostFn function, void *data, unsigned wait_mode),
          (stream, function, data, wait_mode), ON_STREAM(stream), HOST_FUNCTION)
HOOK_PAIR(cuStreamAddCallback, _ptsz,
          (CUstream stream, CUstreamCallback callback, void *data, unsigned flags),
          (stream, callback, data, flags), ON_STREAM(stream), HOST_FUNCTION)

STREAM_VALUE(cuStreamWaitValue32, cuuint32_t, EXTERNAL_WAIT)
STREAM_VALUE(cuStreamWaitValue64, cuuint64_t, EXTERNAL_WAIT)
STREAM_VALUE(cuStreamWaitValue32_v2, cuuint32_t, EXTERNAL_WAIT)
STREAM_VALUE(cuStreamWaitValue64_v2, cuuint64_t, EXTERNAL_WAIT)
STREAM_VALUE(cuStreamWriteValue32, cuuint32_t, .is_async = true)
STREAM_VALUE(cuStreamWriteValue64, cuuint64_t, .is_async = true)
STREAM_VALUE(cuStreamWriteValue32_v2, cuuint32_t, .is_async = true)
STREAM_VALUE(cuStreamWriteValue64_v2, cuuint64_t, .is_async = true)
STREAM_BATCH(cuStreamBatchMemOp)
STREAM_BATCH(cuStreamBatchMemOp_v2)
HOOK_PAIR(cuWaitExternalSemaphoresAsync, _ptsz,
          (const CUexternalSemaphore *semaphores, const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS *waits,
           unsigned count, CUstream stream),
          (semaphores, waits, count, stream), ON_STREAM(stream), EXTERNAL_WAIT)

HOOK_PAIR(cuMemBatchDecompressAsync, _ptsz,
          (CUmemDecompressParams *jobs, size_t count, unsigned flags, size_t *failed_index,
           CUstream stream),
          (jobs, count, flags, failed_index, stream), ON_STREAM(stream))

MEMSETS(8, unsigned char)
MEMSETS(16, unsigned short)
MEMSETS(32, unsigned)
/* clang-format on */
