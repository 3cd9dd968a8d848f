/* Where a device's time went. All times are lengths of unions. */
#ifndef ANALYZER_ANALYSIS_MEASURE_OVERLAP_H
#define ANALYZER_ANALYSIS_MEASURE_OVERLAP_H

#include "analyzer/analysis/measure/work.h"

struct overlap {
    uint64_t kernels;
    uint64_t copies; /* a rewritten call counts once */
    uint64_t copy_bytes;
    int64_t start_ns; /* of the first kernel or copy */
    int64_t end_ns;   /* of the last */
    int64_t span_ns;  /* the recorded time between the two */
    int64_t kernel_busy_ns;
    int64_t copy_busy_ns;
    int64_t overlap_ns;
};

/* A kind of work that is shown beside the overlap and takes no part in it. */
struct other_work {
    uint64_t count;
    uint64_t bytes;
    struct cover busy;
};

struct other_figures {
    struct other_work memsets;
    struct other_work overhead; /* the shim's commits, snapshots and read-backs */
    struct other_work migrations;
    uint64_t nccl_kernels;
    int64_t overlap_without_nccl_ns;
    int64_t nccl_only_ns; /* with no other kernel and no copy running */
};

struct overlap overlap_measure(const struct work *work);
struct other_figures overlap_measure_other(const struct work *work);

int64_t overlap_compute_only_ns(const struct overlap *overlap);
int64_t overlap_copy_only_ns(const struct overlap *overlap);
int64_t overlap_idle_ns(const struct overlap *overlap);

/* Each is NAN where its divisor is zero. */
double overlap_hidden_share(const struct overlap *overlap); /* of the copy time */
double overlap_kernel_share(const struct overlap *overlap); /* of the kernel time */
double overlap_efficiency(const struct overlap *overlap);   /* of the smaller of the two */

/* Adds up the figures of devices or traces; start_ns and end_ns lose their meaning. */
void overlap_add(struct overlap *sum, const struct overlap *part);

/* Whether the op counts as a further copy: all but the later chunks of a call do. `seen` has an
 * entry for each call, false at first. */
bool overlap_counts_copy(const struct op *op, bool *seen);

bool overlap_is_nccl_kernel(const char *name);

#endif
