/*
 * What the shim keeps for each of the program's contexts: its rings and its landing memory, each
 * built when first needed. Any thread may call these; nothing here waits for the program's work.
 */
#ifndef SHIM_COPY_DEVICE_CONTEXT_H
#define SHIM_COPY_DEVICE_CONTEXT_H

#include "common/limits.h"
#include "shim/copy/device/landing.h"
#include "shim/copy/device/ring.h"

#define MAX_RINGS (RINGS_PER_CONTEXT - 1 + MAX_SPLIT_RINGS)
#define MAX_BARE_RINGS 8

struct context {
    CUcontext handle;
    unsigned long long id; /* handles are reused; this is not */
    int numa_node;
    bool is_coherent;            /* the device reaches pageable memory at full speed by itself */
    bool kernels_write_pageable; /* any device's kernels can */
    atomic_ulong pageable_bytes; /* copied so far; stops counting after the warm-up */
    atomic_bool cannot_grow;
    atomic_bool aliases_work; /* one of the two is set by the trial; see inplace/trial.h */
    atomic_bool aliases_fail;
    struct ring rings[MAX_RINGS];
    struct ring bare_rings[MAX_BARE_RINGS]; /* with no memory, for buffers pinned in place */
    struct ring posted_ring;                /* for uploads that must not wait */
    size_t posted_up_to;
    struct landing landing;
    unsigned users;
    atomic_bool is_gone;
    struct context *next;
};

/* The state for the stream's context. Returns NULL when out of memory. */
struct context *context_acquire(const struct stream *stream);
void context_release(struct context *context);

/* Both return NULL and a reason rather than wait. The context must be current. */
struct ring *context_hold_ring(struct context *context, enum reason *reason);
struct ring *context_hold_posted_ring(struct context *context, enum reason *reason);

/* NULL if none is free, or can be built. */
struct ring *context_hold_bare_ring(struct context *context);

/* Drops the state of a context that has been destroyed. */
void context_forget(CUcontext handle);

/* Frees all the device memory that no copy is using: landing memory, and idle rings' streams and
 * events. Returns whether there was any. */
bool context_free_device_memory(void);
bool context_ever_freed_memory(void);

size_t context_landing_bytes(CUdevice device);

#endif
