/*
 * The program's pinned memory, and which of it has been *handed over*: the device has been given an
 * address in it, and may have kept that, so any kernel may touch it until it is freed. Only
 * run-ahead needs this. Any thread. Once track has been lost, all of it counts as handed over.
 */
#ifndef SHIM_CUDA_PINNED_H
#define SHIM_CUDA_PINNED_H

#include "shim/base/range.h"
#include "shim/cuda/api.h"

/* Set as the shim starts. While it is false, nothing here may be called. */
extern bool pinned_is_followed;

/* `is_plain` says that the host can read it quickly and without any effect. */
void pinned_add(struct range range, bool is_plain);

/* Before the blocks that start in `range` are freed. Returns whether there were any. */
bool pinned_remove(struct range range);
void pinned_lose_track(void);

/* A context's memory ends with it. The driver says which that was once another is current, so
 * pinned_drop_freed is for every later call. */
void pinned_note_ended_context(void);
void pinned_drop_freed(void);

/* Whether there is pinned memory that has not been handed over, and whether any has. */
bool pinned_any_unhanded(void);
bool pinned_any_handed(void);

/* Whether any of the 8-byte words from `start` on is an address in pinned memory. */
bool pinned_search(const void *start, size_t bytes, bool hands_over);

/* The program has asked for the device's address of this memory, presumably to pass it on. */
void pinned_note_asked(uintptr_t address);

/* Hands over what the first words of an upload's source point to. */
void pinned_search_upload(struct range source, bool is_pinned);

bool pinned_meets(struct range range);

/* Of the contents of all plain pinned memory. Slow; one thread at a time. */
uint64_t pinned_checksum(void);

#endif
