/*
 * The device's half of deferred downloads. All of a download's DMAs are queued at once on a lane
 * kept for the purpose; each waits on the device until the filler has emptied its slot. A watchdog
 * thread notices when a failed kernel means that they will never run.
 * One thread at a time calls these, and only for one context until intake_forget.
 */
#ifndef SHIM_COPY_AHEAD_INTAKE_H
#define SHIM_COPY_AHEAD_INTAKE_H

#include "shim/copy/ahead/filler.h"
#include "shim/copy/context.h"

/* Why a download of this size cannot be taken, if it cannot. */
enum reason intake_prepare(struct context *context, size_t bytes);

/*
 * Queues the DMAs from `source`, behind `ready`, and describes them in `fill`, all but its target.
 * The caller must submit that fill. After a failure no download is taken again.
 */
bool intake_queue(const struct transfer *transfer, CUdeviceptr source, CUevent ready,
                  struct fill *fill);

/* Waits until every fill is over and nothing of ours is using the context. */
void intake_finish(void);

/* The context is gone. */
void intake_forget(void);

#endif
