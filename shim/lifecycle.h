/*
 * The shim's life in a process. Nothing starts until the program has started CUDA, and everything
 * stops at exit and in the child of a fork. Any thread may call these.
 */
#ifndef SHIM_LIFECYCLE_H
#define SHIM_LIFECYCLE_H

#include <stdbool.h>

/* After each successful cuInit. */
void lifecycle_start(void);

/* While this is false, the hooks only forward. */
bool lifecycle_is_running(void);

/* Whether this process was forked from one in which the shim had started. */
bool lifecycle_is_forked(void);

#endif
