/*
 * Which copies of a trace the shim would make in place. A trace shows a buffer's address, and at
 * times that its pages were new. It does not show whether the machine lets the shim pin it, nor
 * every free and fork, so this is the best that can happen. Pure.
 */
#ifndef ANALYZER_ANALYSIS_MEASURE_REUSE_RULES_H
#define ANALYZER_ANALYSIS_MEASURE_REUSE_RULES_H

#include "analyzer/base/idmap.h"
#include "analyzer/model/model.h"
#include "common/allowance.h"

/* One process's. Starts as zeros. */
struct reuse_state {
    struct idmap copies; /* by host address */
    struct allowance allowance;
};

/* Counts a call. Returns whether its buffer has been copied often enough to be pinned. */
bool reuse_rules_count(struct reuse_state *state, const struct model *model,
                       const struct call *call);

/* For such a call. Returns whether the buffer is pinned, and in `pins` whether this call does it.
 */
bool reuse_rules_pin(struct reuse_state *state, const struct model *model, const struct call *call,
                     bool is_staged, bool *pins);

#endif
