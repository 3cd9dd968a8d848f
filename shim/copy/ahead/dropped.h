/*
 * The dropped waits that the GPU has yet to catch up with, and the ways of making up for them. Each
 * is ordered behind the one before, in whichever stream or context, so one event stands for all.
 * Any thread. None of these waits for more than a dropped wait would have.
 */
#ifndef SHIM_COPY_AHEAD_DROPPED_H
#define SHIM_COPY_AHEAD_DROPPED_H

#include "shim/cuda/streams.h"

/* False once all are known to be over. Asks nothing of the driver. */
bool dropped_any(void);

/* Asks the driver whether they are over, and does not wait. */
void dropped_poll(void);

/* The thread that dropped the last of them. */
int dropped_thread(void);

/* Whether a thread is making up for them, so that no more should be dropped. */
bool dropped_are_awaited(void);

/*
 * For one thread at a time. From dropped_begin on, other threads' new work waits for dropped_end.
 * That drops a wait for all that is then in `stream`, unless `stream` is NULL, and returns false if
 * it could not. `*event` is created if need be; it must last until dropped_forget.
 */
void dropped_begin(void);
bool dropped_end(struct stream *stream, CUevent *event);
void dropped_forget(CUevent event);

/* These two return whether the calling thread was held up by another thread's dropped wait. */

/* Sees to it that new work in the stream, which is entered, runs after them. */
bool dropped_order_before(struct stream *stream);
bool dropped_make_up(void);

/* Waits until they are over, or until `event` (if NULL, `stream`) is done. */
void dropped_make_up_for_query(CUevent event, CUstream stream);

#endif
