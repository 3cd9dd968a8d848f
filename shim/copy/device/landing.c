#include "shim/copy/device/landing.h"

#include "shim/base/bytes.h"
#include "shim/base/clock.h"
#include "shim/base/log.h"
#include "shim/base/settings.h"
#include "shim/cuda/driver.h"

#define SHORTAGE_PAUSE_NS SECOND_NS
#define MAX_RESERVED_BYTES ((size_t)1 << 40)

static CUmemAllocationProp properties(const struct landing *landing)
{
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, landing->device}};
}

static bool reserve(struct landing *landing, size_t most_bytes)
{
    CUmemAllocationProp wanted = properties(landing);

    if (driver.cuMemGetAllocationGranularity(&landing->granule_bytes, &wanted,
                                             CU_MEM_ALLOC_GRANULARITY_MINIMUM) != CUDA_SUCCESS)
        return false;
    size_t bytes = round_up(MIN(most_bytes, MAX_RESERVED_BYTES), landing->granule_bytes);

    if (driver.cuMemAddressReserve(&landing->start, bytes, 0, 0, 0) != CUDA_SUCCESS)
        return false;
    landing->reserved_bytes = bytes;
    return true;
}

static bool map_part(struct landing *landing, size_t bytes)
{
    CUmemAllocationProp wanted = properties(landing);
    CUmemAccessDesc access = {wanted.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUdeviceptr at = landing->start + landing->mapped_bytes;
    CUmemGenericAllocationHandle memory;

    if (driver.cuMemCreate(&memory, bytes, &wanted, 0) != CUDA_SUCCESS)
        return false;
    bool mapped = driver.cuMemMap(at, bytes, 0, memory, 0) == CUDA_SUCCESS;

    driver.cuMemRelease(memory); /* the mapping keeps it alive */
    if (!mapped)
        return false;
    if (driver.cuMemSetAccess(at, bytes, &access, 1) != CUDA_SUCCESS) {
        driver.cuMemUnmap(at, bytes);
        return false;
    }
    landing->part_bytes[landing->parts++] = bytes;
    landing->mapped_bytes += bytes;
    return true;
}

static bool grow(struct landing *landing, size_t wanted_bytes)
{
    size_t mapped_bytes = landing->mapped_bytes;
    size_t free_bytes;
    size_t total_bytes;

    if (landing->parts == MAX_LANDING_PARTS ||
        (!landing->reserved_bytes && !reserve(landing, settings.landing_bytes)) ||
        driver.cuMemGetInfo_v2(&free_bytes, &total_bytes) != CUDA_SUCCESS)
        return false;
    /* Other processes cannot ask for it back, so half of what is free always stays free. */
    size_t spare_bytes = round_down((free_bytes + mapped_bytes) / 2, landing->granule_bytes);
    size_t target_bytes =
        MIN(round_up(MAX(wanted_bytes, mapped_bytes + mapped_bytes / 2), landing->granule_bytes),
            MIN(landing->reserved_bytes, spare_bytes));

    return target_bytes > mapped_bytes && map_part(landing, target_bytes - mapped_bytes);
}

size_t landing_grow(struct landing *landing, size_t wanted_bytes)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;

    wanted_bytes = MIN(wanted_bytes, settings.landing_bytes);
    if (wanted_bytes > landing->mapped_bytes && clock_now_ns() >= landing->no_growth_until_ns &&
        !grow(landing, wanted_bytes)) {
        landing->no_growth_until_ns = clock_now_ns() + SHORTAGE_PAUSE_NS;
        if (!landing->mapped_bytes)
            log_once(&said, "no device memory to spare, so uploads wait for earlier kernels; "
                            "SLIPSTREAM_LANDING_MEMORY=0 silences this");
    }
    return MIN(wanted_bytes, landing->mapped_bytes);
}

bool landing_map_once(struct landing *landing, size_t bytes)
{
    return reserve(landing, bytes) && map_part(landing, landing->reserved_bytes);
}

size_t landing_claim(struct landing *landing, size_t wanted_bytes)
{
    if (atomic_exchange(&landing->owned, true))
        return 0;
    pthread_mutex_lock(&landing->in_use);
    landing->contents_lost = false;
    size_t room_bytes = landing_grow(landing, wanted_bytes);

    if (room_bytes == 0)
        landing_release(landing);
    return room_bytes;
}

void landing_park(struct landing *landing)
{
    pthread_mutex_unlock(&landing->in_use);
}

bool landing_resume(struct landing *landing)
{
    pthread_mutex_lock(&landing->in_use);
    return !landing->contents_lost;
}

void landing_release(struct landing *landing)
{
    pthread_mutex_unlock(&landing->in_use);
    landing->owned = false;
}

bool landing_free(struct landing *landing)
{
    pthread_mutex_lock(&landing->in_use);
    bool had_memory = landing->parts > 0;

    while (landing->parts > 0) {
        size_t bytes = landing->part_bytes[--landing->parts];

        landing->mapped_bytes -= bytes;
        driver.cuMemUnmap(landing->start + landing->mapped_bytes, bytes);
    }
    if (landing->reserved_bytes)
        driver.cuMemAddressFree(landing->start, landing->reserved_bytes);
    landing->reserved_bytes = 0;
    landing->contents_lost = true;
    landing->no_growth_until_ns = clock_now_ns() + SHORTAGE_PAUSE_NS;
    pthread_mutex_unlock(&landing->in_use);
    return had_memory;
}
