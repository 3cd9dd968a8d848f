/*
 * The worker threads, shared by all contexts. They move pieces and never call CUDA. They sleep when
 * a copy has no more for them, unless the program has lately copied back to back. No copy depends
 * on them: its caller can always finish it alone. Any thread.
 */
#ifndef SHIM_COPY_HOST_WORKERS_H
#define SHIM_COPY_HOST_WORKERS_H

#include <stdbool.h>
#include <stdint.h>

/* For pool.c: the body of a worker, whose argument is its number; how many workers may run; and the
 * machine's cores, or 0 if the machine's load says nothing about those that this process has. */
void *workers_run(void *number);
void workers_set_limit(unsigned workers, unsigned machine_cores);

/* How many workers may help now. */
unsigned workers_available(void);

/* Whether a few of the machine's cores are free, and whether none is. */
bool workers_have_spare_cores(void);
bool workers_are_crowded(void);

/* Whether a copy that begins now follows the last one so closely that workers should wait for it.
 */
bool workers_follows_closely(void);

/* The same, or whether it is likely to begin a run of such copies, as the last ones were. */
bool workers_expect_burst(void);

/* Around each copy that can use `helpers` of them. */
void workers_begin_copy(unsigned helpers);
void workers_end_copy(unsigned helpers);

/* The driver has finished a copy that could have been theirs. */
void workers_note_passed_copy(void);

/* Wakes sleepers until the copies under way have their helpers. */
void workers_wake(void);

/* How many workers are looking for work or doing some. */
unsigned workers_running(void);

#endif
