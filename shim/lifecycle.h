/*
 * The shim's life in a process. Nothing starts until the program has started CUDA, and everything
 * stops at exit and in the child of a fork. Any thread may call these.
 */
#ifndef SHIM_LIFECYCLE_H
#define SHIM_LIFECYCLE_H

#include <stdatomic.h>
#include <stdbool.h>

enum lifecycle_state {
    STATE_UNSTARTED,
    STATE_STARTING,
    STATE_RUNNING,
    STATE_STOPPED,
    STATE_FORKED,
};

extern atomic_uint lifecycle_state;

/* After each successful cuInit. */
void lifecycle_start(void);

/* While this is false, the hooks only forward. */
static inline bool lifecycle_is_running(void)
{
    return lifecycle_state == STATE_RUNNING;
}

/* Whether this process was forked from one in which the shim had started. */
bool lifecycle_is_forked(void);

#endif
