/*
 * For run-ahead: finds the work that touches memory which the host can see, and the addresses of
 * such memory that reach the device. On the program's threads, while pinned memory is followed.
 */
#ifndef SHIM_HOOK_EXPOSURE_H
#define SHIM_HOOK_EXPOSURE_H

#include "shim/hook/call_info.h"

/* Returns the effects that the call has beyond `effects`. */
unsigned exposure_before_call(const struct call_info *info, unsigned effects);

/* After a call has succeeded: for what is known only once a copy has been examined. */
void exposure_after_call(const struct call_info *info, const struct copy_outcome *copy);

#endif
