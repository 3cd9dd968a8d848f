/* Whether rewriting a copy would save time. Each function returns reason_none, or why it would not.
 * Any thread. */
#ifndef SHIM_COPY_ADMIT_GAIN_H
#define SHIM_COPY_ADMIT_GAIN_H

#include "common/host/cores.h"
#include "shim/copy/device/context.h"
#include "shim/copy/transfer/request.h"

/* Once, after the settings are loaded. Also sizes the workers. */
void gain_start(struct core_limits cores);

/* No smaller copy is staged; SIZE_MAX where none at all is. */
extern size_t gain_least_bytes;

/* Why a copy below that is not. */
enum reason gain_reason_below_least(void);

enum reason gain_judge_workers(size_t bytes);

/* For the hooks' fast path: asks nothing of the driver. Call it once for each copy. */
static inline enum reason gain_judge_size(const struct request *request)
{
    size_t bytes = shape_bytes(&request->from.shape);

    if (bytes < gain_least_bytes)
        return REASON_SMALL;
    return gain_judge_workers(bytes);
}

/* Whether the request should go to the driver with no question asked about it; see churn.h. */
bool gain_driver_is_contended(const struct request *request);

/* `typical_bytes` is the transfer's size, or the mean size in its batch. */
enum reason gain_judge_transfer(const struct transfer *transfer, size_t typical_bytes);

/* Counts `bytes` towards the context's warm-up. */
enum reason gain_judge_context(struct context *context, size_t bytes);

#endif
