/*
 * A ring: pinned memory that a copy's bytes pass through, a private stream for the DMAs, and the
 * events that say when a part of the memory may be used again. One thread holds a ring at a time,
 * and has its context current.
 */
#ifndef SHIM_COPY_DEVICE_RING_H
#define SHIM_COPY_DEVICE_RING_H

#include <stdatomic.h>

#include "shim/copy/transfer/transfer.h"

#define MAX_CHUNKS_IN_FLIGHT 32

struct ring {
    atomic_bool held;
    char *memory; /* NULL until the ring is built */
    size_t bytes;
    struct stream stream;        /* its handle is NULL while the ring has no streams and events */
    struct stream commit_stream; /* created by the first upload that lands */
    CUevent marker; /* recorded behind the earlier work in the program's stream, or a commit */
    struct stream_mark before_marker;
    CUevent chunk_done[MAX_CHUNKS_IN_FLIGHT];
    size_t chunk_end[MAX_CHUNKS_IN_FLIGHT];
    unsigned submitted_chunks;
    unsigned retired_chunks;
    size_t retired_up_to; /* the `end` of the last chunk known to be done */
    size_t run_start;     /* where the chunks began that have since followed without a break */
};

/* Builds whatever the ring lacks; with 0 bytes, all but memory. Returns reason_none, or why not. */
enum reason ring_build(struct ring *ring, size_t ring_bytes, int numa_node);
bool ring_build_commit_stream(struct ring *ring);

/* Destroys the streams and events, which take device memory, unless chunks are in flight. Keeps the
 * memory: unpinning waits for kernels. Needs no current context. Returns whether there were any. */
bool ring_free_device_memory(struct ring *ring);

/* Frees the memory once the context, and with it the rest, is gone. */
void ring_discard(struct ring *ring);

static inline unsigned ring_in_flight(const struct ring *ring)
{
    return ring->submitted_chunks - ring->retired_chunks;
}

/* Whether another chunk may be queued now. After a long run the stream must first drain. */
bool ring_has_room(const struct ring *ring);

/* Queues the DMAs for bytes [offset, offset + bytes) of `device`, which lie packed at `pinned`. */
CUresult ring_queue_dma(struct transfer *transfer, enum role role, const struct stream *stream,
                        const struct shape *device, size_t offset, size_t bytes, char *pinned);

/* Closes a chunk: once what is now in `stream` is done, retired_up_to becomes `end`. */
CUresult ring_close_chunk(struct ring *ring, CUstream stream, size_t end);

/* Retires the chunks that are done, without waiting. */
CUresult ring_retire(struct ring *ring);

/* Waits for the oldest chunk in flight, and retires it. */
CUresult ring_await_chunk(struct ring *ring);

/* Records the marker in the program's stream, and polls it. */
CUresult ring_place_marker(struct ring *ring, const struct stream *stream, bool *has_passed);

/* Sets `*done` to whether the marker has passed, without waiting. */
CUresult ring_poll_marker(struct ring *ring, bool *done);

/* Waits until the private stream is empty. Returns false if the driver will not say that it is. */
bool ring_quiesce(struct ring *ring);

/* Ends the hold, unless `failure` has left DMAs that cannot be accounted for. */
void ring_release(struct ring *ring, enum reason failure);

#endif
