/* Gathers the facts about a request and turns it into a transfer, or says why not. Any thread. */
#ifndef SHIM_COPY_ADMIT_ADMIT_H
#define SHIM_COPY_ADMIT_ADMIT_H

#include "shim/copy/transfer/request.h"
#include "shim/copy/transfer/transfer.h"
#include "shim/trace/records.h"

/*
 * Judges the memory on both sides, and puts its direction and host side into `description`.
 * `transfer` comes with what the call says; the rest is filled in if reason_none is returned.
 */
enum reason admit_memory(const struct request *request, struct transfer *transfer,
                         struct copy_outcome *description);

/* The slower checks, for a transfer that is worth rewriting: the stream and the host's pages. */
enum reason admit_stream(const struct stream *stream);
enum reason admit_host_pages(const struct transfer *transfer);

/* Sets `is_fresh`. Unlike admit_host_pages it touches no page, which upsets a file's read-ahead. */
void admit_freshness(struct transfer *transfer);

#endif
