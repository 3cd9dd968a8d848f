#include "shim/copy/device/context.h"

#include <stdlib.h>
#include <utlist.h>

#include "shim/base/bytes.h"
#include "shim/base/settings.h"
#include "shim/copy/host/pool.h"
#include "shim/cuda/device.h"
#include "shim/cuda/driver.h"

#define MIN_RING_BYTES (64 * KIB)
#define MIN_SPLIT_RING_BYTES (2 * MIB)
#define MAX_RING_BYTES (256 * MIB)
#define MAX_CONTEXTS_AT_ONCE 256

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct context *contexts;
static pthread_mutex_t freeing = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool ever_freed;

static bool any_device_writes_pageable(void)
{
    int count = 0;
    bool writes = driver.cuDeviceGetCount(&count) != CUDA_SUCCESS;

    for (int i = 0; i < count; i++)
        writes |= device_attribute(i, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, 1) != 0;
    return writes;
}

static struct context *create(const struct stream *stream)
{
    struct context *context = calloc(1, sizeof *context);
    CUdevice device = stream->device;

    if (!context)
        return NULL;
    context->handle = stream->context;
    context->id = stream->context_id;
    context->numa_node = device_numa_node(device);
    context->is_coherent =
        device_attribute(device, CU_DEVICE_ATTRIBUTE_INTEGRATED, 0) ||
        device_attribute(device, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES,
                         0);
    context->kernels_write_pageable = any_device_writes_pageable();
    context->landing.device = device;
    pthread_mutex_init(&context->landing.in_use, NULL);
    return context;
}

static void destroy(struct context *context)
{
    for (size_t i = 0; i < MAX_RINGS; i++)
        ring_discard(&context->rings[i]);
    ring_discard(&context->posted_ring);
    landing_free(&context->landing); /* mappings outlive their context */
    free(context);
}

/* Adds `fresh`, if given, unless the context is there already. */
static struct context *find_or_add(unsigned long long id, struct context *fresh)
{
    struct context *context;

    pthread_mutex_lock(&lock);
    LL_SEARCH_SCALAR(contexts, context, id, id);
    if (!context && fresh) {
        context = fresh;
        LL_PREPEND(contexts, context);
    }
    if (context)
        context->users++;
    pthread_mutex_unlock(&lock);
    return context;
}

struct context *context_acquire(const struct stream *stream)
{
    struct context *context = find_or_add(stream->context_id, NULL);

    if (context)
        return context;
    struct context *fresh = create(stream);

    context = find_or_add(stream->context_id, fresh);
    if (context != fresh)
        free(fresh);
    return context;
}

void context_release(struct context *context)
{
    pthread_mutex_lock(&lock);
    bool is_last = --context->users == 0 && context->is_gone;

    pthread_mutex_unlock(&lock);
    if (is_last)
        destroy(context);
}

void context_forget(CUcontext handle)
{
    struct context *context;

    pthread_mutex_lock(&lock);
    LL_SEARCH_SCALAR(contexts, context, handle, handle);
    if (context) {
        LL_DELETE(contexts, context);
        context->is_gone = true;
        context->users++;
    }
    pthread_mutex_unlock(&lock);
    if (context)
        context_release(context);
}

/* The rings, the posted ring among them, have a quarter each. */
static size_t ring_bytes(void)
{
    size_t share_bytes = settings.pinned_bytes / (RINGS_PER_CONTEXT + 1);

    return share_bytes < MIN_RING_BYTES ? 0 : power_of_two_below(MIN(share_bytes, MAX_RING_BYTES));
}

static struct ring *hold(struct context *context, struct ring *ring, size_t bytes,
                         enum reason *reason)
{
    enum reason failure = reason_none;

    if (atomic_exchange(&ring->held, true)) {
        *reason = REASON_BUSY;
        return NULL;
    }
    if (!ring->stream.handle) {
        pool_start_workers(context->numa_node);
        failure = !ring->memory && (context->cannot_grow || bytes == 0)
                      ? REASON_NO_RESOURCES
                      : ring_build(ring, bytes, context->numa_node);
    }
    if (!failure)
        return ring;
    if (failure == REASON_NO_RESOURCES && !ring->memory)
        context->cannot_grow = true;
    ring->held = false;
    *reason = failure;
    return NULL;
}

struct ring *context_hold_ring(struct context *context, enum reason *reason)
{
    struct ring *ring = NULL;
    enum reason refusal = REASON_BUSY;
    size_t bytes = ring_bytes();
    size_t whole = RINGS_PER_CONTEXT - 1;
    size_t split = clamp(bytes / MIN_SPLIT_RING_BYTES, 1, MAX_SPLIT_RINGS);

    for (size_t i = 0; i < whole + split && !ring && refusal == REASON_BUSY; i++)
        ring = hold(context, &context->rings[i], i < whole ? bytes : bytes / split, &refusal);
    if (!ring)
        *reason = refusal;
    return ring;
}

struct ring *context_hold_posted_ring(struct context *context, enum reason *reason)
{
    struct ring *posted_ring = hold(context, &context->posted_ring, ring_bytes(), reason);

    if (!posted_ring && *reason == REASON_BUSY)
        *reason = REASON_POSTED_RING_FULL;
    return posted_ring;
}

struct ring *context_hold_bare_ring(struct context *context)
{
    for (struct ring *ring = context->bare_rings; ring < context->bare_rings + MAX_BARE_RINGS;
         ring++) {
        if (atomic_exchange(&ring->held, true))
            continue;
        if (ring->stream.handle || !ring_build(ring, 0, context->numa_node))
            return ring;
        ring->held = false;
        break;
    }
    return NULL;
}

static bool free_if_idle(struct ring *ring)
{
    if (atomic_exchange(&ring->held, true))
        return false;
    bool freed = ring_free_device_memory(ring);

    ring->held = false;
    return freed;
}

static bool free_idle_rings(struct context *context)
{
    bool freed = false;

    if (streams_saw_unknown_call() || !streams_begin_borrowing())
        return false;
    if (!context->is_gone) {
        freed = free_if_idle(&context->posted_ring);
        for (size_t i = 0; i < MAX_RINGS; i++)
            freed |= free_if_idle(&context->rings[i]);
        for (size_t i = 0; i < MAX_BARE_RINGS; i++)
            freed |= free_if_idle(&context->bare_rings[i]);
    }
    streams_end_borrowing();
    return freed;
}

bool context_ever_freed_memory(void)
{
    return ever_freed;
}

bool context_free_device_memory(void)
{
    struct context *holders[MAX_CONTEXTS_AT_ONCE];
    size_t count = 0;
    bool freed = false;

    pthread_mutex_lock(&lock);
    for (struct context *c = contexts; c && count < MAX_CONTEXTS_AT_ONCE; c = c->next) {
        c->users++;
        holders[count++] = c;
    }
    pthread_mutex_unlock(&lock);
    CUstreamCaptureMode mode = driver_relax_capture();

    pthread_mutex_lock(&freeing);
    for (size_t i = 0; i < count; i++)
        freed |= landing_free(&holders[i]->landing);
    for (size_t i = 0; i < count; i++)
        freed |= free_idle_rings(holders[i]);
    ever_freed |= freed;
    pthread_mutex_unlock(&freeing);
    driver_restore_capture(mode);
    for (size_t i = 0; i < count; i++)
        context_release(holders[i]);
    return freed;
}

size_t context_landing_bytes(CUdevice device)
{
    size_t bytes = 0;

    pthread_mutex_lock(&lock);
    for (const struct context *context = contexts; context; context = context->next)
        bytes += context->landing.device == device ? context->landing.mapped_bytes : 0;
    pthread_mutex_unlock(&lock);
    return bytes;
}
