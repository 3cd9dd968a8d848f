#include "shim/copy/inplace/alias.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "shim/base/clock.h"
#include "shim/base/log.h"
#include "shim/base/pages.h"
#include "shim/base/thread.h"
#include "shim/copy/transfer/layout.h"
#include "shim/watch/gate.h"
#include "shim/watch/mappings.h"
#include "shim/watch/remap.h"
#include "shim/watch/watch.h"

/* The driver's lock may be held for long: by a thread that waits for a kernel, or for this part. */
#define ANSWER_LIMIT_NS (50 * MILLISECOND_NS)
#define FAULT_LIMIT_NS MILLISECOND_NS
#define POLL_NS (250 * MICROSECOND_NS)
#define MAX_MOVE_TRIES 20

/* The one part that lies aside. Under the watcher's lock. */
static struct {
    struct range home; /* empty while there is none */
    uintptr_t aside;
    bool is_going_back;
    atomic_bool is_disturbed; /* the program has unmapped or moved its home */
    atomic_ulong first_fault_ns;
} part;

static struct range aside_range(void)
{
    return (struct range){part.aside, part.aside + range_bytes(part.home)};
}

bool alias_claims_event(const struct watch_event *event)
{
    if (event->kind == WATCH_MOVED && ranges_are_equal(event->range, aside_range()))
        return event->moved_to == part.home.start;
    if (!ranges_meet(event->range, part.home) || event->kind == WATCH_DISCARDED)
        return false;
    if (event->kind == WATCH_FAULT) {
        if (!part.first_fault_ns)
            part.first_fault_ns = clock_now_ns();
        return true;
    }
    bool is_ours =
        ranges_are_equal(event->range, part.home) &&
        (event->kind == WATCH_MOVED ? event->moved_to == part.aside : part.is_going_back);

    part.is_disturbed |= !is_ours;
    return is_ours;
}

/* The gate is closed, so what is found here stays true. A move would unlock locked pages. */
static bool can_move(struct range home)
{
    struct mapping mapping;

    return mappings_find(home.start, &mapping) && mapping.is_plain &&
           mapping.range.end >= home.end &&
           syscall(SYS_msync, home.start, range_bytes(home), (long)MS_INVALIDATE) == 0;
}

static bool begin_moves(struct range home, uintptr_t aside)
{
    watch_lock();
    bool is_added = !watch_any_added(home) && watch_add(home);

    if (is_added) {
        part.home = home;
        part.aside = aside;
        part.is_going_back = false;
        part.is_disturbed = false;
        part.first_fault_ns = 0;
    }
    watch_unlock();
    return is_added;
}

/* The pages stay registered with the kernel throughout. Returns whether they are followed again. */
static bool end_moves(void)
{
    watch_lock();
    bool is_followed = !part.is_disturbed && watch_follow(part.home);

    watch_remove(aside_range());
    watch_remove(part.home);
    part.home = (struct range){0};
    watch_unlock();
    return is_followed;
}

static bool await_registration(void)
{
    uint64_t deadline_ns = clock_now_ns() + ANSWER_LIMIT_NS;

    while (!registrar_await_answer(POLL_NS)) {
        uint64_t fault_ns = part.first_fault_ns;

        if (clock_now_ns() > (fault_ns ? fault_ns + FAULT_LIMIT_NS : deadline_ns))
            return false;
    }
    return true;
}

/* Fills only what is still missing at home, and still the buffer's. */
static void copy_back(void)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;

    for (uintptr_t at = part.home.start; at < part.home.end;) {
        long copied = userfault_supply((struct range){at, at + page_bytes()},
                                       part.aside + (at - part.home.start));

        if (copied == -EAGAIN || copied == -ENOMEM) {
            thread_sleep(POLL_NS);
            continue;
        }
        if (copied < 0 && !part.is_disturbed && !atomic_flag_test_and_set(&said))
            log_always("the kernel would not put back a page of a buffer that was being pinned, so "
                       "the program may find wrong bytes there. Run with SLIPSTREAM_IN_PLACE=off");
        at += page_bytes();
    }
}

/* The alias stays mapped: if the program could map something there, the driver would take that for
 * the pinned pages. Returns false if the bytes had to be copied. */
static bool move_back(void)
{
    struct range aside = aside_range();

    watch_lock();
    watch_catch_up();
    part.is_going_back = true;
    watch_unlock();
    for (int tries = 0; tries < MAX_MOVE_TRIES && !part.is_disturbed; tries++) {
        if (remap_move_aside(aside, part.home.start))
            return true;
        thread_sleep(POLL_NS);
    }
    copy_back();
    return false;
}

static enum reason move_and_register(struct pin *pin, struct range home)
{
    size_t parts = pin->registered_parts;
    enum reason failure = REASON_UNPINNABLE;

    if (!can_move(home) || !begin_moves(home, pin_alias_of(pin, home.start)))
        return failure;
    if (remap_move_aside(home, part.aside)) {
        registrar_request(pin);
        bool is_answered = await_registration();

        if (move_back())
            failure =
                is_answered && pin->registered_parts > parts ? reason_none : REASON_PIN_FAILED;
    } else {
        pin->hole = aside_range();
    }
    return end_moves() ? failure : REASON_PAGES_CHANGE;
}

static enum reason pin_part(struct pin *pin, struct range home, const atomic_bool *is_lost)
{
    enum reason failure = REASON_PAGES_CHANGE;
    sigset_t all;
    sigset_t before;

    /* Each page must exist, and be this process's own: the driver cannot wait for a fault. */
    if (!pages_all_writable((const char *)home.start, range_bytes(home)))
        return REASON_UNPINNABLE;
    /* A handler that touched the part would wait for its own thread. */
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    if (gate_close(home)) {
        if (!*is_lost)
            failure = move_and_register(pin, home);
        gate_open();
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

static bool map_edge(const struct pin *pin, struct range pages)
{
    uintptr_t edge = pin_alias_of(pin, pages.start);
    size_t bytes = range_bytes(pages);

    return bytes == 0 || (syscall(SYS_mprotect, edge, bytes, (long)(PROT_READ | PROT_WRITE)) == 0 &&
                          syscall(SYS_madvise, edge, bytes, (long)MADV_DONTFORK) == 0);
}

enum reason alias_create(struct pin *pin, const atomic_bool *is_lost)
{
    struct range pages = range_pages(pin->buffer);
    struct range inner = layout_inner(pin->buffer);
    enum reason failure = reason_none;

    pin->alias = remap_reserve(pages);
    if (!pin->alias || !map_edge(pin, (struct range){pages.start, inner.start}) ||
        !map_edge(pin, (struct range){inner.end, pages.end}))
        failure = REASON_PIN_FAILED;
    for (size_t i = 0; i < layout_part_count(pin->buffer) && !failure; i++)
        failure = pin_part(pin, layout_inner_part(pin->buffer, i), is_lost);
    return failure;
}

void alias_forbid(const struct pin *pin)
{
    struct range inner = layout_inner(pin->buffer);

    remap_forbid((struct range){pin_alias_of(pin, inner.start), pin_alias_of(pin, inner.end)});
}

void alias_destroy(struct pin *pin)
{
    uintptr_t end = pin->alias + range_bytes(range_pages(pin->buffer));
    struct range hole = pin->hole.end ? pin->hole : (struct range){end, end};

    if (pin->alias) {
        remap_unreserve(pin->alias, hole.start - pin->alias);
        remap_unreserve(hole.end, end - hole.end);
    }
    pin->alias = 0;
    pin->hole = (struct range){0};
}

void alias_fill_edges(const struct pin *pin, size_t bytes)
{
    layout_copy_edges(pin->buffer, bytes, (char *)pin_alias_of(pin, pin->buffer.start),
                      (const char *)pin->buffer.start);
}

void alias_empty_edges(const struct pin *pin, size_t bytes)
{
    layout_copy_edges(pin->buffer, bytes, (char *)pin->buffer.start,
                      (const char *)pin_alias_of(pin, pin->buffer.start));
}
