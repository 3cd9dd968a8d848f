/*
 * What `doctor` learns by using the GPU. The driver is only ever loaded in a child process, so
 * that one which hangs or crashes becomes a finding, and so that the shim can be preloaded there.
 */
#ifndef ANALYZER_DOCTOR_PROBE_H
#define ANALYZER_DOCTOR_PROBE_H

#include <stdbool.h>
#include <stdint.h>

#define PROBE_TIME_LIMIT_S 120
#define PROBE_SIZE_COUNT 5
#define PROBE_LARGEST_BYTES (128ULL << 20)
#define PROBE_UNTOUCHED_BYTES (16ULL << 20)
#define PROBE_TEXT_BYTES 256

/* The hidden flag of `doctor` that makes it the child. Its value is an enum probe_task. */
#define PROBE_FLAG "internal-probe"

enum probe_task {
    PROBE_FACTS,
    PROBE_MEASURE_BARE,
    PROBE_MEASURE_SHIM,
};

/* How far the child came. Each stage implies the earlier ones. */
enum probe_stage {
    STAGE_NONE,
    STAGE_LOADED,
    STAGE_STARTED,
    STAGE_DEVICE_EXISTS,
    STAGE_CONTEXT,
    STAGE_MEASURED,
};

/* Medians, by size. Each copy is timed until the device has finished it. */
struct copy_times {
    int64_t upload_ns[PROBE_SIZE_COUNT];
    int64_t download_ns[PROBE_SIZE_COUNT];
};

struct probe {
    enum probe_stage stage;
    char failure[PROBE_TEXT_BYTES]; /* what stopped it; empty if nothing did */
    bool died;
    int driver_version;
    int device_count;
    int copy_engines;
    int kernels_reach_pageable;
    char device_name[PROBE_TEXT_BYTES];
    bool can_pin; /* as much as the shim would pin */
    struct copy_times pageable;
    /* Every page faults: from shared memory that was just mapped, and into new private memory. */
    int64_t untouched_upload_ns;
    int64_t untouched_download_ns;
    /* The rest comes from PROBE_MEASURE_BARE alone. A time is -1 if it could not be measured. */
    struct copy_times pinned;
    int64_t duplex_ns;      /* the largest size, both ways at once */
    int64_t device_copy_ns; /* the largest size, within the device */
    int64_t launch_ns;      /* one of many empty kernels, back to back */
    int64_t kernel_latency_ns;
};

extern const uint64_t probe_sizes[PROBE_SIZE_COUNT];

/* Runs the task in a child and waits for it. */
void probe_run(enum probe_task task, int device, struct probe *probe);

#endif
