/*
 * What kind of memory an address is. Nothing is cached, because addresses get reused; only the
 * ranges that the program has registered are kept. Any thread.
 */
#ifndef SHIM_CUDA_POINTER_H
#define SHIM_CUDA_POINTER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "schema/enums.h"
#include "shim/base/range.h"
#include "shim/cuda/api.h"

struct pointer {
    enum memory_kind kind; /* none, if the driver would not say */
    CUcontext context;     /* NULL for pool memory and the program's own mappings */
    int device;
    bool always_synchronous; /* the program asked that every copy of it be synchronous */
    CUdeviceptr range_start;
    size_t range_bytes;
};

/* A host range that is registered in any part counts as pinned. */
struct pointer pointer_classify(CUdeviceptr address, size_t bytes);

/* Whether the range lies within one device allocation and all of it may be read and written. */
bool pointer_covers(const struct pointer *pointer, CUdeviceptr address, size_t bytes);

/* Set once the program has any memory that both the host and the device can reach. */
extern atomic_bool pointer_memory_is_shared;

bool pointer_ask_if_pinned(CUdeviceptr address);
bool pointer_ask_if_pageable(CUdeviceptr address);

/* Whether the device would write host memory at this address. True if the driver will not say. */
static inline bool pointer_may_be_pinned(CUdeviceptr address)
{
    return pointer_memory_is_shared && pointer_ask_if_pinned(address);
}

/* While this is false, pointer_may_alias_pinned costs nothing. */
bool pointer_may_have_aliases(void);

/* Whether kernels might reach these pageable addresses' pages through a second mapping. */
bool pointer_may_alias_pinned(struct range range);

void pointer_note_imported(void);
void pointer_note_registered(uintptr_t start, size_t bytes);
void pointer_note_unregistered(uintptr_t start);

#endif
