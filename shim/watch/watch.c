#include "shim/watch/watch.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>

#include "shim/base/clock.h"
#include "shim/base/thread.h"
#include "shim/watch/counts.h"
#include "shim/watch/mappings.h"
#include "shim/watch/remap.h"

#define MAX_COUNT_STEPS ((size_t)1 << 20) /* far more than a process may have mappings */
#define FOLLOWED (1U << 31)               /* a flag in a page's count */

struct move {
    struct range from; /* empty while there is no such move */
    uintptr_t to;
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct counts counts;
    struct watch_subscriber *subscribers;
    bool has_descriptor;
    bool is_running;
    atomic_bool is_delivering; /* an event may have been read and not yet applied */
    struct move aside;
    struct move back;     /* only of followed pages */
    struct range vacated; /* by that move, until the kernel has said so */
} watcher = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

static _Thread_local sigset_t signals_before;

void watch_lock(void)
{
    sigset_t all;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &signals_before);
    pthread_mutex_lock(&watcher.lock);
}

void watch_unlock(void)
{
    pthread_mutex_unlock(&watcher.lock);
    watch_notify();
    pthread_sigmask(SIG_SETMASK, &signals_before, NULL);
}

void watch_notify(void)
{
    pthread_cond_broadcast(&watcher.changed);
}

void watch_wait(uint64_t limit_ns)
{
    if (limit_ns == WAIT_FOREVER) {
        pthread_cond_wait(&watcher.changed, &watcher.lock);
    } else if (!cond_wait_until(&watcher.changed, &watcher.lock, clock_now_ns() + limit_ns)) {
        /* Lets signals in, so that a program which waits long stays interruptible. */
        watch_unlock();
        watch_lock();
    }
}

/* Takes the next stretch of one count off the front of `*rest`. */
static unsigned take_span(struct range *rest, struct range *span)
{
    *span = *rest;
    unsigned count = counts_get(&watcher.counts, span);

    rest->start = span->end;
    return count;
}

void watch_remove(struct range range)
{
    for (struct range rest = range, span; rest.start < rest.end;) {
        unsigned count = take_span(&rest, &span);

        if ((count & ~FOLLOWED) == 0 || !counts_set(&watcher.counts, span, count - 1))
            continue;
        if (count == 1)
            userfault_unregister(span);
        else if (count == FOLLOWED + 1)
            userfault_register_for_changes(span);
    }
    userfault_wake(range);
}

/* With the rest of its VMA, if nobody needs that: mremap grows a registered VMA without a word. */
static void unregister_followed(struct range span)
{
    struct mapping mapping;

    if (mappings_find(span.end - 1, &mapping) && mapping.range.end > span.end) {
        struct range grown = {span.end, mapping.range.end};

        if (counts_get(&watcher.counts, &grown) == 0)
            span.end = grown.end;
    }
    userfault_unregister(span);
}

static void copy_counts(struct range from, uintptr_t to)
{
    for (struct range rest = from, span; rest.start < rest.end;) {
        unsigned count = take_span(&rest, &span);
        struct range moved = {span.start - from.start + to, span.end - from.start + to};

        counts_set(&watcher.counts, moved, count & ~FOLLOWED);
        if (count == FOLLOWED)
            unregister_followed(moved);
    }
}

static bool is_of_move(const struct watch_event *event, struct move move)
{
    return event->kind == WATCH_MOVED && ranges_are_equal(event->range, move.from) &&
           event->moved_to == move.to;
}

/* Brings the counts up to date. Returns whether the event only tells of one of our own moves. */
static bool apply(const struct watch_event *event)
{
    if (is_of_move(event, watcher.back))
        return true;
    if (event->kind == WATCH_MOVED)
        copy_counts(event->range, event->moved_to);
    if (event->kind != WATCH_UNMAPPED)
        return is_of_move(event, watcher.aside);
    bool is_own = ranges_are_equal(event->range, watcher.vacated);

    counts_set(&watcher.counts, event->range, is_own ? FOLLOWED : 0);
    if (is_own)
        watcher.vacated = (struct range){0};
    return is_own;
}

static void deliver(struct watch_event *event)
{
    bool is_claimed = false;

    event->keeps_pages = apply(event);
    for (const struct watch_subscriber *each = watcher.subscribers; each; each = each->next)
        is_claimed |= each->on_event(event);
    if (event->kind == WATCH_FAULT && !is_claimed)
        userfault_supply_zeros(event->range);
}

static void deliver_all(void)
{
    struct watch_event event;

    watcher.is_delivering = true;
    while (userfault_read_event(&event))
        deliver(&event);
    watcher.is_delivering = false;
}

/* In this order: the kernel counts a change until its event has been read. */
bool watch_is_settled(void)
{
    return userfault_state() == USERFAULT_SETTLED && !watcher.is_delivering;
}

void watch_catch_up(void)
{
    struct backoff backoff = {0};

    while (userfault_state() == USERFAULT_CHANGING) {
        deliver_all();
        backoff_pause(&backoff);
    }
}

/* Where the kernel will not switch the mode of followed pages, they are unregistered first. Having
 * both modes at once is no way out: the kernel would then not drop the faults again. */
static bool register_for_faults(struct range range)
{
    if (userfault_register(range))
        return true;
    if (errno != EBUSY)
        return false;
    for (struct range rest = range, span; rest.start < rest.end;) {
        if (take_span(&rest, &span) != FOLLOWED)
            continue;
        for (const struct watch_subscriber *each = watcher.subscribers; each; each = each->next) {
            if (each->before_gap)
                each->before_gap(span);
        }
        userfault_unregister(span);
    }
    if (userfault_register(range))
        return true;
    for (struct range rest = range, span; rest.start < rest.end;) {
        if (take_span(&rest, &span) == FOLLOWED)
            userfault_register_for_changes(span);
    }
    return false;
}

bool watch_add(struct range range)
{
    watch_catch_up();
    if (!register_for_faults(range))
        return false;
    for (struct range rest = range, span; rest.start < rest.end;) {
        unsigned count = take_span(&rest, &span);

        /* What stays registered with no count is harmless: its faults get zeros. */
        if (!counts_set(&watcher.counts, span, count + 1)) {
            watch_remove((struct range){range.start, span.start});
            return false;
        }
    }
    return true;
}

bool watch_any_added(struct range range)
{
    for (struct range rest = range, span; rest.start < rest.end;) {
        if (take_span(&rest, &span) & ~FOLLOWED)
            return true;
    }
    return false;
}

bool watch_follow(struct range range)
{
    watch_catch_up();
    for (struct range rest = range, span; rest.start < rest.end;) {
        unsigned count = take_span(&rest, &span);

        if (((count & ~FOLLOWED) == 0 && !userfault_register_for_changes(span)) ||
            !counts_set(&watcher.counts, span, count | FOLLOWED))
            return false;
    }
    return true;
}

/* Takes the next followed stretch off the front of `*rest`. Returns false if there is none. */
static bool take_stretch(struct range *rest, struct range *stretch)
{
    *stretch = (struct range){0};
    for (struct range span; rest->start < rest->end;) {
        if (take_span(rest, &span) & FOLLOWED)
            *stretch = (struct range){stretch->end ? stretch->start : span.start, span.end};
        else if (stretch->end)
            break;
    }
    return stretch->end != 0;
}

static void unfollow(struct range stretch)
{
    for (struct range rest = stretch, span; rest.start < rest.end;) {
        unsigned count = take_span(&rest, &span);

        if (counts_set(&watcher.counts, span, count & ~FOLLOWED) && count == FOLLOWED)
            unregister_followed(span);
    }
}

void watch_unfollow_unless(bool (*is_needed)(struct range stretch))
{
    watch_catch_up();
    for (struct range rest = {0, UINTPTR_MAX}, stretch; take_stretch(&rest, &stretch);) {
        if (!is_needed(stretch))
            unfollow(stretch);
    }
}

struct range watch_followed_around(struct range range)
{
    struct range around = {0};

    for (struct range rest = {0, UINTPTR_MAX}, stretch; take_stretch(&rest, &stretch);) {
        if (ranges_meet(stretch, range))
            around = (struct range){around.end ? around.start : stretch.start, stretch.end};
    }
    return around;
}

bool watch_move_aside(struct range home, uintptr_t aside)
{
    watcher.aside = (struct move){home, aside};
    watch_unlock();
    bool moved = remap_move_aside(home, aside);

    watch_lock();
    watcher.aside = (struct move){0};
    return moved;
}

bool watch_move_back(struct range home, uintptr_t aside)
{
    struct range away = {aside, aside + range_bytes(home)};
    struct range rest = home;
    /* The registration moves with the pages, so no change goes unreported. */
    bool stays_followed =
        take_stretch(&rest, &(struct range){0}) && userfault_register_for_changes(away);

    if (stays_followed) {
        watcher.back = (struct move){away, home.start};
        watcher.vacated = home;
    }
    watch_unlock();
    bool moved = remap_move_back(home, aside);

    watch_lock();
    watcher.back = (struct move){0};
    watcher.vacated = (struct range){0};
    if (stays_followed && !moved)
        userfault_unregister(away);
    return moved;
}

void watch_report_replaced(struct range home)
{
    deliver(&(struct watch_event){.kind = WATCH_REPLACED, .range = home});
}

/*
 * Reading an event releases the thread that caused it. That thread may take the lock next, and must
 * then find the event applied, so the lock is taken before the read.
 */
static void *read_events(void *unused)
{
    while (userfault_await_event()) {
        watch_lock();
        deliver_all();
        watch_unlock();
    }
    return unused;
}

static void open_descriptor(void)
{
    watcher.has_descriptor = userfault_start();
}

static void start(void)
{
    void *steps = mmap(NULL, MAX_COUNT_STEPS * sizeof(struct count_step), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    watcher.counts = (struct counts){.steps = steps, .capacity = MAX_COUNT_STEPS};
    watcher.is_running =
        steps != MAP_FAILED && thread_start_and_wait("slip-watcher", read_events, NULL);
}

bool watch_subscribe(struct watch_subscriber *subscriber)
{
    static pthread_once_t opening = PTHREAD_ONCE_INIT;
    static pthread_once_t starting = PTHREAD_ONCE_INIT;

    pthread_once(&opening, open_descriptor);
    if (!watcher.has_descriptor || !(userfault_is_privileged() || subscriber->needs_no_privilege))
        return false;
    pthread_once(&starting, start);
    if (!watcher.is_running)
        return false;
    watch_lock();
    subscriber->next = watcher.subscribers;
    watcher.subscribers = subscriber;
    watch_unlock();
    return true;
}

void watch_abandon(void)
{
    watcher.is_running = false;
    userfault_close();
}
