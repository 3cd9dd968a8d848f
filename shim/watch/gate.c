#include "shim/watch/gate.h"

#include <limits.h>

#include "shim/base/clock.h"
#include "shim/base/thread.h"

#define CLOSING_LIMIT_NS MILLISECOND_NS
/* The child of a bare clone finds the gate as it was, and has no thread to open it. */
#define ENTERING_LIMIT_NS (10 * SECOND_NS)

static struct {
    atomic_uint changes;
    atomic_uint is_closed; /* a futex */
    atomic_uintptr_t start;
    atomic_uintptr_t end;
} gate;

static bool is_closed_for(struct range range)
{
    return gate.is_closed && ranges_meet(range, (struct range){gate.start, gate.end});
}

/* A change counts itself and then reads the gate; gate_close sets it and then reads the count. */
void gate_enter(struct range range)
{
    uint64_t since_ns = 0;

    for (gate.changes++; is_closed_for(range); gate.changes++) {
        since_ns = since_ns ? since_ns : clock_now_ns();
        if (clock_now_ns() - since_ns > ENTERING_LIMIT_NS)
            return;
        gate.changes--;
        futex_wait(&gate.is_closed, 1, CLOSING_LIMIT_NS);
    }
}

void gate_leave(void)
{
    gate.changes--;
}

bool gate_is_quiet(void)
{
    return gate.changes == 0;
}

bool gate_close(struct range range)
{
    uint64_t deadline_ns = clock_now_ns() + CLOSING_LIMIT_NS;

    gate.start = range.start;
    gate.end = range.end;
    gate.is_closed = 1;
    for (struct backoff backoff = {0}; !gate_is_quiet(); backoff_pause(&backoff)) {
        if (clock_now_ns() > deadline_ns) {
            gate_open();
            return false;
        }
    }
    return true;
}

void gate_open(void)
{
    gate.is_closed = 0;
    futex_wake(&gate.is_closed, INT_MAX);
}
