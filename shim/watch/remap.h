/*
 * The changes to mappings that move pages aside and back. They are made with syscall(), because an
 * interposer of mmap's family may lock or allocate. Any thread.
 */
#ifndef SHIM_WATCH_REMAP_H
#define SHIM_WATCH_REMAP_H

#include "shim/base/range.h"

/* Address space to which `range` can be moved a page table at a time, or 0. */
uintptr_t remap_reserve(struct range range);
void remap_unreserve(uintptr_t start, size_t bytes);

/* Both sleep until the watcher has read their events, so the caller must not hold its lock. */
bool remap_move_aside(struct range range, uintptr_t to);
bool remap_move_back(struct range range, uintptr_t from);

/* Makes any access to the range a segmentation fault. */
void remap_forbid(struct range range);

#endif
