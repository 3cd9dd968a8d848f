/* What earlier work was unfinished when each call began. Pure. */
#ifndef ANALYZER_ANALYSIS_MEASURE_BACKLOG_H
#define ANALYZER_ANALYSIS_MEASURE_BACKLOG_H

#include "analyzer/analysis/measure/graph.h"

struct backlog {
    bool own_stream : 1;    /* work that the call's had to follow */
    bool other_kernels : 1; /* a kernel on its device that it did not have to follow */
    bool host_writer : 1;   /* in its process: a host function, graph, external wait or download */
    bool pinned_copy : 1;   /* in its process, in either direction */
};

/* One for each of the model's calls; the caller frees them. */
struct backlog *backlog_find(const struct graph *graph);

#endif
