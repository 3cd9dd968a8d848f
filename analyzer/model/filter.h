/* Narrows a model to part of its trace. Whatever is computed afterwards sees only that part. */
#ifndef ANALYZER_MODEL_FILTER_H
#define ANALYZER_MODEL_FILTER_H

#include "analyzer/model/model.h"

/* A zeroed filter keeps everything. */
struct filter {
    int64_t *devices; /* ids */
    size_t device_count;
    int64_t *streams; /* ids, as the program sees its streams */
    size_t stream_count;
    int64_t from_ns;   /* both from the model's origin */
    int64_t to_ns;     /* 0 for the end */
    const char *range; /* work queued inside NVTX ranges of this name, or matching this glob */
};

bool filter_is_set(const struct filter *filter);

/* Drops the other ops and marks the other calls and devices. An op that crosses the window's edge
 * is cut there, and its bytes in proportion. */
void filter_apply(const struct filter *filter, struct model *model);

#endif
