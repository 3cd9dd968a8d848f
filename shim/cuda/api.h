/*
 * cuda.h, with every function named as the driver exports it. The header maps some bare names to
 * their newest version; the shim hooks the older exports too, so it needs those names back.
 */
#ifndef SHIM_CUDA_API_H
#define SHIM_CUDA_API_H

#define CUDA_ENABLE_DEPRECATED /* old programs still call those, so they are hooked */
#include <cuda.h>

#if CUDA_VERSION < 12080
#error "Slipstream needs the headers of CUDA 12.8 or later"
#endif

#undef cuCtxDestroy
#undef cuDevicePrimaryCtxRelease
#undef cuDevicePrimaryCtxReset
#undef cuEventElapsedTime
#undef cuGetProcAddress
#undef cuGraphInstantiate
#undef cuIpcOpenMemHandle
#undef cuMemHostRegister
#undef cuMemcpy3DBatchAsync
#undef cuMemcpyBatchAsync
#undef cuStreamBatchMemOp
#undef cuStreamBeginCapture
#undef cuStreamDestroy
#undef cuStreamWaitValue32
#undef cuStreamWaitValue64
#undef cuStreamWriteValue32
#undef cuStreamWriteValue64

#endif
