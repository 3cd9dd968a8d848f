#include "analyzer/doctor/gpu.h"

#include <dlfcn.h>
#include <stdio.h>

#define ATTRIBUTE_ASYNC_ENGINE_COUNT 40
#define ATTRIBUTE_PAGEABLE_MEMORY_ACCESS 88

bool gpu_ok(const struct gpu *gpu, int result, const char *doing)
{
    const char *name = NULL;

    if (result == 0)
        return true;
    if (gpu->probe->failure[0])
        return false;
    gpu->cuGetErrorName(result, &name);
    snprintf(gpu->probe->failure, PROBE_TEXT_BYTES, "%s failed with %s (%d)", doing,
             name ? name : "an unknown error", result);
    return false;
}

static bool load(struct gpu *gpu)
{
#define GPU_SLOT(name, ...) {#name, (void **)&gpu->name},
    const struct {
        const char *name;
        void **address;
    } slots[] = {GPU_FUNCTIONS(GPU_SLOT)};
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    bool loaded = library != NULL;

    for (size_t i = 0; loaded && i < sizeof slots / sizeof *slots; i++) {
        *slots[i].address = dlsym(library, slots[i].name);
        loaded = *slots[i].address != NULL;
    }
    if (!loaded)
        snprintf(gpu->probe->failure, PROBE_TEXT_BYTES, "%s", dlerror());
    return loaded;
}

static bool enter_device(const struct gpu *gpu, int ordinal)
{
    struct probe *probe = gpu->probe;
    void *context;
    int device;

    return gpu_ok(gpu, gpu->cuDeviceGet(&device, ordinal), "cuDeviceGet") &&
           gpu_ok(gpu, gpu->cuDeviceGetName(probe->device_name, PROBE_TEXT_BYTES, device),
                  "cuDeviceGetName") &&
           gpu_ok(gpu,
                  gpu->cuDeviceGetAttribute(&probe->copy_engines, ATTRIBUTE_ASYNC_ENGINE_COUNT,
                                            device),
                  "cuDeviceGetAttribute") &&
           gpu_ok(gpu,
                  gpu->cuDeviceGetAttribute(&probe->kernels_reach_pageable,
                                            ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, device),
                  "cuDeviceGetAttribute") &&
           gpu_ok(gpu, gpu->cuDevicePrimaryCtxRetain(&context, device), "creating a context") &&
           gpu_ok(gpu, gpu->cuCtxSetCurrent(context), "cuCtxSetCurrent");
}

bool gpu_open(struct gpu *gpu, int ordinal, struct probe *probe)
{
    gpu->probe = probe;
    if (!load(gpu))
        return false;
    probe->stage = STAGE_LOADED;
    gpu->cuDriverGetVersion(&probe->driver_version);
    if (!gpu_ok(gpu, gpu->cuInit(0), "cuInit") ||
        !gpu_ok(gpu, gpu->cuDeviceGetCount(&probe->device_count), "cuDeviceGetCount"))
        return false;
    probe->stage = STAGE_STARTED;
    if (ordinal >= probe->device_count)
        return false;
    probe->stage = STAGE_DEVICE_EXISTS;
    if (!enter_device(gpu, ordinal))
        return false;
    probe->stage = STAGE_CONTEXT;
    return true;
}
