#include "shim/copy/inplace/buffers.h"

#include "common/allowance.h"
#include "shim/base/clock.h"
#include "shim/base/settings.h"
#include "shim/base/thread.h"
#include "shim/copy/inplace/alias.h"
#include "shim/copy/inplace/budget.h"
#include "shim/copy/transfer/layout.h"
#include "shim/events/events.h"
#include "shim/watch/gate.h"
#include "shim/watch/mappings.h"
#include "shim/watch/watch.h"

#define MAX_BUFFERS 2048 /* each takes up to three mappings, and a process may have 65,530 */
#define UNUSED_NS (10 * SECOND_NS) /* after this long, a buffer makes room for others */
#define FIRST_RETRY_NS MILLISECOND_NS
#define LAST_RETRY_NS (64 * MILLISECOND_NS)
#define TIDYING_WAIT_NS (5 * MILLISECOND_NS)

static const struct range everything = {0, UINTPTR_MAX};

static struct {
    struct buffer rows[MAX_BUFFERS];
    atomic_size_t used_rows; /* none above these was ever taken */
    atomic_bool is_running;
    atomic_bool may_unfollow; /* a buffer has been lost since the last look */
} table;

static _Thread_local const struct buffer *copied_here; /* which the calling thread holds */

static bool is_live(const struct buffer *buffer)
{
    return buffer->is_taken && !buffer->is_lost;
}

void buffers_lose(struct buffer *buffer, enum reason cause)
{
    if (atomic_exchange(&buffer->is_lost, true))
        return;
    struct reuse *reuse = atomic_exchange(&buffer->reuse, NULL);
    struct buffer *expected = buffer;

    if (reuse && buffer->has_paid)
        reuse_forgive(reuse, MAX(range_bytes(buffer_inner_pages(buffer)), IN_PLACE_MIN_BYTES));
    else if (reuse)
        reuse_set_back(reuse, cause);
    if (reuse)
        atomic_compare_exchange_strong(&reuse->buffer, &expected, NULL);
    table.may_unfollow = true;
    registrar_wake();
}

static void lose_within(struct range range, enum reason cause)
{
    for (struct buffer *each = table.rows; each < table.rows + table.used_rows; each++) {
        if (is_live(each) && ranges_meet(buffer_inner_pages(each), range))
            buffers_lose(each, cause);
    }
}

static bool on_page_event(const struct watch_event *event)
{
    if (alias_claims_event(event))
        return true;
    if (event->kind != WATCH_FAULT && !event->keeps_pages)
        lose_within(event->range, REASON_PAGES_CHANGE);
    /* An allocator may keep discarding a buffer's neighbours, and waits for us each time. */
    if (event->kind == WATCH_DISCARDED && !budget_pay_for_event())
        lose_within(everything, REASON_PIN_LIMIT);
    return false;
}

/* Only what is pinned already can go stale; and not the buffer that this thread is copying, whose
 * pages the program must leave alone. */
static void before_gap(struct range range)
{
    for (struct buffer *each = table.rows; each < table.rows + table.used_rows; each++) {
        size_t parts = each->pin.registered_parts;

        if (!is_live(each) || parts == 0 || each == copied_here)
            continue;
        struct range pinned = {each->inner_start,
                               layout_inner_part(each->pin.buffer, parts - 1).end};

        if (ranges_meet(pinned, range))
            buffers_lose(each, REASON_PAGES_CHANGE);
    }
}

/* One that borders on it counts too: a part that is being moved leaves a gap in its stretch. */
static bool holds_a_buffer(struct range stretch)
{
    struct range touched = {stretch.start - 1, stretch.end + 1};

    for (const struct buffer *each = table.rows; each < table.rows + table.used_rows; each++) {
        if (is_live(each) && ranges_meet(buffer_inner_pages(each), touched))
            return true;
    }
    return false;
}

/* Returns false if the buffer has to wait for the GPU or for its holder. */
static bool release_step(struct buffer *buffer)
{
    struct pin *pin = &buffer->pin;

    if (atomic_exchange(&buffer->is_held, true))
        return false;
    bool is_done =
        buffer->unfilled_downloads == 0 && !registrar_is_using(pin) &&
        (pin->registered_parts == 0 || pin->context_is_gone || registrar_unregister_part(pin));

    if (is_done && (pin->registered_parts == 0 || pin->context_is_gone)) {
        alias_destroy(pin);
        budget_return_memory(buffer->budget_bytes);
        buffer->is_taken = false;
    }
    buffer->is_held = false;
    return is_done;
}

static uint64_t tidy(void)
{
    static uint64_t retry_ns;
    bool any_waits = false;
    bool gpu_is_busy = false;

    if (atomic_exchange(&table.may_unfollow, false)) {
        watch_lock();
        watch_unfollow_unless(holds_a_buffer);
        watch_unlock();
    }
    for (struct buffer *each = table.rows; each < table.rows + table.used_rows; each++) {
        if (!each->is_taken || !each->is_lost)
            continue;
        bool needs_gpu = each->pin.registered_parts > 0 && !each->pin.context_is_gone;

        if ((needs_gpu && gpu_is_busy) || !release_step(each)) {
            any_waits = true;
            gpu_is_busy |= needs_gpu && !each->is_held;
        } else if (needs_gpu) {
            retry_ns = 0;
            return TIDY_AGAIN_AT_ONCE;
        }
    }
    retry_ns = any_waits ? clamp(2 * retry_ns, FIRST_RETRY_NS, LAST_RETRY_NS) : 0;
    return any_waits ? retry_ns : WAIT_FOREVER;
}

/* Waits about as long as releasing takes, and not for the GPU to become idle. */
static void give_up_everything(enum reason cause)
{
    size_t pinned_bytes = budget_pinned_bytes();

    lose_within(everything, cause);
    if (pinned_bytes > 0)
        registrar_await_tidying(TIDYING_WAIT_NS + (uint64_t)allowance_fork_cost_ns(pinned_bytes));
}

/* Following can part two VMAs, and the kernel refuses to remap several if one is followed. */
static void before_remapping(struct range range)
{
    struct mapping mapping;

    watch_lock();
    struct range followed = watch_followed_around(range);

    if (followed.end &&
        !(mappings_find(range.start, &mapping) && range_covers(mapping.range, range))) {
        lose_within((struct range){followed.start - 1, followed.end + 1}, REASON_PAGES_CHANGE);
        watch_unfollow_unless(holds_a_buffer);
    }
    watch_unlock();
}

static void context_ended(CUcontext context)
{
    watch_lock();
    for (struct buffer *each = table.rows; each < table.rows + table.used_rows; each++) {
        if (each->is_taken && each->pin.context == context) {
            each->pin.context_is_gone = true;
            buffers_lose(each, reason_none);
        }
    }
    watch_unlock();
    registrar_wake();
}

static void on_program_event(const struct program_event *event)
{
    static _Thread_local bool is_forking; /* a fork may have begun before this listened */

    /* The child would find zeros in place of a part that lies aside. */
    if (event->kind == PROGRAM_FORKS) {
        gate_enter(everything);
        is_forking = true;
        budget_note_fork();
        reuse_restart_all();
    } else if (event->kind == PROGRAM_FORKED && is_forking) {
        gate_leave();
        is_forking = false;
    }
    if (event->kind == PROGRAM_FORKED && event->is_child) {
        table.is_running = false;
        gate_open();
    }
    if (!table.is_running)
        return;
    if (event->kind == PROGRAM_FORKS) {
        give_up_everything(REASON_PAGES_CHANGE);
        budget_charge_fork();
    } else if (event->kind == PROGRAM_LACKS_MEMORY) { /* the device's page tables take some */
        give_up_everything(REASON_PIN_LIMIT);
    } else if (event->kind == PROGRAM_PROTECTS) {
        lose_within(event->range, REASON_PAGES_CHANGE);
    } else if (event->kind == PROGRAM_REMAPS) {
        before_remapping(event->range);
    } else if (event->kind == PROGRAM_ENDED_CONTEXT) {
        context_ended(event->context);
    } else if (event->kind == PROGRAM_EXITS) {
        registrar_stop();
    }
}

void buffers_listen(void)
{
    static struct program_listener listener = {.on_event = on_program_event,
                                               .hears_no_calls = true};

    budget_start();
    program_listen(&listener);
}

static void start(void)
{
    static struct watch_subscriber subscriber = {.on_event = on_page_event,
                                                 .before_gap = before_gap};

    subscriber.needs_no_privilege = settings.in_place == CHOICE_ON;
    table.is_running = watch_subscribe(&subscriber) && registrar_start(tidy);
}

bool buffers_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, start);
    return table.is_running;
}

static void lose_unused(void)
{
    uint64_t now_ns = clock_now_ns();

    for (struct buffer *each = table.rows; each < table.rows + table.used_rows; each++) {
        if (is_live(each) && !each->is_held && each->used_ns + UNUSED_NS < now_ns)
            buffers_lose(each, REASON_PIN_LIMIT);
    }
}

/* Needs the watcher's lock. Returns the row held. */
static struct buffer *take_row(CUcontext context)
{
    for (struct buffer *each = table.rows; each < table.rows + MAX_BUFFERS; each++) {
        if (each->is_taken || atomic_exchange(&each->is_held, true))
            continue;
        each->pin.buffer = (struct range){0};
        each->pin.context = context;
        each->pin.context_is_gone = false;
        each->pin.registered_parts = 0;
        each->is_pinned = false;
        each->has_paid = false;
        each->budget_bytes = each->longer_copies = 0;
        each->saved_ns = 0;
        each->is_lost = false;
        each->is_taken = true;
        table.used_rows = MAX(table.used_rows, (size_t)(each - table.rows) + 1);
        return each;
    }
    return NULL;
}

/* Needs the watcher's lock. Takes the whole VMA, which the program can then still remap. */
static enum reason follow(struct buffer *buffer, struct range range)
{
    struct range inner = layout_inner(range);
    struct mapping mapping;

    if (!gate_is_quiet()) /* a remapping may be past before_remapping */
        return REASON_BUSY;
    buffer->pin.buffer = range;
    buffer->inner_start = inner.start;
    buffer->inner_end = inner.end;
    return mappings_find(inner.start, &mapping) && mapping.is_plain &&
                   range_covers(mapping.range, inner) && watch_follow(mapping.range)
               ? reason_none
               : REASON_UNPINNABLE;
}

struct buffer *buffers_watch(struct range range, CUcontext context, struct reuse *reuse,
                             enum reason *refusal)
{
    watch_lock();
    watch_catch_up();
    struct buffer *buffer = take_row(context);

    *refusal = buffer ? follow(buffer, range) : REASON_PIN_LIMIT;
    if (!*refusal && reuse) {
        buffer->reuse = reuse;
        reuse->buffer = buffer;
    }
    watch_unlock();
    budget_charge_watch();
    if (!*refusal)
        return buffer;
    if (buffer) {
        buffers_lose(buffer, *refusal);
        buffers_release(buffer);
    } else {
        lose_unused();
    }
    return NULL;
}

struct buffer *buffers_hold(struct reuse *reuse, uintptr_t start, CUcontext context)
{
    struct buffer *buffer = reuse->buffer;

    if (!buffer || atomic_exchange(&buffer->is_held, true))
        return NULL;
    bool is_its_own = is_live(buffer) && buffer->pin.buffer.start == start;

    if (is_its_own && buffer->pin.context == context) {
        copied_here = buffer;
        return buffer;
    }
    buffer->is_held = false;
    if (!is_its_own) /* after a race for the row */
        atomic_compare_exchange_strong(&reuse->buffer, &buffer, NULL);
    return NULL;
}

void buffers_release(struct buffer *buffer)
{
    copied_here = NULL;
    buffer->used_ns = clock_read_ns(CLOCK_MONOTONIC_COARSE);
    buffer->is_held = false;
    if (buffer->is_lost)
        registrar_wake();
}

bool buffers_can_afford(size_t bytes, unsigned copies, bool is_staged)
{
    if (!budget_has_memory(bytes)) {
        lose_unused();
        return false;
    }
    return budget_has_time(bytes, copies, is_staged);
}

/* With the registrar claimed, so no other thread adds to the pinned bytes. */
static enum reason charge_and_pin(struct buffer *buffer)
{
    size_t bytes = range_bytes(buffer->pin.buffer);

    if (!budget_has_memory(bytes))
        return REASON_PIN_LIMIT;
    buffer->budget_bytes = bytes;
    budget_charge_pin(bytes);
    enum reason failure = alias_create(&buffer->pin, &buffer->is_lost);

    /* Other pins of these pages took the moves for harmless, which a failed one may not be. */
    if (failure)
        lose_within(buffer_inner_pages(buffer), failure);
    return failure;
}

enum reason buffers_pin(struct buffer *buffer, struct range range)
{
    watch_lock();
    watch_catch_up();
    enum reason failure = follow(buffer, range);

    watch_unlock();
    if (failure == REASON_BUSY || (!failure && !registrar_claim()))
        return REASON_BUSY;
    if (!failure) {
        failure = charge_and_pin(buffer);
        registrar_unclaim();
    }
    if (failure)
        buffers_lose(buffer, failure);
    buffer->is_pinned = !failure;
    return failure;
}

void buffers_note_saving(struct buffer *buffer, int64_t saved_ns)
{
    budget_add_saving(saved_ns);
    buffer->saved_ns += saved_ns;
    if (!buffer->has_paid && buffer->saved_ns > 2 * allowance_pin_cost_ns(buffer->budget_bytes))
        buffer->has_paid = true;
}
