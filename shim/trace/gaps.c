#include "shim/trace/gaps.h"

#include <stdatomic.h>

#include "shim/base/clock.h"

static struct {
    atomic_ulong records;
    atomic_ulong since_ns;
    const char *_Atomic detail;
} gaps[gap_count];

void gaps_note(enum gap gap, uint64_t records, const char *detail)
{
    gaps[gap].records += records;
    if (!gaps[gap].since_ns) {
        gaps[gap].detail = detail;
        gaps[gap].since_ns = clock_now_ns();
    }
}

bool gaps_read(enum gap gap, struct gap_note *note)
{
    if (!gaps[gap].since_ns)
        return false;
    *note = (struct gap_note){gaps[gap].records, gaps[gap].since_ns, gaps[gap].detail};
    return true;
}
