/* uthash, set up never to exit: after a failed HASH_ADD the item's hh.tbl is NULL. */
#ifndef SHIM_BASE_HASH_H
#define SHIM_BASE_HASH_H

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#endif
