/*
 * A context's private device memory, where uploads land while earlier kernels still run. It grows
 * on demand and is built from mappings, because cuMemFree would wait for those kernels when it
 * has to be freed.
 *
 * One copy owns it at a time. The owner *parks* it (unlocks it, but stays its owner) before
 * any wait for the program's work. Another thread can free it only while it is parked or has no
 * owner, so freeing it never waits for a kernel.
 */
#ifndef SHIM_COPY_DEVICE_LANDING_H
#define SHIM_COPY_DEVICE_LANDING_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "shim/base/payoff.h"
#include "shim/cuda/api.h"

#define MAX_LANDING_PARTS 64

struct landing {
    pthread_mutex_t in_use; /* held by the owner, except while parked */
    atomic_bool owned;
    CUdevice device;
    CUdeviceptr start;
    size_t reserved_bytes;
    size_t granule_bytes;
    atomic_size_t mapped_bytes;
    size_t part_bytes[MAX_LANDING_PARTS];
    unsigned parts;
    uint64_t no_growth_until_ns;
    bool contents_lost;
    struct payoff payoff; /* of landing an upload that is waited for; its owner's to use */
};

/* Takes ownership and returns how many of `wanted_bytes` there is room for. With 0, the caller
 * owns nothing. */
size_t landing_claim(struct landing *landing, size_t wanted_bytes);

/* For the owner: returns how many of `wanted_bytes` there is room for now. */
size_t landing_grow(struct landing *landing, size_t wanted_bytes);

/* For the owner. No DMA into the landing memory may be in flight while it is parked.
 * landing_resume returns false if it was freed in the meantime. */
void landing_park(struct landing *landing);
bool landing_resume(struct landing *landing);
void landing_release(struct landing *landing);

/* For memory that is no context's and knows no limit, but must be freed without a wait too. */
bool landing_map_once(struct landing *landing, size_t bytes);

/* Any thread that does not own it. Returns whether there was any memory to free. */
bool landing_free(struct landing *landing);

#endif
