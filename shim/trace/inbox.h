/* The process's one record queue, and whether it is taking records. Any thread. */
#ifndef SHIM_TRACE_INBOX_H
#define SHIM_TRACE_INBOX_H

#include "shim/trace/queue.h"

enum inbox_state {
    INBOX_CLOSED,
    INBOX_WAITING, /* before the window: only what describes streams is taken */
    INBOX_RECORDING,
};

extern struct queue inbox;
extern _Atomic enum inbox_state inbox_state;

/* Queues a record, or counts it as dropped. */
void inbox_post(enum record_type type, const void *head, size_t head_bytes, const void *tail,
                size_t tail_bytes);

#endif
