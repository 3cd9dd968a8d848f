/*
 * How many workers it takes to keep up with the link, from the speed at which threads have lately
 * moved pieces. Speeds are in bytes per ns. Any thread; a race loses one sample.
 */
#ifndef SHIM_COPY_HOST_PACE_H
#define SHIM_COPY_HOST_PACE_H

#include "shim/copy/host/plan.h"

/* At most the plan's own helpers. */
unsigned pace_helpers(const struct plan *plan);

/* One thread's speed in a copy with this plan. */
void pace_note_thread(const struct plan *plan, double speed);

#endif
