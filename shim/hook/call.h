/*
 * One intercepted driver call. A HOOK names an entry point and says what its call means. Runs on
 * the program's threads, and keeps errno.
 *
 * With no trace, launches and small copies need only book-keeping. That much is inline, where it
 * shrinks to what each hook's meaning needs: the driver leaves the caches cold, so every further
 * line of code or data costs a miss. Any other call is *involved*, and call.c attends to it.
 */
#ifndef SHIM_HOOK_CALL_H
#define SHIM_HOOK_CALL_H

#include <errno.h>
#include <pthread.h>

#include "shim/base/settings.h"
#include "shim/hook/meaning.h"
#include "shim/lifecycle.h"
#include "shim/trace/trace.h"

#define CALL_INLINE static inline __attribute__((always_inline))

struct call {
    bool is_outermost;
    bool is_watched;
    bool is_involved;
    unsigned attempts;
    int saved_errno;
    CUresult result;
    void *target;
    struct stream *stream;
    struct stream_mark mark;

    /* Set only for an involved call. */
    struct meaning meaning;
    int cancel_state;
    struct call_record record;
};

/* Set from a hook's start to its end. What arrives meanwhile comes from the driver, CUPTI or a
 * later interposer, and goes straight to the driver. */
extern _Thread_local bool inside_hook;

void call_begin_involved(struct call *call, bool is_considered);
void call_end_involved(struct call *call);

/* After the driver ran out of device memory. Returns whether we had some to give back. */
bool call_make_room(void);

CALL_INLINE void call_enter_stream(struct call *call, const struct meaning *meaning)
{
    CUstream by_default = meaning->is_per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;

    call->stream = streams_enter(meaning->handle ? meaning->handle : by_default, meaning->effects);
}

CALL_INLINE void call_watch(struct call *call, const struct meaning *meaning)
{
    bool is_considered = meaning->request && rewrite_considers(meaning->request);

    call->is_involved = is_considered || meaning->batch || meaning->before || meaning->after ||
                        settings.mode == MODE_AHEAD || (meaning->kind && trace_is_recording());
    if (call->is_involved) {
        call->meaning = *meaning;
        call_begin_involved(call, is_considered);
    } else if (meaning->kind == CALL_STREAM_SYNC && streams_have_work) {
        call_enter_stream(call, meaning);
        call->mark = streams_mark();
    } else if (meaning->has_stream && meaning->effects) {
        call_enter_stream(call, meaning);
    }
}

CALL_INLINE void call_begin(struct call *call, const struct meaning *meaning)
{
    call->saved_errno = errno;
    call->is_outermost = !inside_hook;
    inside_hook = true;
    call->target =
        call->is_outermost ? entry_point_next(meaning->entry) : entry_point_real(meaning->entry);
    call->result = CUDA_ERROR_NOT_FOUND;
    call->attempts = 0;
    call->stream = NULL;
    call->is_involved = false;
    call->is_watched = call->target && call->is_outermost && lifecycle_is_running();
    if (call->is_watched)
        call_watch(call, meaning);
}

/* Whether the real function is to be called now: not if the shim has done the work, and twice if
 * it ran out of device memory while we held some. */
CALL_INLINE bool call_goes_to_driver(struct call *call)
{
    bool goes = call->target && call->attempts == 0;

    if (call->attempts > 0)
        call->saved_errno = errno;
    if (call->attempts == 1 && call->is_watched && call->result == CUDA_ERROR_OUT_OF_MEMORY)
        goes = call_make_room();
    call->attempts++;
    errno = call->saved_errno;
    return goes;
}

CALL_INLINE CUresult call_end(struct call *call, const struct meaning *meaning)
{
    bool succeeded = call->result == CUDA_SUCCESS;

    if (call->is_involved)
        call_end_involved(call);
    if (call->stream && meaning->kind == CALL_STREAM_SYNC && succeeded)
        streams_drained(call->stream, call->mark);
    if (call->stream)
        streams_leave(call->stream, meaning->effects);
    else if (meaning->effects && call->is_outermost && succeeded)
        streams_lose_sight(meaning->effects);
    inside_hook = !call->is_outermost;
    if (call->is_involved)
        pthread_setcancelstate(call->cancel_state, NULL);
    errno = call->saved_errno;
    return call->result;
}

#define HOOK(name, parameters, arguments, ...)                                                     \
    ENTRY_POINT(CUresult, name, parameters, false);                                                \
    CUresult name parameters                                                                       \
    {                                                                                              \
        const struct meaning meaning = {.entry = &entry_##name, __VA_ARGS__};                      \
        struct call call;                                                                          \
                                                                                                   \
        for (call_begin(&call, &meaning); call_goes_to_driver(&call);)                             \
            call.result = ((__typeof__(name) *)call.target)arguments;                              \
        return call_end(&call, &meaning);                                                          \
    }

/* An entry point and its twin for per-thread default streams, whose name ends in `suffix`. */
#define HOOK_PAIR(name, suffix, parameters, arguments, ...)                                        \
    HOOK(name, parameters, arguments, __VA_ARGS__)                                                 \
    HOOK(name##suffix, parameters, arguments, .is_per_thread = true, __VA_ARGS__)

#endif
