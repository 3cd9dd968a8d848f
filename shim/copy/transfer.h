/* A copy between pageable memory and the device that has been found fit to rewrite. */
#ifndef SHIM_COPY_TRANSFER_H
#define SHIM_COPY_TRANSFER_H

#include "shim/copy/shape.h"
#include "shim/cuda/streams.h"
#include "shim/trace/records.h"

/* The driver returns from an asynchronous pageable upload up to this size without waiting. */
#define NO_WAIT_UPLOAD_BYTES ((size_t)2 << 20)

struct transfer {
    bool is_upload;
    bool may_wait; /* whether the driver would wait for the stream's earlier work */
    size_t bytes;
    struct shape host;
    struct shape device;
    struct stream *stream;    /* the program's */
    struct call_record *call; /* what was done is noted here */
};

#endif
