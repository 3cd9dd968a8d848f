/*
 * The program's buffers that are watched or pinned. A buffer is *lost* as soon as any of its pages
 * may have been replaced. From then on no copy uses it, and the registrar releases its pin at the
 * next moment in which the GPU is idle. Any thread; one thread at a time holds a buffer.
 */
#ifndef SHIM_COPY_INPLACE_BUFFERS_H
#define SHIM_COPY_INPLACE_BUFFERS_H

#include "shim/copy/inplace/registrar.h"
#include "shim/copy/inplace/reuse.h"

struct buffer {
    atomic_bool is_taken; /* the row is in use */
    atomic_bool is_held;
    atomic_bool is_lost;
    atomic_uintptr_t inner_start; /* its inner pages, for threads that do not hold it */
    atomic_uintptr_t inner_end;
    struct reuse *_Atomic reuse; /* NULL once it is lost, or if no count led to it */
    atomic_ulong used_ns;
    atomic_bool has_paid;           /* it has saved more than its pin cost */
    atomic_uint unfilled_downloads; /* of run-ahead's; its pin and its alias stay for those */

    /* The holder's. */
    struct pin pin;
    bool is_pinned;
    size_t budget_bytes;
    int64_t saved_ns;
    unsigned longer_copies; /* than the pin, less those that it served */
};

static inline struct range buffer_inner_pages(const struct buffer *buffer)
{
    return (struct range){buffer->inner_start, buffer->inner_end};
}

/* Once, before the rest. Begins to listen to the program's events, and starts no thread. */
void buffers_listen(void);

/* Whether there is memory and time to pin this much; see allowance_permits. */
bool buffers_can_afford(size_t bytes, unsigned copies, bool is_staged);

/* Starts the watcher and the registrar on the first call. Returns whether they run. */
bool buffers_start(void);

/* Begins to watch a buffer, and returns it held; or NULL and why. `reuse` may be NULL. */
struct buffer *buffers_watch(struct range range, CUcontext context, struct reuse *reuse,
                             enum reason *refusal);

/* The buffer of this row, unless it is lost, another context's or held by another thread. */
struct buffer *buffers_hold(struct reuse *reuse, uintptr_t start, CUcontext context);
void buffers_release(struct buffer *buffer);

/* The rest is for the holder. */

/* Pins `range`, which the calling thread is copying. After a failure other than REASON_BUSY, the
 * buffer is lost. */
enum reason buffers_pin(struct buffer *buffer, struct range range);

void buffers_note_saving(struct buffer *buffer, int64_t saved_ns);

/* Any thread. */
void buffers_lose(struct buffer *buffer, enum reason cause);

#endif
