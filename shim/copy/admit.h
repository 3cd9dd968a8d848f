/* Gathers the facts about a request and turns it into a transfer, or says why not. Any thread. */
#ifndef SHIM_COPY_ADMIT_H
#define SHIM_COPY_ADMIT_H

#include "shim/copy/request.h"
#include "shim/copy/transfer.h"

/*
 * Judges the memory on both sides, and describes it in the call's record. `transfer` comes with
 * its stream, which may be NULL, and its call; the rest is filled in if reason_none is returned.
 */
enum reason admit_memory(const struct request *request, struct transfer *transfer);

/* The dearer checks, for a transfer that is worth rewriting: the stream and the host's pages. */
enum reason admit_stream(const struct stream *stream);
enum reason admit_host_pages(const struct transfer *transfer);

#endif
