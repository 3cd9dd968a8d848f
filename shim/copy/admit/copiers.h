/* Whether more than one thread has ever asked for a copy, of any size or kind. Any thread. */
#ifndef SHIM_COPY_ADMIT_COPIERS_H
#define SHIM_COPY_ADMIT_COPIERS_H

#include <stdatomic.h>
#include <stdbool.h>

extern _Thread_local bool copiers_has_this_thread;
extern atomic_uint copiers_count;

/* For the hooks' fast path, before the driver gets the copy. */
static inline void copiers_note(void)
{
    if (__builtin_expect(!copiers_has_this_thread, 0)) {
        copiers_has_this_thread = true;
        copiers_count++;
    }
}

static inline bool copiers_are_several(void)
{
    return copiers_count > 1;
}

#endif
