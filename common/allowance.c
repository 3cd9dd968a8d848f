#include "common/allowance.h"

#include <sys/param.h>

/* A program whose buffers keep moving spends all of this, and may lose twice as much. */
#define TIME_SHARE 400
#define MAX_COPIES 1000000U /* keeps a product in range */
/* A long pause or a long gain must not pay for a long run of losses. */
#define MAX_ACCRUED_NS 10000000
#define MAX_SAVED_NS 500000000
#define PAUSE_AFTER_FORK_NS 60000000000U

#define PIN_NS 700000
#define PIN_NS_PER_MIB 110000
#define WATCH_NS 100000
#define EVENT_NS 20000
#define FORK_NS_PER_MIB 550000 /* the kernel copies pinned pages at once */
#define DRIVER_SAVING_NS_PER_MIB 50000
#define STAGING_SAVING_NS 20000
#define STAGING_SAVING_NS_PER_MIB 2000

static int64_t at_rate(size_t bytes, size_t ns_per_mib)
{
    return (int64_t)((bytes >> 10) * ns_per_mib >> 10);
}

int64_t allowance_pin_cost_ns(size_t bytes)
{
    return PIN_NS + at_rate(bytes, PIN_NS_PER_MIB);
}

int64_t allowance_watch_cost_ns(void)
{
    return WATCH_NS;
}

int64_t allowance_fork_cost_ns(size_t pinned_bytes)
{
    return at_rate(pinned_bytes, FORK_NS_PER_MIB);
}

int64_t allowance_saving_ns(size_t bytes, bool is_staged)
{
    return is_staged ? STAGING_SAVING_NS + at_rate(bytes, STAGING_SAVING_NS_PER_MIB)
                     : at_rate(bytes, DRIVER_SAVING_NS_PER_MIB);
}

void allowance_accrue(struct allowance *allowance, uint64_t now_ns, uint64_t worked_ns)
{
    uint64_t counted_ns = atomic_exchange(&allowance->counted_up_to_ns, now_ns);
    uint64_t since_ns = MAX(counted_ns, allowance->accrues_from_ns);
    int64_t room_ns = MAX_ACCRUED_NS - allowance->left_ns;

    if (since_ns && since_ns < now_ns && room_ns > 0)
        allowance->left_ns += MIN((int64_t)MIN(now_ns - since_ns, worked_ns) / TIME_SHARE, room_ns);
}

void allowance_add(struct allowance *allowance, int64_t ns)
{
    if (ns < 0 || allowance->left_ns < MAX_SAVED_NS)
        allowance->left_ns += ns;
}

void allowance_note_fork(struct allowance *allowance, uint64_t now_ns)
{
    int64_t left_ns = allowance->left_ns;

    allowance->accrues_from_ns = now_ns + PAUSE_AFTER_FORK_NS;
    if (left_ns > 0)
        allowance->left_ns -= left_ns;
}

bool allowance_pay_for_event(struct allowance *allowance)
{
    if (allowance->left_ns < EVENT_NS)
        return false;
    allowance->left_ns -= EVENT_NS;
    return true;
}

bool allowance_permits(const struct allowance *allowance, size_t bytes, unsigned copies,
                       bool is_staged)
{
    int64_t missed_ns = MIN(copies, MAX_COPIES) * allowance_saving_ns(bytes, is_staged);

    return allowance->left_ns + missed_ns >= allowance_pin_cost_ns(bytes);
}
