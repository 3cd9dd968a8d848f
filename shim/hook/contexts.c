/* The entry points that start CUDA, that may start a primary context, or that may end any. */
#include <stdlib.h>
#include <utlist.h>

#include "shim/copy/device/context.h"
#include "shim/cuda/driver.h"
#include "shim/cuda/pinned.h"
#include "shim/events/events.h"
#include "shim/hook/call.h"
#include "shim/hook/unknown.h"
#include "shim/lifecycle.h"
#include "shim/trace/trace.h"

EXPORT CUresult cuInit(unsigned Flags)
{
    const struct call_info info = {.entry = &entry_cuInit};
    struct call call;

    for (call_begin(&call, &info); call_goes_to_driver(&call, &info);)
        call.result = ((__typeof__(cuInit) *)call.function)(Flags);
    if (call.result == CUDA_SUCCESS && call.is_outermost) {
        entry_point_find_every_next();
        unknown_start();
        lifecycle_start();
    }
    return call_end(&call, &info);
}

/* The subject of a call that may end contexts. Each handle is NULL if there is no such context. */
struct ending {
    CUcontext context; /* ends if the call succeeds */
    CUgreenCtx green;  /* the same, as a green context */
    CUcontext primary; /* ends if it is left inactive, or is reset */
    CUdevice device;
    bool is_reset;
    bool holds_primary_lock;
};

/*
 * One for each device, held around each call that may start or end its primary context. Otherwise
 * one thread could start it again between another's release and our look at whether that ended it.
 */
static pthread_mutex_t primary_locks[64] = {[0 ... 63] = PTHREAD_MUTEX_INITIALIZER};

static pthread_mutex_t *primary_lock(CUdevice device)
{
    return &primary_locks[(unsigned)device % (sizeof primary_locks / sizeof *primary_locks)];
}

static void before_primary_starts(struct call *call)
{
    pthread_mutex_lock(call->info.subject);
}

static void after_primary_starts(struct call *call, CUresult result)
{
    (void)result;
    pthread_mutex_unlock(call->info.subject);
}

static void begin_teardown(struct call *call)
{
    (void)call;
    program_raise((struct program_event){.kind = PROGRAM_MAY_END_CONTEXT});
    trace_flush_activity();
    streams_teardown_begin();
}

static void forget(CUcontext context)
{
    streams_context_ended(context);
    program_raise((struct program_event){.kind = PROGRAM_ENDED_CONTEXT, .context = context});
    context_forget(context);
    if (pinned_is_followed) {
        kernels_forget();
        pinned_note_ended_context();
    }
}

static bool primary_is_active(CUdevice device)
{
    unsigned flags;
    int active = 0;

    driver.cuDevicePrimaryCtxGetState(device, &flags, &active);
    return active != 0;
}

static void end_teardown(struct call *call, CUresult result)
{
    const struct ending *ending = call->info.subject;

    if (result == CUDA_SUCCESS && ending->green && ending->context)
        streams_green_context_ended(ending->context, ending->primary);
    if (result == CUDA_SUCCESS && ending->context)
        forget(ending->context);
    if (result == CUDA_SUCCESS && ending->primary &&
        (ending->is_reset || !primary_is_active(ending->device))) {
        streams_green_contexts_ended(ending->device);
        forget(ending->primary);
    }
    if (ending->holds_primary_lock)
        pthread_mutex_unlock(primary_lock(ending->device));
    streams_teardown_end();
}

static void before_primary_ends(struct call *call)
{
    struct ending *ending = call->info.subject;

    begin_teardown(call);
    pthread_mutex_lock(primary_lock(ending->device));
    ending->holds_primary_lock = true;
    /* Retaining is the only way to learn the handle, and it would start an inactive context. */
    if (primary_is_active(ending->device) &&
        driver.cuDevicePrimaryCtxRetain(&ending->primary, ending->device) == CUDA_SUCCESS)
        driver.cuDevicePrimaryCtxRelease_v2(ending->device);
}

/* A green context holds a reference to its device's primary context, which may end with it. */
static void before_green_ends(struct call *call)
{
    struct ending *ending = call->info.subject;

    if (!driver.cuCtxFromGreenCtx ||
        driver.cuCtxFromGreenCtx(&ending->context, ending->green) != CUDA_SUCCESS ||
        !driver_find_device(ending->context, &ending->device)) {
        ending->context = NULL;
        /* Either the call is about to fail, or a context will end and we cannot tell which. */
        if (ending->green)
            streams_assume_always(TRAIT_EFFECTS);
        begin_teardown(call);
        return;
    }
    before_primary_ends(call);
    streams_query_context(ending->context);
}

/* cuCtxDetach ends the current context unless it only undoes a cuCtxAttach. */
struct attachment {
    unsigned long long context_id;
    struct attachment *next;
};

static pthread_mutex_t attachments_lock = PTHREAD_MUTEX_INITIALIZER;
static struct attachment *attachments;

static void attached(struct call *call, CUresult result)
{
    if (result != CUDA_SUCCESS)
        return;
    struct attachment *added = malloc(sizeof *added);
    const CUcontext *context = call->info.subject;

    if (!added || driver.cuCtxGetId(*context, &added->context_id) != CUDA_SUCCESS) {
        free(added);
        unknown_note_call(call->info.entry->name);
        return;
    }
    pthread_mutex_lock(&attachments_lock);
    LL_PREPEND(attachments, added);
    pthread_mutex_unlock(&attachments_lock);
}

static bool take_attachment(CUcontext context)
{
    struct attachment *found = NULL;
    unsigned long long id;

    if (driver.cuCtxGetId(context, &id) != CUDA_SUCCESS)
        return false;
    pthread_mutex_lock(&attachments_lock);
    LL_SEARCH_SCALAR(attachments, found, context_id, id);
    if (found)
        LL_DELETE(attachments, found);
    pthread_mutex_unlock(&attachments_lock);
    bool was_attached = found != NULL;

    free(found);
    return was_attached;
}

static void before_detaching(struct call *call)
{
    struct ending *ending = call->info.subject;
    CUcontext current = NULL;

    driver.cuCtxGetCurrent(&current);
    if (!current || current != ending->context || take_attachment(current))
        ending->context = NULL;
    begin_teardown(call);
}

#define ENDS(name, parameter, argument, preparation, ...)                                          \
    HOOK(name, (parameter), (argument), .subject = &(struct ending){__VA_ARGS__},                  \
         .before = preparation, .after = end_teardown)

#define ENDS_PRIMARY(name, resets)                                                                 \
    ENDS(name, CUdevice ordinal, ordinal, before_primary_ends, .device = ordinal,                  \
         .is_reset = resets)

#define STARTS_PRIMARY                                                                             \
    .subject = primary_lock(device), .before = before_primary_starts, .after = after_primary_starts

/* clang-format off */
HOOK(cuDevicePrimaryCtxRetain, (CUcontext *context, CUdevice device), (context, device),
     STARTS_PRIMARY)
HOOK(cuGreenCtxCreate,
     (CUgreenCtx *green, CUdevResourceDesc resources, CUdevice device, unsigned flags),
     (green, resources, device, flags), STARTS_PRIMARY)

ENDS(cuCtxDestroy, CUcontext context, context, begin_teardown, .context = context)
ENDS(cuCtxDestroy_v2, CUcontext context, context, begin_teardown, .context = context)
ENDS(cuCtxDetach, CUcontext context, context, before_detaching, .context = context)
ENDS(cuGreenCtxDestroy, CUgreenCtx green, green, before_green_ends, .green = green)
ENDS_PRIMARY(cuDevicePrimaryCtxReset, true)
ENDS_PRIMARY(cuDevicePrimaryCtxReset_v2, true)
ENDS_PRIMARY(cuDevicePrimaryCtxRelease, false)
ENDS_PRIMARY(cuDevicePrimaryCtxRelease_v2, false)

HOOK(cuCtxAttach, (CUcontext *context, unsigned flags), (context, flags),
     .subject = context, .after = attached)
/* clang-format on */
