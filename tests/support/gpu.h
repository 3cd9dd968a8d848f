/*
 * The driver API for test programs that run on the simulated driver and on a GPU alike. It finds
 * the driver as the CUDA runtime does: dlopen, one dlsym, then the resolver asked for itself and
 * for everything else. A failed check prints its place and ends the process with status 1.
 */
#ifndef TESTS_SUPPORT_GPU_H
#define TESTS_SUPPORT_GPU_H

#include <cuda.h>
#include <cudaTypedefs.h>
#include <stdbool.h>

#include "tests/support/kernels.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define MILLISECOND_NS 1000000ull

/* clang-format off */
#if CUDA_VERSION >= 13000
#define BATCH_FUNCTIONS(X) X(MemcpyBatchAsync, 13000)
#else
#define BATCH_FUNCTIONS(X)
#endif

#define DRIVER_FUNCTIONS(X) \
    X(Init, 2000) X(DeviceGetCount, 2000) X(DeviceGetAttribute, 2000) \
    X(DevicePrimaryCtxRetain, 7000) X(DevicePrimaryCtxRelease, 11000) \
    X(DevicePrimaryCtxReset, 11000) X(CtxDestroy, 4000) X(CtxSetCurrent, 4000) \
    X(CtxGetCurrent, 4000) X(CtxSynchronize, 2000) \
    X(ModuleLoadData, 2000) X(ModuleGetFunction, 2000) X(ModuleGetGlobal, 3020) \
    X(MemGetInfo, 3020) X(MemAlloc, 3020) X(MemAllocPitch, 3020) X(MemAllocManaged, 6000) \
    X(MemFree, 3020) X(MemHostAlloc, 2020) X(MemFreeHost, 2000) X(MemHostRegister, 6050) \
    X(MemHostUnregister, 4000) X(MemAllocAsync, 11020) X(MemFreeAsync, 11020) \
    X(MemAddressReserve, 10020) X(MemAddressFree, 10020) X(MemCreate, 10020) \
    X(MemRelease, 10020) X(MemMap, 10020) X(MemUnmap, 10020) X(MemSetAccess, 10020) \
    X(ArrayCreate, 3020) X(ArrayDestroy, 2000) \
    X(Memcpy, 4000) X(MemcpyAsync, 4000) X(MemcpyHtoD, 3020) X(MemcpyHtoDAsync, 3020) \
    X(MemcpyDtoH, 3020) X(MemcpyDtoHAsync, 3020) X(MemcpyDtoD, 3020) X(MemcpyDtoDAsync, 3020) \
    X(Memcpy2D, 3020) X(Memcpy2DUnaligned, 3020) X(Memcpy2DAsync, 3020) X(Memcpy3D, 3020) \
    X(Memcpy3DAsync, 3020) X(MemcpyPeer, 4000) X(MemcpyHtoA, 3020) X(MemcpyAtoH, 3020) \
    X(MemsetD8Async, 3020) BATCH_FUNCTIONS(X) \
    X(StreamCreate, 2000) X(StreamDestroy, 4000) X(StreamQuery, 2000) \
    X(StreamSynchronize, 2000) X(StreamWaitEvent, 3020) X(StreamAddCallback, 5000) \
    X(StreamWaitValue32, 11070) X(StreamBeginCapture, 10010) X(StreamEndCapture, 10000) \
    X(EventCreate, 2000) X(EventDestroy, 4000) X(EventRecord, 2000) X(EventQuery, 2000) \
    X(EventSynchronize, 2000) X(LaunchKernel, 4000) X(LaunchKernelEx, 11060) \
    X(LaunchCooperativeKernel, 9000) X(LaunchHostFunc, 10000) \
    X(GraphInstantiateWithFlags, 11040) X(GraphLaunch, 10000) X(GraphDestroy, 10000) \
    X(GraphExecDestroy, 10000) X(DriverGetVersion, 2020) X(DeviceGetName, 2000) \
    X(CtxAttach, 2000) X(CtxDetach, 2000) X(ModuleUnload, 2000) X(MemHostGetDevicePointer, 3020) \
    X(StreamCreateWithPriority, 5050) X(StreamWriteValue32, 11070) \
    X(DeviceGetDevResource, 12040) X(DevSmResourceSplitByCount, 12040) \
    X(DevResourceGenerateDesc, 12040) X(GreenCtxCreate, 12040) X(GreenCtxDestroy, 12040) \
    X(CtxFromGreenCtx, 12040) X(GreenCtxStreamCreate, 12050)

#define DRIVER_FIELD(name, version) PFN_cu##name##_v##version name;
/* clang-format on */

struct driver {
    DRIVER_FUNCTIONS(DRIVER_FIELD)
    CUresult (*CtxCreate)(CUcontext *context, unsigned flags, CUdevice device);
};

/* In `cu` stream 0 is the legacy stream, in `cu_per_thread` the thread's own. */
extern struct driver cu, cu_per_thread;

/* A context and the test kernels in it. */
struct gpu {
    CUcontext context;
    CUmodule module;
    CUfunction kernels[KERNEL_COUNT];
};

#define CHECK(condition) check_that(condition, #condition, __FILE__, __LINE__)
#define CHECK_RESULT(call, expected) check_result(call, expected, #call, __FILE__, __LINE__)
#define OK(call) check_result(call, CUDA_SUCCESS, #call, __FILE__, __LINE__)

__attribute__((format(printf, 3, 4))) _Noreturn void fail_at(const char *file, int line,
                                                             const char *format, ...);

static inline void check_that(bool holds, const char *text, const char *file, int line)
{
    if (!holds)
        fail_at(file, line, "%s is false", text);
}

static inline void check_result(CUresult result, CUresult expected, const char *text,
                                const char *file, int line)
{
    if (result != expected)
        fail_at(file, line, "%s gave %d, not %d", text, result, expected);
}

/* Fills both tables and calls cuInit. Later calls do nothing. */
void driver_open(void);
void *driver_function(const char *name, int version, bool per_thread);

/* Makes the device's primary context current and loads the kernels into it. */
void gpu_open(struct gpu *gpu, CUdevice device);
/* Loads the kernels into the current context. */
void gpu_load(struct gpu *gpu);

const void *gpu_module_image(void);
bool is_simulated(void);

/* A launch that leaves most of the GPU free. */
CUresult gpu_launch(const struct gpu *gpu, enum kernel kernel, CUstream stream,
                    struct kernel_args args);

/* The first slice of a 3D copy that starts at z = 0. */
CUDA_MEMCPY2D flatten_copy(const CUDA_MEMCPY3D *copy);

uint8_t *map_pages(size_t bytes);
void sleep_ns(uint64_t duration_ns);

#endif
