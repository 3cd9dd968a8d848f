/*
 * When the program's other threads are a reason to keep a wait. Nothing shows whether another
 * thread's call comes *after* a copy that has returned, so it has to wait as if it did. That costs
 * time where the threads are independent, and never ends where a kernel is waiting for the call.
 */
#ifndef SHIM_COPY_AHEAD_THREADS_H
#define SHIM_COPY_AHEAD_THREADS_H

#include "shim/cuda/streams.h"

/* For the thread that may drop a wait in `stream`. If it is to keep it, threads_end_call follows.
 */
bool threads_forbid_dropping(const struct stream *stream);

/* For the same thread, once it has dropped the wait. */
void threads_note_drop(void);

/* The rest is for any thread. */
void threads_end_call(void);

/* Before the calling thread adds work to the stream, which is entered. */
void threads_note_work(const struct stream *stream);

/* The calling thread has been held up by another's dropped wait. */
void threads_note_delay(void);

#endif
