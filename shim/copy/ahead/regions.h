/*
 * Shares out a context's landing memory among deferred copies, oldest first. While any region is in
 * use the landing memory stays owned, and it must not be freed. One thread at a time.
 */
#ifndef SHIM_COPY_AHEAD_REGIONS_H
#define SHIM_COPY_AHEAD_REGIONS_H

#include "shim/copy/ahead/filler.h"
#include "shim/copy/device/landing.h"

#define MAX_REGIONS (MAX_FILLS - 1)

struct region {
    size_t start;
    size_t end;
    CUevent done; /* stays with the slot */
    uint64_t fill_number;
};

/* Starts as zeros, but for `filler`. */
struct regions {
    const struct filler *filler;
    struct landing *owned; /* parked between calls */
    size_t oldest;
    size_t taken;
    struct region slots[MAX_REGIONS];
};

/* Finds room, waiting for earlier regions if it must. Returns 0 if there can be none. */
CUdeviceptr regions_find(struct regions *regions, struct landing *landing, size_t bytes);

/*
 * Takes the room just found, until the work now in `stream` is done and that fill (or 0 for none)
 * is over. Returns false, with nothing taken, if the driver fails.
 */
bool regions_take(struct regions *regions, CUstream stream, uint64_t fill_number);

/* The fill that the newest region was taken for will not be submitted. */
void regions_cancel_fill(struct regions *regions);

/* Frees the regions that are over, or waits and frees them all. */
void regions_retire(struct regions *regions);
void regions_finish(struct regions *regions);

/* After regions_finish. */
void regions_destroy_events(struct regions *regions);

/* The context is gone. */
void regions_forget(struct regions *regions);

#endif
