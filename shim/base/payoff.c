#include "shim/base/payoff.h"

#include <sys/param.h>

#include "shim/base/clock.h"

/* Old gains cover one stall of about a scheduler's time slice, and no more. */
#define MAX_CREDIT_NS (2 * (int64_t)MILLISECOND_NS)
/* A first use may have to wake threads and warm caches. */
#define START_UP_NS (300 * MICROSECOND_NS)
/* A process that was stopped in the middle must not give the shortcut up for good. */
#define MAX_DEBT_NS (50 * MILLISECOND_NS)

/* A pause lasts this many times its loss. The first is short, since one stall may be chance. */
#define FIRST_PAUSE_FACTOR 4
#define PAUSE_FACTOR 64
/* The same by the clock, for a program that spends little of its time this way. */
#define CLOCK_FACTOR 256

void payoff_add(struct payoff *payoff, uint64_t taken_ns, uint64_t usual_ns, uint64_t now_ns)
{
    int64_t tolerated_ns = (int64_t)(MIN(usual_ns, START_UP_NS) + usual_ns / 4);

    payoff->credit_ns += (int64_t)usual_ns - (int64_t)taken_ns;
    payoff->credit_ns = MAX(payoff->credit_ns, -(int64_t)(MAX_DEBT_NS + 4 * usual_ns));
    if (payoff->credit_ns >= MAX_CREDIT_NS) {
        *payoff = (struct payoff){.credit_ns = MAX_CREDIT_NS};
    } else if (payoff->credit_ns < -tolerated_ns && !payoff->is_paused) {
        payoff->is_paused = true;
        payoff->pauses++;
        payoff->retry_ns = now_ns + CLOCK_FACTOR * (uint64_t)-payoff->credit_ns;
    }
}

bool payoff_is_paused(struct payoff *payoff, uint64_t now_ns)
{
    if (payoff->is_paused && now_ns >= payoff->retry_ns) {
        payoff->credit_ns = 0;
        payoff->is_paused = false;
    }
    return payoff->is_paused;
}

void payoff_wait(struct payoff *payoff, uint64_t usual_ns, uint64_t missed_gain_ns)
{
    uint64_t factor = payoff->pauses > 1 ? PAUSE_FACTOR : FIRST_PAUSE_FACTOR;

    if (!payoff->is_paused)
        return;
    payoff->credit_ns = MIN(0, payoff->credit_ns + (int64_t)(usual_ns / factor + missed_gain_ns));
    payoff->is_paused = payoff->credit_ns < 0;
}
