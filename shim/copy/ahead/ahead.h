/*
 * Run-ahead: copies that return without the wait that the program asked for. A dropped wait is
 * owed by one stream. More work may be queued there, since it stays in order; any other call that
 * could tell makes up for the wait first. Any thread may call these, in any mode unless
 * it says otherwise.
 */
#ifndef SHIM_COPY_AHEAD_AHEAD_H
#define SHIM_COPY_AHEAD_AHEAD_H

#include "shim/copy/context.h"

/*
 * Only in run-ahead mode: before any call that can see or disturb queued work. `ordered_in` is the
 * stream if all that the call does is queue work there, and otherwise NULL.
 */
void ahead_before_call(const struct stream *ordered_in, bool is_launch);

/* Makes up for every dropped wait, frees the landing memory of them, and drops none again. */
void ahead_keep_waits(enum reason cause);

/* Whether a copy that is too small to gain from staging might gain from not waiting. */
bool ahead_considers_small(const struct transfer *transfer);

/*
 * Marks the call's record as deferred if the call may now return. Otherwise returns what stood in
 * the way, or reason_none if there was no wait to drop. The context must be current and capture
 * mode relaxed.
 */
enum reason ahead_defer(const struct transfer *transfer, struct context *context, bool is_small);

/* Before a range of the program's is remapped or pinned. */
void ahead_release_pages(uintptr_t start, size_t bytes);

/* Before a context may end, and after one has. */
void ahead_finish(void);
void ahead_context_ended(CUcontext context);

void ahead_before_fork(void);
void ahead_after_fork(bool in_child);
void ahead_at_exit(void);

#endif
