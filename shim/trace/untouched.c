#include "shim/trace/untouched.h"

#include "shim/base/bytes.h"
#include "shim/base/pages.h"

#define MAX_SAMPLES 4

void untouched_estimate(struct copy_outcome *copy)
{
    if (copy->bytes < MIB)
        return;
    size_t samples = clamp(copy->bytes / (2 * MIB), 1, MAX_SAMPLES);
    int faults = pages_count_untouched((const char *)copy->host_address, copy->bytes,
                                       copy->direction == DIRECTION_D2H, (unsigned)samples);

    copy->has_untouched_bytes = faults >= 0;
    copy->untouched_bytes = copy->bytes * (size_t)MAX(faults, 0) / samples;
}
