/* Searches memory for what may be addresses. Pure. */
#ifndef SHIM_BASE_ADDRESSES_H
#define SHIM_BASE_ADDRESSES_H

#include "shim/base/range.h"

/* Takes 8-byte words off the front of `*rest` until one lies within `bounds`. Returns false if none
 * does. `*rest` need not be aligned. */
bool addresses_take_next(struct range *rest, struct range bounds, uintptr_t *address);

#endif
