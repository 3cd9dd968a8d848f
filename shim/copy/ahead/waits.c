#include "shim/copy/ahead/waits.h"

#include <signal.h>
#include <sys/syscall.h>
#include <utlist.h>

#include "shim/base/clock.h"
#include "shim/base/thread.h"
#include "shim/copy/ahead/dropped.h"
#include "shim/copy/ahead/guard.h"
#include "shim/copy/ahead/restorer.h"
#include "shim/copy/ahead/threads.h"
#include "shim/copy/device/overlap.h"
#include "shim/cuda/driver.h"
#include "shim/cuda/pending.h"
#include "shim/cuda/pinned.h"
#include "shim/events/events.h"
#include "shim/trace/unwind.h"

#define EXIT_WAIT_NS (2 * SECOND_NS)

/*
 * The lock is held while a copy is being deferred, and while the deferred ones are being finished.
 * In both cases its holder may wait for the GPU, but only for work that an earlier copy would have
 * waited for on the bare driver.
 */
static struct {
    pthread_mutex_t lock;
    struct ahead *aheads;            /* one for each context that has run ahead */
    _Atomic enum reason stopped_for; /* why no wait is ever dropped again */
    atomic_bool has_launched;        /* since the last copy that waited */
    atomic_bool has_dropped;         /* since the last launch: see sites.h */
    bool is_forked;                  /* the threads that would finish our work are gone */
} waits = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local bool has_unasked_launch;

/* `then` may be NULL. */
static void finish_all(void (*then)(struct ahead *ahead))
{
    if (waits.is_forked)
        return;
    pthread_mutex_lock(&waits.lock);
    CUstreamCaptureMode mode = driver_relax_capture();

    dropped_make_up();
    for (struct ahead *ahead = waits.aheads; ahead; ahead = ahead->next) {
        ahead_finish(ahead);
        if (then)
            then(ahead);
    }
    driver_restore_capture(mode);
    pthread_mutex_unlock(&waits.lock);
}

void waits_finish_all(void)
{
    finish_all(NULL);
}

static void free_device_memory(struct ahead *ahead)
{
    if (!streams_saw_unknown_call()) /* which may have destroyed the context */
        ahead_free_device_memory(ahead);
}

void waits_stop(enum reason cause)
{
    enum reason none = reason_none;

    atomic_compare_exchange_strong(&waits.stopped_for, &none, cause);
}

bool waits_may_be_worth_dropping(void)
{
    return (waits.has_launched || dropped_any()) && !waits.stopped_for;
}

bool waits_saw_launch(void)
{
    bool saw_launch = has_unasked_launch;

    has_unasked_launch = false;
    return saw_launch;
}

/* By another device, as the flag says with which the current context may have been created. */
static bool context_is_read_directly(void)
{
    unsigned flags = 0;

    return driver.cuCtxGetFlags(&flags) != CUDA_SUCCESS || (flags & CU_CTX_SYNC_MEMOPS);
}

static enum reason find_obstacle(const struct stream *stream, const struct context *context)
{
    if (waits.stopped_for)
        return waits.stopped_for;
    enum reason writer = host_write_obstacle(context);

    if (writer && writer != REASON_PENDING_WRITER)
        return writer;
    if (context_is_read_directly() ||
        pending_any(EFFECT_SHARES_HOST | (pinned_any_handed() ? EFFECT_HOLDS_SMS : 0)))
        return REASON_SHARED_MEMORY;
    if (writer)
        return REASON_HOST_WORK;
    return dropped_are_awaited() || threads_forbid_dropping(stream) ? REASON_THREADS : reason_none;
}

static struct ahead *find_or_create(struct context *context)
{
    struct ahead *ahead;

    LL_SEARCH_SCALAR(waits.aheads, ahead, context, context);
    if (!ahead && (ahead = ahead_create(context)))
        LL_PREPEND(waits.aheads, ahead);
    return ahead;
}

struct ahead *waits_begin_dropping(const struct stream *stream, struct context *context,
                                   enum reason *refusal)
{
    if (waits.stopped_for || pthread_mutex_trylock(&waits.lock) != 0) {
        *refusal = waits.stopped_for ? waits.stopped_for : REASON_THREADS;
        return NULL;
    }
    *refusal = find_obstacle(stream, context);
    struct ahead *ahead = *refusal ? NULL : find_or_create(context);

    if (ahead) {
        regions_retire(&ahead->regions);
        return ahead;
    }
    if (!*refusal)
        *refusal = REASON_NO_RESOURCES;
    waits_end_dropping(false);
    return NULL;
}

void waits_end_dropping(bool is_dropped)
{
    if (is_dropped) {
        waits.has_dropped = true;
        threads_note_drop();
    } else {
        waits.has_launched = false;
        dropped_poll();
        for (struct ahead *ahead = waits.aheads; ahead; ahead = ahead->next)
            ahead_lend_what_is_idle(ahead);
    }
    pthread_mutex_unlock(&waits.lock);
}

/* If another thread is deferring a copy, a later launch does this. */
static void note_launch(void)
{
    if (!waits.has_launched)
        waits.has_launched = true;
    has_unasked_launch = true;
    if (!waits.has_dropped || pthread_mutex_trylock(&waits.lock) != 0)
        return;
    waits.has_dropped = false;
    for (struct ahead *ahead = waits.aheads; ahead; ahead = ahead->next)
        sites_judge(&ahead->sites, restorer_saw_fault, true);
    pthread_mutex_unlock(&waits.lock);
}

static void before_call(const struct program_event *call)
{
    bool was_delayed = false;

    switch (call->reach) {
    case REACH_NOTHING:
        break;
    case REACH_STREAM:
        threads_note_work(call->stream);
        was_delayed = dropped_order_before(call->stream);
        break;
    case REACH_PROGRESS:
        dropped_make_up_for_query(call->polled_event, call->polled_stream);
        break;
    case REACH_ALL_WORK:
    case REACH_HOST_MEMORY:
        if (call->stream)
            threads_note_work(call->stream);
        was_delayed = dropped_make_up();
        /* It may hold a kernel, which a commit that is being queued has not seen. */
        if (call->stream)
            was_delayed |= dropped_order_before(call->stream);
        if (call->reach == REACH_HOST_MEMORY && guard_any_unfilled())
            waits_finish_all();
        break;
    }
    if (was_delayed)
        threads_note_delay();
    if (call->is_launch)
        note_launch();
}

static void context_ended(CUcontext context)
{
    struct ahead *ahead;

    pthread_mutex_lock(&waits.lock);
    LL_SEARCH_SCALAR(waits.aheads, ahead, context->handle, context);
    if (ahead) {
        LL_DELETE(waits.aheads, ahead);
        dropped_forget(ahead->dropped_wait);
        ahead_discard(ahead);
    }
    pthread_mutex_unlock(&waits.lock);
}

/* Whether the bare driver would have got this far only after the dropped waits. */
static bool exit_follows_the_waits(void)
{
    int thread = dropped_thread();

    /* In a hook, it is a signal handler that exits. */
    return !inside_hook && (thread == thread_id() || syscall(SYS_tgkill, getpid(), thread, 0) != 0);
}

static void at_exit(void)
{
    uint64_t end_ns = clock_now_ns() + EXIT_WAIT_NS;
    struct backoff backoff = {0};

    waits_stop(REASON_THREADS);
    if (exit_follows_the_waits() && pthread_mutex_trylock(&waits.lock) == 0) {
        pthread_mutex_unlock(&waits.lock);
        waits_finish_all();
        return;
    }
    /* The program may be exiting because the waits never end. */
    while (guard_any_unfilled() && clock_now_ns() < end_ns)
        backoff_pause(&backoff);
}

static void on_event(const struct program_event *event)
{
    switch (event->kind) {
    case PROGRAM_CALLS:
        before_call(event);
        break;
    case PROGRAM_CALLED:
        threads_end_call();
        break;
    case PROGRAM_SHARES:
        waits_stop(event->cause);
        waits_finish_all();
        break;
    case PROGRAM_LACKS_MEMORY:
        waits_stop(REASON_NO_LANDING_MEMORY);
        finish_all(free_device_memory);
        break;
    case PROGRAM_REMAPS:
        guard_release(event->range, RESTORE_BY_MOVE);
        break;
    case PROGRAM_PROTECTS:
        break;
    case PROGRAM_MAY_END_CONTEXT:
        waits_finish_all();
        break;
    case PROGRAM_ENDED_CONTEXT:
        context_ended(event->context);
        break;
    case PROGRAM_FORKS: /* the child would find zeros in place of the pages that lie aside */
        pthread_mutex_lock(&waits.lock);
        guard_release((struct range){0, UINTPTR_MAX}, RESTORE_BY_COPY);
        break;
    case PROGRAM_FORKED:
        waits.is_forked |= event->is_child;
        if (event->is_child)
            guard_abandon();
        pthread_mutex_unlock(&waits.lock);
        break;
    case PROGRAM_EXITS:
        at_exit();
        break;
    }
}

void waits_start(void)
{
    static struct program_listener listener = {.on_event = on_event};

    pinned_is_followed = true;
    unwind_start(); /* which tells call sites apart, with or without a trace */
    program_listen(&listener);
}
