/*
 * Tries an alias out on memory of the shim's own, once in each context. No document promises that
 * the driver moves IN_PLACE_MIN_BYTES by DMA alone, and never reads or writes them with the CPU.
 */
#ifndef SHIM_COPY_INPLACE_TRIAL_H
#define SHIM_COPY_INPLACE_TRIAL_H

#include "shim/copy/device/context.h"

/* For the thread that holds the ring. Returns reason_none if buffers may be pinned here. The trace
 * counts the trial's copies as overhead of that call. */
enum reason trial_judge(struct context *context, const struct ring *ring, uint64_t call_id);

#endif
