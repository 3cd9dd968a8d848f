/* Turns the shim's own records and facts into rows. The writer thread only. */
#ifndef SHIM_TRACE_ROWS_H
#define SHIM_TRACE_ROWS_H

#include "shim/cuda/device.h"
#include "shim/trace/links.h"
#include "shim/trace/queue.h"
#include "shim/trace/store.h"

#define MAX_DEVICES 64

/* Gathered by the thread that starts CUDA, since the writer never calls the driver. */
struct process_facts {
    uint64_t start_ns;
    int driver_version;
    uint32_t cupti_version;
    unsigned usable_cores;
    int rank;
    int device_count;
    struct device_facts devices[MAX_DEVICES];
};

void rows_store_process(struct store *store, const struct process_facts *facts);
void rows_store_record(struct store *store, struct links *links, const struct record *record);

/* The gaps, and the time up to which the trace now reaches. */
void rows_store_progress(struct store *store, bool clean_exit);

#endif
