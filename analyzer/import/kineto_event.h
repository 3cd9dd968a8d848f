/* One element of a PyTorch profiler trace, and its way into the staging tables. One thread. */
#ifndef ANALYZER_IMPORT_KINETO_EVENT_H
#define ANALYZER_IMPORT_KINETO_EVENT_H

#include "analyzer/import/staging.h"

enum kineto_number {
    KINETO_START_NS,
    KINETO_DURATION_NS,
    KINETO_PID,
    KINETO_TID,
    KINETO_DEVICE,
    KINETO_CONTEXT,
    KINETO_STREAM,
    KINETO_CORRELATION,
    KINETO_GRAPH,
    KINETO_BYTES,
    KINETO_BLOCKS,
    KINETO_BLOCK_THREADS,
    KINETO_EVENT,
    KINETO_RECORD_STREAM, /* where, and by which call, the awaited event was recorded */
    KINETO_RECORD_CORRELATION,
    KINETO_SM_COUNT,
    KINETO_CC_MAJOR,
    KINETO_CC_MINOR,
    KINETO_NUMBER_COUNT,
};

/* An element of "traceEvents" or of "deviceProperties". What it lacks is ABSENT or empty. */
struct kineto_event {
    int64_t numbers[KINETO_NUMBER_COUNT];
    char phase[4];
    char category[32];
    char label[256]; /* args.name */
    char name[NAME_LIMIT_BYTES + 1];
};

struct kineto_sink {
    struct staging *staging;
    sqlite3_stmt *work, *call, *arguments, *range, *frame, *process, *device;
};

void kineto_sink_open(struct kineto_sink *sink, struct staging *staging);
void kineto_sink_close(struct kineto_sink *sink);

/* Events of no use to a trace are ignored. */
void kineto_add_event(struct kineto_sink *sink, const struct kineto_event *event);
void kineto_add_device(struct kineto_sink *sink, const struct kineto_event *event);

#endif
