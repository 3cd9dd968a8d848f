/*
 * What /proc says about this process's mappings (VMAs). Any thread. Nothing here touches memory
 * other than its own and the caller's stack, so it is safe while any of the program's pages are
 * missing.
 */
#ifndef SHIM_WATCH_MAPPINGS_H
#define SHIM_WATCH_MAPPINGS_H

#include "shim/base/range.h"

#define FILE_NONE 0
#define FILE_UNKNOWN UINT64_MAX

struct mapping {
    struct range range;
    bool is_plain; /* private, anonymous, readable and writable, and not the main stack */
    uint64_t file; /* a hash of its device and inode; shared anonymous memory has a file too */
};

/* Returns false if nothing is mapped at `address`, or /proc will not say. */
bool mappings_find(uintptr_t address, struct mapping *mapping);

/* The same in one system call, but the main stack counts as plain. False also before Linux 6.11.
 * Not for the child of a fork. */
bool mappings_ask(uintptr_t address, struct mapping *mapping);

/* The one file that the range maps: FILE_NONE if all of it is private and anonymous, and
 * FILE_UNKNOWN if there are several or /proc will not say. */
uint64_t mappings_file(struct range range);

/* What the latest of those look-ups spent reading the list of mappings, which grows with their
 * number. It is 0 where the kernel answers for one address, in a few microseconds. */
uint64_t mappings_cost_ns(void);

/* Whether a device, such as a network card, may read some of our pages without a page fault. */
bool mappings_any_pinned(void);

#endif
