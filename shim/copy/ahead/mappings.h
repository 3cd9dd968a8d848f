/* What /proc says about this process's memory. Any thread; touches nothing but its own stack. */
#ifndef SHIM_COPY_AHEAD_MAPPINGS_H
#define SHIM_COPY_AHEAD_MAPPINGS_H

#include "shim/copy/ahead/segments.h"

struct mapping {
    struct range range;
    bool is_plain; /* private, anonymous, readable and writable, and not the main stack */
};

/* Returns false if nothing is mapped at `address`, or /proc will not say. */
bool mappings_find(uintptr_t address, struct mapping *mapping);

/* Whether a device, such as a network card, may read some of our pages without a page fault. */
bool mappings_any_pinned(void);

#endif
