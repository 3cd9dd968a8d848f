/*
 * Decides which buffers are pinned in place. One that has been copied a few times is watched. If it
 * is copied as often again with its pages unchanged, and the memory and the time can be spared, it
 * is pinned. Any thread of the program's, with the context current.
 */
#ifndef SHIM_COPY_INPLACE_POLICY_H
#define SHIM_COPY_INPLACE_POLICY_H

#include "shim/copy/device/context.h"
#include "shim/copy/inplace/buffers.h"

/* Once, after the settings are loaded. Starts no thread. */
void policy_start(void);

/* After admitting a counted request: gives the transfer its count, and sets back any address that
 * turned out to be no pageable buffer. `transfer` is NULL if the request was refused. */
void policy_admit(const struct request *request, struct transfer *transfer);

/* Whether the transfer's buffer is pinned, or is due for its next step. */
bool policy_is_due(const struct transfer *transfer);

/* Returns the transfer's buffer, held, if it is pinned or is to be pinned now. */
struct buffer *policy_hold(const struct transfer *transfer, const struct context *context);

/* Once the stream's earlier work is done. Returns whether the buffer is pinned. */
bool policy_pin(struct buffer *buffer, const struct transfer *transfer, struct context *context,
                const struct ring *ring);

/* After a copy in place. */
void policy_note_use(struct buffer *buffer, const struct transfer *transfer);

/* Why the transfer's buffer is not pinned although it is reused, if that is so. */
enum reason policy_refusal(const struct transfer *transfer);

#endif
