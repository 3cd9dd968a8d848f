#include "analyzer/predict/cold_cache.h"

#include <math.h>
#include <stdlib.h>

#include "analyzer/base/alloc.h"

/* The most that the benchmark's jobs show: PyTorch's code after each of a model's weights. */
#define REFILL_NS_PER_BYTE 0.1
#define LONGEST_REFILL_NS 700e3

static double refill_ns(const struct recording *recording, const struct call *call)
{
    if (call->kind != CALL_COPY ||
        !treatment_rewrites(recording->forecast.copies[call->copy].exact))
        return 0;
    return REFILL_NS_PER_BYTE * (double)recording->model->copy_calls[call->copy].bytes;
}

double cold_cache_most_ns(const struct recording *recording)
{
    /* By call: how much of the refill is still to come when it returns. */
    float *left_ns = alloc_zeroed(recording->end_call, sizeof *left_ns);
    double total_ns = 0;

    for (uint32_t i = recording->first_call; i < recording->end_call; i++) {
        if (!recording->steps[i].is_replayed)
            continue;
        uint32_t previous = recording_previous(recording, i);
        double before_ns = previous == NO_INDEX ? 0 : (double)left_ns[previous];
        double spent_ns = fmin(before_ns, (double)recording_gap_ns(recording, i));
        double after_ns = before_ns - spent_ns + refill_ns(recording, &recording->model->calls[i]);

        total_ns += spent_ns;
        left_ns[i] = (float)fmin(after_ns, LONGEST_REFILL_NS);
    }
    free(left_ns);
    return total_ns;
}
