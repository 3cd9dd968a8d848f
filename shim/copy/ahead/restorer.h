/*
 * Looks after the pages that lie aside: keeps their table up to date, as a subscriber of the page
 * watcher, and puts them back, on a thread of its own. The table is under the watcher's lock.
 *
 * Pages go back only when asked for. Moving them back replaces whatever is mapped at their home,
 * which is safe only while the program is using that range.
 */
#ifndef SHIM_COPY_AHEAD_RESTORER_H
#define SHIM_COPY_AHEAD_RESTORER_H

#include "common/limits.h"
#include "shim/copy/ahead/segments.h"

/* Call once. Returns the table, or NULL if userfaultfd, memory or a thread cannot be had. */
struct segments *restorer_start(void);

/* Whether the program has faulted on the pages of this recent download. Any thread. */
bool restorer_saw_fault(uint64_t download_id);

#endif
