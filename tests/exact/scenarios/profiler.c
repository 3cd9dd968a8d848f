/* Another CUPTI tool in the process gets what it would get without the shim. */
#include "tests/exact/scenarios/scenario.h"

#include <cupti.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define CUPTI(name) ((__typeof__(&name))cupti_function(#name))
#define CUPTI_OK(call) check_result((CUresult)(call), CUDA_SUCCESS, #call, __FILE__, __LINE__)

static void *library;
static CUpti_SubscriberHandle subscriber;
static _Atomic unsigned kernel_records, launch_callbacks, buffers_out;

static void *cupti_function(const char *name)
{
    void *function = dlsym(library, name);
    CHECK(function != NULL);
    return function;
}

static bool open_cupti(void)
{
    char name[32];
    snprintf(name, sizeof name, "libcupti.so.%d", CUDA_VERSION / 1000);
    library = dlopen(name, RTLD_NOW);
    if (!library)
        skip("CUPTI is not on the library path");
    return library != NULL;
}

/* The word before each buffer tells this tool's from anyone else's. */
enum {
    OWN_BUFFER = 0x70726f66,
    BUFFER_BYTES = 1 << 20
};

static void give_buffer(uint8_t **buffer, size_t *bytes, size_t *most_records)
{
    uint64_t *block = malloc(sizeof *block + BUFFER_BYTES);
    CHECK(block != NULL);
    *block = OWN_BUFFER;
    *buffer = (uint8_t *)(block + 1);
    *bytes = BUFFER_BYTES;
    *most_records = 0;
    buffers_out++;
}

static void take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t bytes,
                        size_t valid_bytes)
{
    (void)context;
    (void)stream;
    (void)bytes;
    uint64_t *block = (uint64_t *)buffer - 1;
    CHECK(buffers_out-- > 0 && *block == OWN_BUFFER);
    CUpti_Activity *record = NULL;
    while (CUPTI(cuptiActivityGetNextRecord)(buffer, valid_bytes, &record) == CUPTI_SUCCESS) {
        CHECK(record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
        kernel_records++;
    }
    free(block);
}

static void on_call(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *about)
{
    (void)data;
    CHECK(domain == CUPTI_CB_DOMAIN_DRIVER_API && id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
    launch_callbacks += ((const CUpti_CallbackData *)about)->callbackSite == CUPTI_API_ENTER;
}

static void subscribe(void)
{
    CUPTI_OK(CUPTI(cuptiSubscribe)(&subscriber, on_call, NULL));
    CUPTI_OK(CUPTI(cuptiEnableCallback)(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
                                        CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel));
}

static void record_kernels(void)
{
    CUPTI_OK(CUPTI(cuptiActivityRegisterCallbacks)(give_buffer, take_buffer));
    CUPTI_OK(CUPTI(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
}

static void profile_three_kernels(void)
{
    for (uint64_t salt = 1; salt <= 3; salt++)
        round_trip(&gpu, BIG, salt, "landed");
    OK(cu.CtxSynchronize());
    CUPTI_OK(CUPTI(cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    CHECK(kernel_records == 3);
    CHECK(launch_callbacks == (subscriber ? 3 : 0));
}

COLD_SCENARIO(other_profiler_starts_first)
{
    if (!open_cupti())
        return;
    subscribe();
    record_kernels();
    gpu_open(&gpu, 0);
    profile_three_kernels();
}

static void start_profiler_late(bool subscribes)
{
    gpu_open(&gpu, 0);
    round_trip(&gpu, BIG, 9, "landed");
    if (!open_cupti())
        return;
    if (subscribes)
        subscribe();
    record_kernels();
    profile_three_kernels();
}

COLD_SCENARIO(other_profiler_starts_later)
{
    start_profiler_late(true);
}

COLD_SCENARIO(other_profiler_takes_only_activity_records)
{
    start_profiler_late(false);
}
