#include "shim/trace/counting.h"

#include <pthread.h>

#include "shim/base/bytes.h"
#include "shim/base/settings.h"
#include "shim/trace/live.h"

/* Smaller copies say little about the speed of those that are rewritten. */
#define MIN_SAMPLE_BYTES MIB

_Thread_local struct thread_slot *counting_slot;

static _Thread_local bool has_sought_slot;
static pthread_key_t slot_key;
static bool has_slot_key;

/* The counts stay in the slot, and its next thread adds to them. */
static void give_up_slot(void *slot)
{
    counting_slot = NULL;
    if (live)
        ((struct thread_slot *)slot)->is_taken = false;
}

void counting_start(enum reason reason)
{
    live_open();
    live->mode = settings.mode;
    live->unexamined_reason = reason;
    has_slot_key = pthread_key_create(&slot_key, give_up_slot) == 0;
}

static struct thread_slot *take_slot(void)
{
    for (unsigned i = 1; i < LIVE_THREAD_SLOTS && has_slot_key; i++) {
        struct thread_slot *slot = &live->slots[i];
        unsigned used = live->slots_used;

        if (atomic_exchange(&slot->is_taken, true))
            continue;
        while (used <= i && !atomic_compare_exchange_weak(&live->slots_used, &used, i + 1))
            continue;
        pthread_setspecific(slot_key, slot);
        return slot;
    }
    return NULL;
}

void counting_add_without_slot(enum direction direction, uint64_t bytes, enum reason reason)
{
    struct copy_outcome copy = {
        .bytes = bytes, .direction = direction, .action = ACTION_PASSED, .reason = reason};

    if (reason != REASON_SMALL) {
        counting_add_examined(&copy, (struct copy_timer){0});
        return;
    }
    live->slots[0].directions[direction].copies++;
    live->slots[0].directions[direction].bytes += bytes;
    if (!has_sought_slot)
        counting_slot = take_slot();
    has_sought_slot = true;
}

static void add(struct copy_count *count, uint64_t bytes, uint64_t host_ns)
{
    __atomic_fetch_add(&count->copies, 1, __ATOMIC_RELAXED);
    __atomic_fetch_add(&count->bytes, bytes, __ATOMIC_RELAXED);
    if (host_ns) {
        __atomic_fetch_add(&count->timed_copies, 1, __ATOMIC_RELAXED);
        __atomic_fetch_add(&count->host_ns, host_ns, __ATOMIC_RELAXED);
    }
}

/* Whether the shim would have rewritten such a copy at another time. */
static bool is_like_a_rewritten_copy(const struct copy_outcome *copy)
{
    return copy->bytes >= MIN_SAMPLE_BYTES &&
           (copy->reason == REASON_WARM_UP || copy->reason == REASON_BUSY);
}

static void note_driver_speed(const struct copy_outcome *copy, uint64_t host_ns)
{
    struct driver_speed *speed = &live->counters.driver[copy->direction];
    uint64_t rate = (uint64_t)(1e9 * (double)copy->bytes / (double)host_ns);
    uint64_t best = __atomic_load_n(&speed->best_bytes_per_s, __ATOMIC_RELAXED);

    while (rate > best && !__atomic_compare_exchange_n(&speed->best_bytes_per_s, &best, rate, true,
                                                       __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
    __atomic_fetch_add(&speed->copies, 1, __ATOMIC_RELAXED);
}

void counting_add_examined(const struct copy_outcome *copy, struct copy_timer timer)
{
    uint64_t host_ns = timer.start_ns ? clock_now_ns() - timer.start_ns : 0;

    add(&live->counters.by_action[copy->direction][copy->action], copy->bytes, host_ns);
    if (copy->reason == REASON_NO_USERFAULTFD)
        __atomic_fetch_add(&live->counters.lacked_userfaultfd, 1, __ATOMIC_RELAXED);
    if (copy->action != ACTION_PASSED)
        return;
    add(&live->counters.passed_for[copy->reason], copy->bytes, host_ns);
    if (host_ns && timer.was_unhindered && is_like_a_rewritten_copy(copy))
        note_driver_speed(copy, host_ns);
}

void counting_add_pin(void)
{
    __atomic_fetch_add(&live->counters.in_place_pins, 1, __ATOMIC_RELAXED);
}

void counting_change_in_place_bytes(uint64_t change_bytes)
{
    __atomic_fetch_add(&live->counters.in_place_bytes, change_bytes, __ATOMIC_RELAXED);
}
