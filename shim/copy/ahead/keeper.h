/*
 * The two threads that look after pages lying aside. One reads the kernel's news of them and
 * never waits for anything else; the other puts them back. A thread that sleeps on a guarded page
 * may hold any lock of the program's, malloc's or the driver's, so neither takes one of those.
 *
 * Pages go back only when asked for. Moving them back replaces whatever is mapped at their home,
 * which is safe only while the program is using that range.
 */
#ifndef SHIM_COPY_AHEAD_KEEPER_H
#define SHIM_COPY_AHEAD_KEEPER_H

#include "shim/copy/ahead/segments.h"

#define MAX_BYTES_ASIDE ((size_t)16 << 30)

/* Returns false if userfaultfd or a thread cannot be had. */
bool keeper_start(void);

/* Between these two the table is the caller's, who must touch none of the program's memory. */
struct segments *keeper_lock(void);
void keeper_unlock(void);

/* With the lock held: has the keeper look at the table, and sleeps until it may have changed. */
void keeper_nudge(void);
void keeper_wait(void);

/* Whether the program has touched the pages of this recent download. Any thread. */
bool keeper_saw_touch(uint64_t ticket);

#endif
