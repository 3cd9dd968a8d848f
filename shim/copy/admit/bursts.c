#include "shim/copy/admit/bursts.h"

#include "common/limits.h"

bool bursts_count(struct bursts *bursts, size_t bytes, uint64_t now_ns)
{
    if (now_ns > atomic_exchange(&bursts->last_ns, now_ns) + BURST_GAP_NS)
        bursts->last_was_long = atomic_exchange(&bursts->bytes, 0) >= LONG_BURST_BYTES;
    return atomic_fetch_add(&bursts->bytes, bytes) + bytes >= LONG_BURST_BYTES ||
           bursts->last_was_long;
}
