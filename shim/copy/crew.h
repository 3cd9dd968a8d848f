/*
 * The worker threads, shared by all contexts. They help with jobs and never call CUDA. Idle ones
 * spin briefly and then sleep. No copy depends on them: a job's owner can always finish it alone.
 */
#ifndef SHIM_COPY_CREW_H
#define SHIM_COPY_CREW_H

#include <stdbool.h>

#include "shim/base/clock.h"

#define CREW_IDLE_SPIN_NS (500 * MICROSECOND_NS)

/* Sizes the crew; starts nothing. `threads` counts the caller. An `adaptive` crew uses fewer
 * workers while other processes keep the machine's cores busy. */
void crew_configure(unsigned threads, bool adaptive, unsigned online_cores);

/* Starts the workers on the first call, on `numa_node` (-1 for any) if it has room for them. */
void crew_start(int numa_node);

/* The rest is for any thread. */

/* How many workers may help now. */
unsigned crew_available(void);

/* Whether other processes have lately been seen to keep most of the workers' cores busy. */
bool crew_is_crowded(void);

/* Wakes sleepers until `helpers` are awake. */
void crew_rouse(unsigned helpers);

/* How many workers are looking for work or doing some. */
unsigned crew_running(void);

#endif
