/*
 * One intercepted driver call. Runs on the program's threads, and keeps errno.
 *
 * With no trace, launches and small copies need only book-keeping. That fast path is inline, where
 * it shrinks to what each hook's traits need: the driver leaves the caches cold, so every further
 * line of code or data costs a miss. Any other call takes the slow path in call.c.
 */
#ifndef SHIM_HOOK_CALL_H
#define SHIM_HOOK_CALL_H

#include <errno.h>
#include <pthread.h>

#include "shim/base/thread.h"
#include "shim/copy/admit/churn.h"
#include "shim/copy/device/copiers.h"
#include "shim/copy/inplace/reuse.h"
#include "shim/cuda/order.h"
#include "shim/cuda/pointer.h"
#include "shim/events/events.h"
#include "shim/hook/call_info.h"
#include "shim/lifecycle.h"
#include "shim/trace/counting.h"
#include "shim/trace/trace.h"

#define CALL_INLINE static inline __attribute__((always_inline))

#define SLOW_PATH_TRAITS                                                                           \
    (SHARES_MEMORY | IMPORTS_MEMORY | BEGINS_CAPTURE | ENDS_CAPTURE | UNTRACKED | MAKES_GRAPH)

struct call {
    bool is_outermost;
    bool is_tracked; /* made by the program itself while the shim is running */
    bool is_slow;
    enum reason size_refusal;
    unsigned effects;
    unsigned attempts;
    int saved_errno;
    CUresult result;
    void *function;
    struct stream *stream;
    struct stream_mark mark;

    /* Set only on the slow path. */
    struct call_info info;
    int cancel_state;
    struct thread_name name; /* the thread's own, while it has another */
    struct copy_timer timer;
    struct call_record record;
};

/* The stream, if the thread's last call was a copy whose wait run-ahead might drop; or 0. */
extern _Thread_local uint64_t call_copied_in_serial;

/* `size_refusal` is what gain_judge_size said of the call's copy, if it has one. */
void call_begin_slow(struct call *call, enum reason size_refusal, bool is_reused);
void call_end_slow(struct call *call);

/* After the driver ran out of device memory. Returns whether another attempt might succeed. */
bool call_make_room(const struct call *call);

CALL_INLINE void call_enter_stream(struct call *call, const struct call_info *info)
{
    call->stream = streams_enter(call_info_stream(info), call->effects);
}

/* These calls matter only while some work is unfinished. */
CALL_INLINE bool call_follows_work(enum call_kind kind)
{
    return kind == CALL_STREAM_SYNC || kind == CALL_EVENT_RECORD || kind == CALL_EVENT_WAIT;
}

/* For a call that the driver has carried out. */
CALL_INLINE void call_note_order(const struct call *call, const struct call_info *info)
{
    if (call_info_kind(info) == CALL_STREAM_SYNC)
        streams_drained(call->stream, call->mark);
    else if (call_info_kind(info) == CALL_EVENT_RECORD)
        order_note_record(info->event, call->stream, call->mark);
    else if (call_info_kind(info) == CALL_EVENT_WAIT)
        order_note_wait(info->event, call->stream);
}

CALL_INLINE bool call_may_leave_a_copy(const struct call_info *info)
{
    return call_info_kind(info) == CALL_GRAPH ||
           (call_info_kind(info) == CALL_COPY && call_info_is_async(info));
}

/* Not if it only allocates, or makes a wait that stays. */
CALL_INLINE bool call_concerns_listeners(const struct call_info *info)
{
    if (call_info_kind(info) == CALL_STREAM_SYNC || call_info_kind(info) == CALL_EVENT_SYNC)
        return call_copied_in_serial != 0;
    return (info->traits & ~(unsigned)NEEDS_FREE) != ALLOCATES;
}

CALL_INLINE bool call_may_churn(const struct call_info *info)
{
    return (info->traits & NEEDS_FREE) ||
           (call_info_kind(info) == CALL_FREE && !(info->traits & QUEUES));
}

CALL_INLINE void call_track(struct call *call, const struct call_info *info)
{
    enum reason size_refusal = info->request ? gain_judge_size(info->request) : REASON_SMALL;
    enum reason reuse_refusal = info->request ? reuse_count(info->request) : REASON_SMALL;
    enum call_kind kind = call_info_kind(info);

    if (kind == CALL_COPY)
        copiers_note();
    if (call_may_churn(info))
        churn_call_begins(kind == CALL_FREE, clock_now_ns());
    bool is_contended =
        (!size_refusal || !reuse_refusal) && gain_driver_is_contended(info->request);

    if (is_contended)
        size_refusal = reuse_refusal = REASON_DRIVER_CONTENDED;
    if (info->request)
        call->size_refusal = reuse_refusal == REASON_SMALL ? size_refusal : reuse_refusal;
    /* Asking about the target would wait for the driver's lock as well. */
    if (call_info_target(info) &&
        (is_contended ? pointer_memory_is_shared : pointer_may_be_pinned(call_info_target(info))))
        call->effects |= EFFECT_WRITES_HOST;
    call->is_slow = !size_refusal || !reuse_refusal || info->batch || info->before || info->after ||
                    (info->traits & SLOW_PATH_TRAITS) || info->shares_memory ||
                    (program_has_listeners() && call_concerns_listeners(info)) ||
                    (kind && trace_is_recording());
    if (call->is_slow) {
        call->info = *info;
        call_begin_slow(call, size_refusal, !reuse_refusal);
    } else if (call_follows_work(kind) && streams_have_work) {
        call_enter_stream(call, info);
        call->mark = streams_mark();
    } else if ((info->traits & QUEUES) && call->effects) {
        call_enter_stream(call, info);
    }
}

CALL_INLINE void call_begin(struct call *call, const struct call_info *info)
{
    call->saved_errno = errno;
    call->is_outermost = !inside_hook;
    inside_hook = true;
    call->function =
        call->is_outermost ? entry_point_next(info->entry) : entry_point_real(info->entry);
    call->result = CUDA_ERROR_NOT_FOUND;
    call->effects = info->traits & TRAIT_EFFECTS;
    call->attempts = 0;
    call->stream = NULL;
    call->is_slow = false;
    call->is_tracked = call->function && call->is_outermost && lifecycle_is_running();
    if (call->is_tracked)
        call_track(call, info);
}

/* Whether the real function is to be called now: not if the shim has done the work, and again if
 * it ran out of device memory that the shim may have held. */
CALL_INLINE bool call_goes_to_driver(struct call *call, const struct call_info *info)
{
    bool goes = call->function && call->attempts == 0;

    if (call->attempts > 0)
        call->saved_errno = errno;
    if (call->result == CUDA_ERROR_OUT_OF_MEMORY && call->is_tracked &&
        (info->traits & (ALLOCATES | QUEUES)) && !(info->traits & ENDS_CAPTURE))
        goes = call_make_room(call);
    call->attempts++;
    errno = call->saved_errno;
    return goes;
}

CALL_INLINE CUresult call_end(struct call *call, const struct call_info *info)
{
    bool succeeded = call->result == CUDA_SUCCESS;

    if (call->is_slow)
        call_end_slow(call);
    else if (info->request && call->is_tracked && succeeded)
        counting_add_unexamined(request_direction(info->request),
                                shape_bytes(&info->request->from.shape), call->size_refusal);
    if (call->stream && call->function && succeeded)
        call_note_order(call, info);
    if (call->stream)
        streams_leave(call->stream, call->effects);
    else if (call->effects && call->is_outermost && succeeded)
        streams_assume_always(call->effects);
    if (call_may_leave_a_copy(info) && streams_have_work && !copiers_have_queued)
        copiers_have_queued = true;
    if (call_may_churn(info) && call->is_tracked)
        churn_call_ends(clock_now_ns());
    inside_hook = !call->is_outermost;
    if (call->is_slow)
        pthread_setcancelstate(call->cancel_state, NULL);
    errno = call->saved_errno;
    return call->result;
}

/* Defines a TYPED row's hook. What follows the arguments initializes its call_info. */
#define HOOK(name, parameters, arguments, ...)                                                     \
    EXPORT CUresult name parameters;                                                               \
    CUresult name parameters                                                                       \
    {                                                                                              \
        const struct call_info info = {                                                            \
            .entry = &entry_##name, .traits = entry_##name##_traits, __VA_ARGS__};                 \
        struct call call;                                                                          \
                                                                                                   \
        for (call_begin(&call, &info); call_goes_to_driver(&call, &info);)                         \
            call.result = ((__typeof__(name) *)call.function)arguments;                            \
        return call_end(&call, &info);                                                             \
    }

/* An entry point and its twin for per-thread default streams, whose name ends in `suffix`. */
#define HOOK_PAIR(name, suffix, parameters, arguments, ...)                                        \
    HOOK(name, parameters, arguments, __VA_ARGS__)                                                 \
    HOOK(name##suffix, parameters, arguments, .is_per_thread = true, __VA_ARGS__)

#endif
