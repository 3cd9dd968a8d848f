/*
 * What the program does that concerns more than one copy. The hooks raise these events, on the
 * program's thread, and know nothing of who listens. These are not CUDA events.
 */
#ifndef SHIM_EVENTS_EVENTS_H
#define SHIM_EVENTS_EVENTS_H

#include <stdatomic.h>

#include "shim/base/range.h"
#include "shim/cuda/stream_facts.h"

enum program_event_kind {
    PROGRAM_CALLS,           /* before a call of the driver's */
    PROGRAM_CALLED,          /* after it */
    PROGRAM_SHARES,          /* from now on, code that no hook sees may follow the GPU's progress */
    PROGRAM_LACKS_MEMORY,    /* a call has failed for lack of device memory, and will be repeated */
    PROGRAM_REMAPS,          /* before host pages are moved or pinned; may come inside malloc */
    PROGRAM_PROTECTS,        /* likewise, before a change that the watcher does not report */
    PROGRAM_MAY_END_CONTEXT, /* before a call that may destroy some context */
    PROGRAM_ENDED_CONTEXT,   /* the context's handles are no longer valid */
    PROGRAM_FORKS,           /* followed by PROGRAM_FORKED, in both processes */
    PROGRAM_FORKED,
    PROGRAM_EXITS,
};

/* What a call can see or disturb of the work that was queued before it. */
enum call_reach {
    REACH_NOTHING,     /* at most it waits, or has a stream wait */
    REACH_STREAM,      /* it adds work to `stream` */
    REACH_PROGRESS,    /* it asks whether `polled_event`, or else `polled_stream`, is done */
    REACH_ALL_WORK,    /* anything on any device */
    REACH_HOST_MEMORY, /* that, and the driver may go on to use any pageable memory */
};

struct program_event {
    enum program_event_kind kind;
    enum call_reach reach;  /* CALLS */
    struct stream *stream;  /* CALLS */
    CUstream polled_stream; /* CALLS */
    CUevent polled_event;   /* CALLS */
    bool is_launch;         /* CALLS */
    bool is_child;          /* FORKED */
    enum reason cause;      /* SHARES */
    struct range range;     /* REMAPS, PROTECTS */
    CUcontext context;      /* ENDED_CONTEXT */
};

struct program_listener {
    void (*on_event)(const struct program_event *event);
    bool hears_no_calls; /* it does without PROGRAM_CALLS, which slows every hook */
    struct program_listener *next;
};

extern atomic_bool program_calls_are_heard;

/* For the thread that starts the shim. A listener stays for the life of the process. */
void program_listen(struct program_listener *listener);

/* While this is false, a hook may take its fast path, and raise nothing there. */
static inline bool program_has_listeners(void)
{
    return program_calls_are_heard;
}

void program_raise(struct program_event event);

#endif
