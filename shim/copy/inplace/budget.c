#include "shim/copy/inplace/budget.h"

#include <pthread.h>

#include "common/allowance.h"
#include "common/host/pinning.h"
#include "shim/base/clock.h"
#include "shim/base/settings.h"
#include "shim/trace/counting.h"

static struct {
    size_t most_bytes;
    atomic_size_t pinned_bytes;
    struct allowance allowance;
    struct allowance following; /* pays for the watcher's events alone */
} budget;

/* Sleep earns nothing: a server that is mostly idle would pay for it in its few requests. */
static void accrue_allowances(void)
{
    static _Thread_local uint64_t counted_cpu_ns;
    uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    uint64_t now_ns = clock_now_ns();

    allowance_accrue(&budget.allowance, now_ns, cpu_ns - counted_cpu_ns);
    allowance_accrue(&budget.following, now_ns, cpu_ns - counted_cpu_ns);
    counted_cpu_ns = cpu_ns;
}

void budget_start(void)
{
    accrue_allowances();
}

static void read_most_bytes(void)
{
    budget.most_bytes = pinning_budget_bytes(settings.in_place_bytes);
}

bool budget_has_memory(size_t bytes)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, read_most_bytes);
    return budget.pinned_bytes + bytes <= budget.most_bytes;
}

bool budget_has_time(size_t bytes, unsigned copies, bool is_staged)
{
    accrue_allowances();
    return settings.in_place_copies != OPTION_AUTO ||
           allowance_permits(&budget.allowance, bytes, copies, is_staged);
}

size_t budget_pinned_bytes(void)
{
    return budget.pinned_bytes;
}

static void count_pinned(size_t added_bytes, size_t removed_bytes)
{
    budget.pinned_bytes += added_bytes - removed_bytes;
    counting_change_in_place_bytes(added_bytes - removed_bytes);
}

void budget_charge_watch(void)
{
    allowance_add(&budget.allowance, -allowance_watch_cost_ns());
}

void budget_charge_pin(size_t bytes)
{
    count_pinned(bytes, 0);
    allowance_add(&budget.allowance, allowance_watch_cost_ns() - allowance_pin_cost_ns(bytes));
}

void budget_return_memory(size_t bytes)
{
    count_pinned(0, bytes);
}

void budget_add_saving(int64_t saved_ns)
{
    allowance_add(&budget.allowance, saved_ns);
    allowance_add(&budget.following, saved_ns);
}

bool budget_pay_for_event(void)
{
    return settings.in_place_copies != OPTION_AUTO || allowance_pay_for_event(&budget.following);
}

void budget_note_fork(void)
{
    allowance_note_fork(&budget.allowance, clock_now_ns());
}

void budget_charge_fork(void)
{
    allowance_add(&budget.allowance, -allowance_fork_cost_ns(budget.pinned_bytes));
}
