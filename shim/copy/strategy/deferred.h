/* The strategy of run-ahead: it returns without the wait that the program asked for. */
#ifndef SHIM_COPY_STRATEGY_DEFERRED_H
#define SHIM_COPY_STRATEGY_DEFERRED_H

#include "shim/copy/ahead/ahead.h"
#include "shim/copy/strategy/strategy.h"
#include "shim/copy/transfer/request.h"
#include "shim/trace/records.h"

extern const struct strategy deferred_strategy;

/*
 * Run-ahead must know of every copy whether it touches pinned memory. For a tiny one that it will
 * not defer, this says so in `description` without the cost of admitting it. `description` comes
 * with `is_async`. Returns false if the copy must be examined.
 */
bool deferred_passes_unexamined(const struct request *request, struct copy_outcome *description);

/* Drops the wait of a stream synchronization, or returns false. */
bool deferred_wait(struct stream *stream, struct context *context);

/* Its two directions. Neither fails: each is done with the wait dropped, or declines. */
struct outcome deferred_upload(struct transfer *transfer, struct ahead *ahead);
struct outcome deferred_download(struct transfer *transfer, struct ahead *ahead);

#endif
