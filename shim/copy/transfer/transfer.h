/* A copy between pageable memory and the device that has been found fit to rewrite. */
#ifndef SHIM_COPY_TRANSFER_TRANSFER_H
#define SHIM_COPY_TRANSFER_TRANSFER_H

#include "shim/copy/transfer/shape.h"
#include "shim/cuda/streams.h"

struct transfer {
    /* From the call. */
    struct stream *stream; /* the program's; NULL if the driver does not know it */
    uint64_t call_id;      /* in the trace, or 0 */
    bool is_async;
    bool is_in_batch;
    bool follows_entry; /* of the same batch, which has found the stream's earlier work done */

    /* From admitting it. */
    bool is_upload;
    bool may_wait;        /* whether the driver would wait for the stream's earlier work */
    bool is_small;        /* staging would not gain */
    bool is_fresh;        /* its host side is linear, and has pages that will fault */
    bool follows_closely; /* on another copy, so that workers may be awake */
    size_t bytes;
    struct shape host;
    struct shape device;

    /* Counted as it is carried out. */
    uint32_t chunks;
    size_t landed_bytes;
};

#endif
