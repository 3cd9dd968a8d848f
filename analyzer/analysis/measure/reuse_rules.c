#include "analyzer/analysis/measure/reuse_rules.h"

#include <string.h>

#include "analyzer/base/numbers.h"
#include "common/limits.h"

#define PINNED (NO_INDEX - 1)         /* in place of a count */
#define MAX_BYTES ((uint64_t)1 << 40) /* more is no real buffer */
#define CUDA_START_NS ((uint64_t)3e8) /* the shim has run about this long when a trace begins */

static bool is_linear(const char *api)
{
    return !api || !(strstr(api, "2D") || strstr(api, "3D") || strstr(api, "Batch"));
}

bool reuse_rules_count(struct reuse_state *state, const struct model *model,
                       const struct call *call)
{
    const struct copy_call *copy = &model->copy_calls[call->copy];

    if (!copy->host_address || copy->host_memory != MEMORY_PAGEABLE ||
        (copy->direction != DIRECTION_H2D && copy->direction != DIRECTION_D2H) ||
        copy->bytes < IN_PLACE_MIN_BYTES || copy->bytes > MAX_BYTES ||
        !is_linear(model_string(model, call->api)))
        return false;
    uint32_t copies = idmap_get(&state->copies, copy->host_address);

    if (copies == NO_INDEX || copy->untouched_percent > 0)
        copies = 0;
    copies += copies < PINNED - 1;
    idmap_put(&state->copies, copy->host_address, copies);
    return copies >= in_place_copies(copy->bytes);
}

bool reuse_rules_pin(struct reuse_state *state, const struct model *model, const struct call *call,
                     bool is_staged, bool *pins)
{
    const struct copy_call *copy = &model->copy_calls[call->copy];
    uint32_t copies = idmap_get(&state->copies, copy->host_address);
    int64_t saving_ns = allowance_saving_ns(copy->bytes, is_staged);

    *pins = false;
    if (copies == PINNED) {
        allowance_add(&state->allowance, saving_ns);
        return true;
    }
    /* A trace does not say when a thread slept, so all of its time counts as work. */
    if (!state->allowance.counted_up_to_ns)
        allowance_accrue(&state->allowance, 1, 0);
    allowance_accrue(&state->allowance,
                     (uint64_t)max_ns(0, call->start_ns - model->origin_ns) + CUDA_START_NS,
                     UINT64_MAX);
    *pins = allowance_permits(&state->allowance, copy->bytes, copies, is_staged);
    if (*pins) {
        allowance_add(&state->allowance, -allowance_pin_cost_ns(copy->bytes));
        idmap_put(&state->copies, copy->host_address, PINNED);
    }
    return *pins;
}
