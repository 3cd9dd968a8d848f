/*
 * What the shim, with its default settings, would do with each copy of a trace. Sizes come from
 * common/limits.h, as the shim's do. Where the shim recorded the trace and gave a reason of its
 * own, that stands. A trace does not show whether userfaultfd is to be had, whether a result is
 * read at once, or whether kernels other than NCCL's use pinned memory: `ahead` is the best that
 * can happen. Pure.
 */
#ifndef ANALYZER_ANALYSIS_MEASURE_SHIM_RULES_H
#define ANALYZER_ANALYSIS_MEASURE_SHIM_RULES_H

#include "analyzer/analysis/measure/backlog.h"

/* As in a trace's copy_calls. The action is action_none where the trace cannot tell. A
 * copy on ROCm, where there is no shim, is passed without a reason. */
struct treatment {
    uint8_t action; /* enum action */
    uint8_t reason; /* enum reason: why the shim would not do more, if it could */
};

struct copy_forecast {
    struct treatment exact;
    struct treatment ahead;
    struct treatment unpinned; /* as `exact`, on a machine where nothing is pinned in place */
    bool sets_up : 1;          /* it ends the warm-up, and pays for the shim's set-up */
    bool wakes_workers : 1;    /* it is rewritten after a pause */
    bool drops_sync : 1;       /* in run-ahead, a stream synchronization behind it would not wait */
    bool follows_pinned : 1;   /* a copy of pinned memory was unfinished when it began */
    bool pins : 1;             /* it pays for pinning its buffer in place */
    bool lands : 1;            /* it goes in place, while earlier work still runs */
};

struct shim_forecast {
    struct copy_forecast *copies; /* by the model's copy_calls */
    struct backlog *backlog;      /* by its calls */
    uint64_t landing_bytes;
    enum reason ahead_kept_for; /* why run-ahead would first keep a large copy's wait */
};

void shim_forecast_make(const struct graph *graph, struct shim_forecast *forecast);
void shim_forecast_free(struct shim_forecast *forecast);

/* For a copy on the GPU. One whose call is not in the trace is judged by its memory and size. */
struct copy_forecast shim_forecast_of(const struct shim_forecast *forecast,
                                      const struct model *model, const struct op *op);

static inline bool treatment_rewrites(struct treatment treatment)
{
    return treatment.action != action_none && treatment.action != ACTION_PASSED;
}

#endif
