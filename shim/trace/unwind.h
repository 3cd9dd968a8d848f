/* Call stacks as raw return addresses, through libunwind or, where that is missing, glibc. */
#ifndef SHIM_TRACE_UNWIND_H
#define SHIM_TRACE_UNWIND_H

#include <stddef.h>

#include "shim/trace/records.h"

/* Once, before any stack is taken. Notes a gap if it must fall back. */
void unwind_start(void);

/* Any thread. Leaves out the shim's own frames; returns the depth, 0 if stacks are off. */
size_t unwind_stack(void *addresses[MAX_STACK_DEPTH]);

#endif
