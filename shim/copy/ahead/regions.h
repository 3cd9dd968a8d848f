/*
 * Shares out the landing memory among deferred copies, oldest first. While any region is in use
 * the landing memory stays owned, and it must not be given back.
 * One thread at a time calls these, and only for one context until regions_forget.
 */
#ifndef SHIM_COPY_AHEAD_REGIONS_H
#define SHIM_COPY_AHEAD_REGIONS_H

#include "shim/copy/landing.h"

/* Finds room, waiting for earlier regions if it must. Returns 0 if there can be none. */
CUdeviceptr regions_find(struct landing *landing, size_t bytes);

/*
 * Takes the room just found, until the work now in `stream` is done and the fill with `ticket`
 * (or 0) is over. Returns false, with nothing taken, if the driver fails.
 */
bool regions_take(CUstream stream, uint64_t ticket);

/* Frees the regions that are over, or waits and frees them all. */
void regions_retire(void);
void regions_finish(void);

/* The context is gone. */
void regions_forget(void);

#endif
