/*
 * Sizes the workers to the cores that the process may use now, and starts them. A thread of its own
 * does both, so that the workers inherit nothing from whichever thread copies first.
 */
#ifndef SHIM_COPY_HOST_POOL_H
#define SHIM_COPY_HOST_POOL_H

#include "common/host/cores.h"

/* Once, after the settings are loaded. Starts only that thread. */
void pool_start(struct core_limits cores);

/* The rest is for any thread, and does not wait. */

/* Has the workers started, on `numa_node` (-1 for any) if it has room for them. */
void pool_start_workers(int numa_node);

/* Whether there is one usable core, and `--threads` leaves the choice to the shim. Also has the
 * cores counted again, if that was last done a while ago. */
bool pool_has_one_core(void);

#endif
