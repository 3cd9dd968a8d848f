/* The entry points that start CUDA and that make or end a context. */
#include "shim/copy/ahead/ahead.h"
#include "shim/copy/context.h"
#include "shim/cuda/driver.h"
#include "shim/hook/call.h"
#include "shim/lifecycle.h"
#include "shim/trace/trace.h"

ENTRY_POINT(CUresult, cuInit, (unsigned Flags), false);

CUresult cuInit(unsigned Flags)
{
    const struct meaning meaning = {.entry = &entry_cuInit, .is_passive = true};
    struct call call;

    for (call_begin(&call, &meaning); call_goes_to_driver(&call);)
        call.result = ((__typeof__(cuInit) *)call.target)(Flags);
    if (call.result == CUDA_SUCCESS && call.is_outermost)
        lifecycle_start();
    return call_end(&call, &meaning);
}

static void before_end(struct call *call)
{
    (void)call;
    ahead_finish();
    trace_flush_activity();
    streams_teardown_begin();
}

static void after_end(struct call *call, CUresult result)
{
    CUcontext destroyed = result == CUDA_SUCCESS ? call->meaning.subject : NULL;

    streams_teardown_end(destroyed);
    if (destroyed) {
        ahead_context_ended(destroyed);
        context_forget(destroyed);
    }
}

static bool primary_is_active(CUdevice device)
{
    unsigned flags;
    int active = 0;

    driver.cuDevicePrimaryCtxGetState(device, &flags, &active);
    return active != 0;
}

static void before_primary_end(struct call *call)
{
    CUcontext primary;

    /* Retaining is the only way to learn the handle, and it would start an inactive context. */
    if (primary_is_active(call->meaning.device) &&
        driver.cuDevicePrimaryCtxRetain(&primary, call->meaning.device) == CUDA_SUCCESS) {
        call->meaning.subject = primary;
        driver.cuDevicePrimaryCtxRelease_v2(call->meaning.device);
    }
    before_end(call);
}

static void after_primary_release(struct call *call, CUresult result)
{
    if (primary_is_active(call->meaning.device))
        call->meaning.subject = NULL;
    after_end(call, result);
}

#define ENDS_CONTEXT(name)                                                                         \
    HOOK(name, (CUcontext context), (context), .subject = context, .before = before_end,           \
         .after = after_end)

#define ENDS_PRIMARY(name, afterwards)                                                             \
    HOOK(name, (CUdevice ordinal), (ordinal), .device = ordinal, .before = before_primary_end,     \
         .after = afterwards)

/* clang-format off */
ENDS_CONTEXT(cuCtxDestroy)
ENDS_CONTEXT(cuCtxDestroy_v2)
ENDS_PRIMARY(cuDevicePrimaryCtxReset, after_end)
ENDS_PRIMARY(cuDevicePrimaryCtxReset_v2, after_end)
ENDS_PRIMARY(cuDevicePrimaryCtxRelease, after_primary_release)
ENDS_PRIMARY(cuDevicePrimaryCtxRelease_v2, after_primary_release)

/* A new context takes device memory. */
HOOK(cuDevicePrimaryCtxRetain, (CUcontext *context, CUdevice device), (context, device),
     .is_passive = true)
HOOK(cuCtxCreate_v2, (CUcontext *context, unsigned flags, CUdevice device),
     (context, flags, device), .is_passive = true)
HOOK(cuCtxCreate_v3,
     (CUcontext *context, CUexecAffinityParam *limits, int count, unsigned flags, CUdevice device),
     (context, limits, count, flags, device), .is_passive = true)
HOOK(cuCtxCreate_v4,
     (CUcontext *context, CUctxCreateParams *wanted, unsigned flags, CUdevice device),
     (context, wanted, flags, device), .is_passive = true)
/* clang-format on */
