/*
 * The ways of carrying out a transfer without waiting for the stream's earlier work. Each returns
 * reason_none when the call may return, or why it must be carried out in the ordinary way. Once
 * anything has been queued in the program's stream, `*owed` has been recorded behind it, or the
 * stream has been waited for. One thread at a time, with the context current.
 */
#ifndef SHIM_COPY_AHEAD_DEFER_H
#define SHIM_COPY_AHEAD_DEFER_H

#include "shim/copy/context.h"

/* Takes what downloads will need. This costs milliseconds, so it goes with the first set-up. */
void defer_set_up(struct context *context);

/* The bytes land now; the commit stays queued. A small upload is left in the mailbox instead. */
enum reason defer_upload(const struct transfer *transfer, struct context *context, bool is_small,
                         CUevent *owed);

/* A snapshot is queued, and the destination is guarded until the snapshot has been fetched. */
enum reason defer_download(const struct transfer *transfer, struct context *context, CUevent *owed);

/* Tells of a launch, by which the downloads before it are judged. */
void defer_note_launch(void);

#endif
