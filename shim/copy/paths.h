/*
 * The ways of carrying out a transfer. Each runs on the program's thread, with the context current
 * and capture mode relaxed. Each returns reason_none when the transfer is done, or why it is not.
 * A copy can be repeated, so after a failure half way the driver is simply given all of it.
 */
#ifndef SHIM_COPY_PATHS_H
#define SHIM_COPY_PATHS_H

#include "shim/copy/context.h"

/*
 * These two begin with the lane's marker recorded in the program's stream; `is_clear` says that it
 * has passed. They return when the earlier work and the whole copy are done. After a failure the
 * caller must pass that on to lane_release.
 */
enum reason upload_staged(const struct transfer *transfer, struct context *context,
                          struct lane *lane, bool is_clear);
enum reason download_staged(const struct transfer *transfer, struct lane *lane, bool is_clear);

/* Reads the source now and leaves the DMA queued in the program's stream. Never waits. */
enum reason upload_posted(const struct transfer *transfer, struct context *context);

/* Reads the device side back and compares it with the host side. */
enum reason verify_transfer(const struct transfer *transfer, struct lane *lane);

#endif
