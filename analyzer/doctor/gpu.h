/*
 * The few driver functions that `doctor` calls, declared here so that the command builds without
 * CUDA's headers. Each name is an export with a frozen signature. For the probing child only.
 */
#ifndef ANALYZER_DOCTOR_GPU_H
#define ANALYZER_DOCTOR_GPU_H

#include <stddef.h>

#include "analyzer/doctor/probe.h"

/* clang-format off */
#define GPU_FUNCTIONS(X) \
    X(cuInit, unsigned) \
    X(cuDriverGetVersion, int *) \
    X(cuGetErrorName, int, const char **) \
    X(cuDeviceGetCount, int *) \
    X(cuDeviceGet, int *, int) \
    X(cuDeviceGetName, char *, int, int) \
    X(cuDeviceGetAttribute, int *, int, int) \
    X(cuDevicePrimaryCtxRetain, void **, int) \
    X(cuCtxSetCurrent, void *) \
    X(cuMemAlloc_v2, uint64_t *, size_t) \
    X(cuMemAllocHost_v2, void **, size_t) \
    X(cuMemHostRegister_v2, void *, size_t, unsigned) \
    X(cuMemcpyHtoD_v2, uint64_t, const void *, size_t) \
    X(cuMemcpyDtoH_v2, void *, uint64_t, size_t) \
    X(cuMemcpyHtoDAsync_v2, uint64_t, const void *, size_t, void *) \
    X(cuMemcpyDtoHAsync_v2, void *, uint64_t, size_t, void *) \
    X(cuMemcpyDtoDAsync_v2, uint64_t, uint64_t, size_t, void *) \
    X(cuStreamCreate, void **, unsigned) \
    X(cuStreamSynchronize, void *) \
    X(cuModuleLoadData, void **, const void *) \
    X(cuModuleGetFunction, void **, void *, const char *) \
    X(cuLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
      unsigned, void *, void **, void **)

#define GPU_FIELD(name, ...) int (*name)(__VA_ARGS__);
/* clang-format on */

struct gpu {
    GPU_FUNCTIONS(GPU_FIELD)
    struct probe *probe;
};

/* Loads the driver, makes the device's context current and fills in the probe's facts. */
bool gpu_open(struct gpu *gpu, int ordinal, struct probe *probe);

/* Whether `result` is a success. The first failure is noted in the probe. */
bool gpu_ok(const struct gpu *gpu, int result, const char *doing);

#endif
