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
static pthread_cond_t closed = PTHREAD_COND_INITIALIZER;

/* Needs no lock. */
CUcontext context_top(void)
{
    return depth ? stack[depth - 1] : NULL;
}

static bool is_context(CUcontext context)
{
    return context >= contexts && context < contexts + MAX_CONTEXTS;
}

/* A primary context's handle outlives it, and so does one that is on this thread's stack. */
static void refuse_dangling(CUcontext context)
{
    if (!is_context(context) || context->id || context < contexts + MAX_DEVICES)
        return;
    for (int i = 0; i < depth; i++)
        if (stack[i] == context)
            return;
    entry_used_destroyed("context");
}

CUresult context_check_alive(CUcontext context)
{
    if (!is_context(context))
        return CUDA_ERROR_INVALID_CONTEXT;
    refuse_dangling(context);
    return context->id ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUcontext context_owner(CUcontext context)
{
    return context->primary ? context->primary : context;
}

CUresult context_check(CUcontext context)
{
    CUresult result = context_check_alive(context);
    return result ? result : context->error;
}

uint32_t sim_context_id(CUcontext context)
{
    pthread_mutex_lock(&sim_lock);
    context = context ? context : context_top();
    uint32_t id = is_context(context) ? context->id : 0;
    pthread_mutex_unlock(&sim_lock);
    return id;
}

static void open_context(CUcontext context, CUdevice device)
{
    static uint32_t last_id;
    *context = (struct CUctx_st){.id = ++last_id, .device = device, .retained = context->retained};
}

CUcontext context_create(CUdevice device)
{
    for (CUcontext context = contexts + MAX_DEVICES; context < contexts + MAX_CONTEXTS; context++) {
        if (!context->id) {
            context->retained = 0;
            open_context(context, device);
            return context;
        }
    }
    return NULL;
}

bool context_grow(CUcontext context, size_t bytes)
{
    if (!device_take_memory(context->device, bytes))
        return false;
    context->own_bytes += bytes;
    return true;
}

void context_close(CUcontext context)
{
    context->is_closing = true;
    queue_wait_context(context);
    streams_drop(context);
    events_drop(context);
    regions_drop(context);
    device_return_memory(context->device, context->own_bytes);
    context->own_bytes = 0;
    context->id = 0;
    context->is_closing = false;
    pthread_cond_broadcast(&closed);
}

static CUresult push(CUcontext context)
{
    if (!context || depth == MAX_DEPTH)
        return CUDA_ERROR_INVALID_VALUE;
    refuse_dangling(context);
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUcontext primary_retain(CUdevice device)
{
    while (contexts[device].is_closing)
        pthread_cond_wait(&closed, &sim_lock);
    if (!contexts[device].id)
        open_context(&contexts[device], device);
    contexts[device].retained++;
    return &contexts[device];
}

ENTRY(cuDevicePrimaryCtxRetain, , 7000, NEEDS_INIT, (CUcontext * out, CUdevice device),
      (out, device))
{
    if (!device_exists(device))
        return CUDA_ERROR_INVALID_DEVICE;
    *out = primary_retain(device);
    return CUDA_SUCCESS;
}

CUresult primary_release(CUdevice device)
{
    if (!device_exists(device))
        return CUDA_ERROR_INVALID_DEVICE;
    if (!contexts[device].retained)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (--contexts[device].retained == 0)
        context_close(&contexts[device]);
    return CUDA_SUCCESS;
}

static CUresult reset_primary(CUdevice device)
{
    if (!device_exists(device))
        return CUDA_ERROR_INVALID_DEVICE;
    context_close(&contexts[device]);
    return CUDA_SUCCESS;
}

ENTRY(cuDevicePrimaryCtxRelease, , 7000, NEEDS_INIT, (CUdevice device), (device))
{
    return primary_release(device);
}

ENTRY(cuDevicePrimaryCtxRelease, _v2, 11000, NEEDS_INIT, (CUdevice device), (device))
{
    return primary_release(device);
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
    CUcontext context = context_create(device);
    if (!context)
        return CUDA_ERROR_OUT_OF_MEMORY;
    context->flags = flags;
    *out = context;
    return push(context);
}

ENTRY(cuCtxDestroy, _v2, 4000, NEEDS_INIT, (CUcontext context), (context))
{
    if (context_check_alive(context) || context < contexts + MAX_DEVICES || context->primary)
        return CUDA_ERROR_INVALID_CONTEXT;
    context_close(context);
    depth -= context_top() == context;
    return CUDA_SUCCESS;
}

ENTRY(cuCtxAttach, , 2000, NEEDS_CONTEXT, (CUcontext * out, unsigned flags), (out, flags))
{
    if (flags)
        return CUDA_ERROR_INVALID_VALUE;
    call.context->retained++;
    *out = call.context;
    return CUDA_SUCCESS;
}

ENTRY(cuCtxDetach, , 2000, NEEDS_INIT, (CUcontext context), (context))
{
    if (context_check_alive(context) || context != context_top())
        return CUDA_ERROR_INVALID_CONTEXT;
    if (!context->retained)
        return do_cuCtxDestroy_v2(context);
    context->retained--;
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
    if (context && context == context_top())
        return CUDA_SUCCESS;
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
    CUresult result = context_check_alive(context);
    if (!result)
        *id = context->id;
    return result;
}

static CUresult get_device(CUcontext context, CUdevice *device)
{
    CUresult result = context_check_alive(context);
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

ENTRY(cuCtxSetFlags, , 12010, NEEDS_CONTEXT, (unsigned flags), (flags))
{
    call.context->flags = flags;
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
