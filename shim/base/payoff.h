/*
 * Whether a shortcut pays for itself. Its gains and losses are added up, and it is paused once it
 * has lost more than it lately won. Time spent without it earns the loss back slowly, so trying it
 * again costs a small share of that time. Pure; starts as zeros; the caller supplies the lock.
 */
#ifndef SHIM_BASE_PAYOFF_H
#define SHIM_BASE_PAYOFF_H

#include <stdbool.h>
#include <stdint.h>

struct payoff {
    int64_t credit_ns;
    uint64_t retry_ns; /* when a pause ends even if the loss has not been earned back */
    unsigned pauses;   /* since the credit was last full */
    bool is_paused;
};

/* The shortcut has taken `taken_ns`, where the usual way would have taken `usual_ns`. */
void payoff_add(struct payoff *payoff, uint64_t taken_ns, uint64_t usual_ns, uint64_t now_ns);

bool payoff_is_paused(struct payoff *payoff, uint64_t now_ns);

/* While it is paused: the usual way has taken `usual_ns`, of which it would have saved some. */
void payoff_wait(struct payoff *payoff, uint64_t usual_ns, uint64_t missed_gain_ns);

#endif
