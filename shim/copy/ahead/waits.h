/*
 * Decides when a wait may be dropped, and has the program's later calls make up for it where they
 * could tell. Any thread may call these.
 */
#ifndef SHIM_COPY_AHEAD_WAITS_H
#define SHIM_COPY_AHEAD_WAITS_H

#include "shim/copy/ahead/ahead.h"

/* Once, in run-ahead mode: begins to listen to the program's events. */
void waits_start(void);

/* Whether a wait may be dropped now, and is likely to be a long one. Asks nothing of the driver. */
bool waits_may_be_worth_dropping(void);

/* Whether the calling thread has launched a kernel since it last asked. */
bool waits_saw_launch(void);

/*
 * Returns the context's run-ahead state, which is the caller's until waits_end_dropping; or NULL,
 * with the reason why a wait for this stream must be kept.
 */
struct ahead *waits_begin_dropping(const struct stream *stream, struct context *context,
                                   enum reason *refusal);
void waits_end_dropping(bool is_dropped);

/* In between: no wait is ever dropped again. */
void waits_stop(enum reason cause);

/* Makes up for every dropped wait, and waits until every deferred copy is over. */
void waits_finish_all(void);

#endif
