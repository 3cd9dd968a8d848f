/*
 * The program's streams, and what it has queued in each as far as the hooks can tell. pending.h
 * asks the questions. Any thread may call these. No lock is held across a driver call.
 */
#ifndef SHIM_CUDA_STREAMS_H
#define SHIM_CUDA_STREAMS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "shim/cuda/stream_facts.h"

/* What queued work may do while it is unfinished. */
enum effect {
    EFFECT_HOLDS_SMS = 1 << 0,   /* may occupy every SM for as long as it likes */
    EFFECT_WRITES_HOST = 1 << 1, /* may write host memory, or wait for someone who does */

    /* These are noted only for run-ahead. */
    EFFECT_SHARES_HOST = 1 << 2, /* may read or write memory that the host can see */
    EFFECT_UNTRIED = 1 << 3,     /* a kernel's first launch, so it may never end by itself */
};

/* The work that was queued up to some moment. */
struct stream_mark {
    uint64_t queued;
};

/* While this is false, a wait has nothing to drain. */
extern atomic_bool streams_have_work;

/* `announce` hears of each stream once, when it is first seen. */
void streams_start(void (*announce)(const struct stream *stream));

/* Announces again each stream that still exists. */
void streams_announce_all(void);

/* For the child of a fork, where the lock may belong to a thread that is gone. */
void streams_abandon(void);

/*
 * Call before handing the driver work with these effects (or none), and streams_leave after.
 * Returns NULL for a stream that the driver does not know.
 */
struct stream *streams_enter(CUstream handle, unsigned effects);
void streams_leave(struct stream *stream, unsigned effects);

/* Take a mark before waiting for a stream or context; pass it back if the wait succeeds. */
struct stream_mark streams_mark(void);
void streams_drained(struct stream *stream, struct stream_mark mark);
void streams_context_drained(CUcontext context, struct stream_mark mark);

/* From now on, work with these effects counts as always pending. */
void streams_assume_always(unsigned effects);

/* The program has called a function that may have done anything: all work counts as pending, and
 * no stream or context is used again unless the program has just named it. */
void streams_note_unknown_call(void);
bool streams_saw_unknown_call(void);

void streams_capture_begins(struct stream *stream);
void streams_capture_may_have_ended(struct stream *stream);
bool streams_capture_active(void);

/* Call before the stream is destroyed. Its unfinished work counts until its context is drained. */
void streams_forget(CUstream handle);

/* Call around anything that may destroy a context. The next four stand between these two. */
void streams_teardown_begin(void);
void streams_teardown_end(void);

/* Finds out which of a live context's work is finished. */
void streams_query_context(CUcontext context);

/* A context's work ends with it. A green context's may go on, and counts as the primary's. */
void streams_context_ended(CUcontext context);
void streams_green_context_ended(CUcontext context, CUcontext primary);

/* The device's primary context has ended, and its green contexts with it. */
void streams_green_contexts_ended(CUdevice device);

/* Returns true if no context will be destroyed before streams_end_borrowing. Does not wait. */
bool streams_begin_borrowing(void);
void streams_end_borrowing(void);

#endif
