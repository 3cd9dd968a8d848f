/*
 * How many workers it takes to keep up with the link, from the speeds at which threads have lately
 * moved pieces and the link has carried chunks. Speeds are in bytes per ns. Any thread; a race
 * loses one sample.
 */
#ifndef SHIM_COPY_HOST_PACE_H
#define SHIM_COPY_HOST_PACE_H

#include <stdint.h>

#include "shim/copy/host/plan.h"

/* At most the plan's own helpers. */
unsigned pace_helpers(const struct plan *plan, uint64_t now_ns);

/* One thread's speed in a copy with this plan. */
void pace_note_thread(const struct plan *plan, double speed);

/* The speed of a long run of DMAs that never waited for the workers. */
void pace_note_link(bool is_upload, double speed, uint64_t now_ns);

#endif
