/* Asks the driver about one stream. Any thread; keeps nothing. */
#ifndef SHIM_CUDA_STREAM_FACTS_H
#define SHIM_CUDA_STREAM_FACTS_H

#include <stdbool.h>
#include <stdint.h>

#include "schema/enums.h"
#include "shim/cuda/api.h"

/* Fixed for the life of a stream. */
struct stream {
    CUstream handle; /* never 0: the default streams go by their explicit handles */
    CUcontext context;
    unsigned long long context_id;
    CUdevice device;
    enum stream_kind kind;
    bool is_green; /* its context is a green context, which shares the primary context's memory */
    int priority;
    unsigned long long id; /* CUPTI's number for it, where the driver will say */
    uint64_t serial;       /* from 1 on; no other stream of the process ever has it */
};

static inline bool stream_is_default(CUstream handle)
{
    return handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
}

/* Returns false if the driver does not know the stream or no context is current for it. */
bool stream_describe(CUstream handle, struct stream *stream);

/* Whether the stream has no unfinished work. It must not be capturing, nor another thread's. */
bool stream_is_idle(const struct stream *stream);

/* Whether work queued in `stream` waits for earlier work in `other` with no event between them. */
bool stream_waits_for(const struct stream *stream, const struct stream *other);

#endif
