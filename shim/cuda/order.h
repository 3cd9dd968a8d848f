/*
 * Which work in other streams a stream has been told to wait for, through events. A link that is
 * not remembered is missing: no stream is thought to wait for more than it does. Any thread.
 */
#ifndef SHIM_CUDA_ORDER_H
#define SHIM_CUDA_ORDER_H

#include "shim/cuda/streams.h"

/* After the call has succeeded. `mark` was taken before it, and the stream is still entered. */
void order_note_record(CUevent event, const struct stream *stream, struct stream_mark mark);
void order_note_wait(CUevent event, struct stream *stream);

/* The handle stands for a new event; or any event may have been recorded unseen, as by a graph. */
void order_forget_event(CUevent event);
void order_forget_events(void);

/* A mark that is later than any taken so far. */
struct stream_mark order_new_mark(void);

/* Whether new work in `stream`, which is entered, waits for `other` as it was at `mark`. */
bool order_follows(const struct stream *stream, const struct stream *other,
                   struct stream_mark mark);

#endif
