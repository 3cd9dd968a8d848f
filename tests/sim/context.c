/* Contexts and each thread's stack of them. A destroyed context's handle is the next one given. */
#include "tests/sim/entry.h"

enum {
    MAX_CONTEXTS = 64,
    MAX_DEPTH = 16
};

/* The first MAX_DEVICES are the primary contexts. */
static struct CUctx_st contexts[MAX_CONTEXTS];
static __thread CUcontext stack[MAX_DEPTH];
static __thread int depth;

/* Needs no lock. */
CUcontext context_top(void)
{
    return depth ? stack[depth - 1] : NULL;
}

static CUresult check_alive(CUcontext context)
{
    if (context < contexts || context >= contexts + MAX_CONTEXTS)
        return CUDA_ERROR_INVALID_CONTEXT;
    return context->id ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult context_check(CUcontext context)
{
    CUresult result = check_alive(context);
    return result ? result : context->error;
}

uint32_t sim_context_id(CUcontext context)
{
    pthread_mutex_lock(&sim_lock);
    context = context ? context : context_top();
    uint32_t id = check_alive(context) ? 0 : context->id;
    pthread_mutex_unlock(&sim_lock);
    return id;
}

static void open_context(CUcontext context, CUdevice device)
{
    static uint32_t last_id;
    context->id = ++last_id;
    context->device = device;
    context->error = CUDA_SUCCESS;
}

static void close_context(CUcontext context)
{
    queue_wait_context(context);
    streams_drop(context);
    events_drop(context);
    regions_drop(context);
    context->id = 0;
}

static CUresult push(CUcontext context)
{
    if (!context || depth == MAX_DEPTH)
        return CUDA_ERROR_INVALID_VALUE;
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

ENTRY(cuDevicePrimaryCtxRetain, , 7000, NEEDS_INIT, (CUcontext * out, CUdevice device),
      (out, device))
{
    if (!device_exists(device))
        return CUDA_ERROR_INVALID_DEVICE;
    if (!contexts[device].id)
        open_context(&contexts[device], device);
    contexts[device].retained++;
    *out = &contexts[device];
    return CUDA_SUCCESS;
}

static CUresult release_primary(CUdevice device)
{
    if (!device_exists(device))
        return CUDA_ERROR_INVALID_DEVICE;
    if (!contexts[device].retained)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (--contexts[device].retained == 0)
        close_context(&contexts[device]);
    return CUDA_SUCCESS;
}

static CUresult reset_primary(CUdevice device)
{
    if (!device_exists(device))
        return CUDA_ERROR_INVALID_DEVICE;
    close_context(&contexts[device]);
    return CUDA_SUCCESS;
}

ENTRY(cuDevicePrimaryCtxRelease, , 7000, NEEDS_INIT, (CUdevice device), (device))
{
    return release_primary(device);
}

ENTRY(cuDevicePrimaryCtxRelease, _v2, 11000, NEEDS_INIT, (CUdevice device), (device))
{
    return release_primary(device);
}

ENTRY(cuDevicePrimaryCtxReset, , 7000, NEEDS_INIT, (CUdevice device), (device))
{
    return reset_primary(device);
}

ENTRY(cuDevicePrimaryCtxReset, _v2, 11000, NEEDS_INIT, (CUdevice device), (device))
{
    return reset_primary(device);
}

ENTRY(cuDevicePrimaryCtxGetState, , 7000, NEEDS_INIT,
      (CUdevice device, unsigned *flags, int *active), (device, flags, active))
{
    if (!device_exists(device))
        return CUDA_ERROR_INVALID_DEVICE;
    *flags = contexts[device].flags;
    *active = contexts[device].id != 0;
    return CUDA_SUCCESS;
}

ENTRY(cuCtxCreate, _v2, 3020, NEEDS_INIT, (CUcontext * out, unsigned flags, CUdevice device),
      (out, flags, device))
{
    if (!device_exists(device))
        return CUDA_ERROR_INVALID_DEVICE;
    for (CUcontext context = contexts + MAX_DEVICES; context < contexts + MAX_CONTEXTS; context++) {
        if (!context->id) {
            open_context(context, device);
            context->flags = flags;
            *out = context;
            return push(context);
        }
    }
    return CUDA_ERROR_OUT_OF_MEMORY;
}

ENTRY(cuCtxDestroy, _v2, 4000, NEEDS_INIT, (CUcontext context), (context))
{
    if (check_alive(context) || context < contexts + MAX_DEVICES)
        return CUDA_ERROR_INVALID_CONTEXT;
    close_context(context);
    depth -= context_top() == context;
    return CUDA_SUCCESS;
}

ENTRY(cuCtxPushCurrent, _v2, 4000, NEEDS_INIT, (CUcontext context), (context))
{
    return push(context);
}

ENTRY(cuCtxPopCurrent, _v2, 4000, NEEDS_INIT, (CUcontext * out), (out))
{
    if (!depth)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (out)
        *out = context_top();
    depth--;
    return CUDA_SUCCESS;
}

ENTRY(cuCtxSetCurrent, , 4000, NEEDS_INIT, (CUcontext context), (context))
{
    depth -= depth > 0;
    return context ? push(context) : CUDA_SUCCESS;
}

ENTRY(cuCtxGetCurrent, , 4000, NEEDS_INIT, (CUcontext * out), (out))
{
    *out = context_top();
    return CUDA_SUCCESS;
}

ENTRY(cuCtxGetId, , 12000, NEEDS_INIT, (CUcontext context, unsigned long long *id), (context, id))
{
    context = context ? context : context_top();
    CUresult result = check_alive(context);
    if (!result)
        *id = context->id;
    return result;
}

static CUresult get_device(CUcontext context, CUdevice *device)
{
    CUresult result = check_alive(context);
    if (!result)
        *device = context->device;
    return result;
}

ENTRY(cuCtxGetDevice, , 2000, NEEDS_INIT, (CUdevice * device), (device))
{
    return get_device(context_top(), device);
}

ENTRY(cuCtxGetFlags, , 7000, NEEDS_CONTEXT, (unsigned *flags), (flags))
{
    *flags = call.context->flags;
    return CUDA_SUCCESS;
}

static CUresult synchronize(CUcontext context)
{
    CUresult result = context_check(context);
    if (result || (result = capture_check_context_wait(context)))
        return result;
    queue_wait_context(context);
    return context->error;
}

ENTRY(cuCtxSynchronize, , 2000, NEEDS_INIT, (void), ())
{
    return synchronize(context_top());
}

#if CUDA_VERSION >= 13000
ENTRY(cuCtxGetDevice, _v2, 13000, NEEDS_INIT, (CUdevice * device, CUcontext context),
      (device, context))
{
    return get_device(context ? context : context_top(), device);
}

ENTRY(cuCtxSynchronize, _v2, 13000, NEEDS_INIT, (CUcontext context), (context))
{
    return synchronize(context ? context : context_top());
}
#endif
