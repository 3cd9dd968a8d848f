/*
 * The time that pinning may still cost. It grows by what pinned buffers save and by a 400th of
 * the time in which the program works, and shrinks by what watching, pins and forks cost. So a
 * program in which pinning never pays loses little to it. For the shim and for `predict`. Any
 * thread. Starts as zeros; pure but for its own state.
 */
#ifndef COMMON_ALLOWANCE_H
#define COMMON_ALLOWANCE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct allowance {
    atomic_long left_ns;
    atomic_ulong counted_up_to_ns;
    atomic_ulong accrues_from_ns;
};

/* Estimates. A pin's cost includes its release; `is_staged` is how the copy would go otherwise. */
int64_t allowance_pin_cost_ns(size_t bytes);
int64_t allowance_watch_cost_ns(void); /* the part of it that is spent before the pin */
int64_t allowance_fork_cost_ns(size_t pinned_bytes);
int64_t allowance_saving_ns(size_t bytes, bool is_staged);

/* Adds the share of the time since the last call, or of `worked_ns` if that is less. */
void allowance_accrue(struct allowance *allowance, uint64_t now_ns, uint64_t worked_ns);

/* A saving, or with a negative time a cost. */
void allowance_add(struct allowance *allowance, int64_t ns);

/* The next fork may come soon and end every pin, so what is left is given up, and for a minute only
 * savings count. A debt stays. */
void allowance_note_fork(struct allowance *allowance, uint64_t now_ns);

/* Takes the cost of one of the page watcher's events. Returns false if that much is not left. */
bool allowance_pay_for_event(struct allowance *allowance);

/* Whether a buffer may be pinned. What a pin would have saved on its `copies` so far counts too. */
bool allowance_permits(const struct allowance *allowance, size_t bytes, unsigned copies,
                       bool is_staged);

#endif
