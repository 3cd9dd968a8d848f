#include "shim/copy/ahead/regions.h"

#include "shim/base/bytes.h"
#include "shim/base/settings.h"
#include "shim/base/thread.h"
#include "shim/cuda/driver.h"

#define ALIGNMENT_BYTES 512

static struct region *region_at(struct regions *regions, size_t number)
{
    return &regions->slots[number % MAX_REGIONS];
}

static bool retire_oldest(struct regions *regions)
{
    const struct region *region = region_at(regions, regions->oldest);
    bool is_over = regions->oldest < regions->taken &&
                   regions->filler->finished >= region->fill_number &&
                   driver_event_is_over(region->done);

    regions->oldest += is_over;
    return is_over;
}

static void wait_for_oldest(struct regions *regions)
{
    for (struct backoff backoff = {0}; !retire_oldest(regions);)
        backoff_pause(&backoff);
}

static void disown(struct regions *regions)
{
    if (regions->owned) {
        landing_resume(regions->owned);
        landing_release(regions->owned);
    }
    regions->owned = NULL;
}

void regions_retire(struct regions *regions)
{
    while (retire_oldest(regions))
        continue;
    if (regions->oldest == regions->taken)
        disown(regions);
}

void regions_finish(struct regions *regions)
{
    while (regions->oldest < regions->taken)
        wait_for_oldest(regions);
    disown(regions);
}

static bool is_free(struct regions *regions, size_t start, size_t bytes)
{
    for (size_t i = regions->oldest; i < regions->taken; i++) {
        if (start < region_at(regions, i)->end && region_at(regions, i)->start < start + bytes)
            return false;
    }
    return true;
}

static bool can_reach(struct regions *regions, size_t end)
{
    landing_resume(regions->owned);
    size_t room_bytes = end <= settings.landing_bytes ? landing_grow(regions->owned, end) : 0;

    landing_park(regions->owned);
    return room_bytes >= end;
}

/* Tries behind the newest region, then at the front, and only then beyond them all. */
static bool find_start(struct regions *regions, size_t bytes, size_t *start)
{
    size_t highest = 0;

    for (size_t i = regions->oldest; i < regions->taken; i++)
        highest = MAX(highest, region_at(regions, i)->end);
    size_t candidates[] = {
        regions->oldest < regions->taken ? region_at(regions, regions->taken - 1)->end : 0, 0};

    for (size_t i = 0; i < sizeof candidates / sizeof *candidates; i++) {
        *start = candidates[i];
        if (*start + bytes <= regions->owned->mapped_bytes && is_free(regions, *start, bytes))
            return true;
    }
    *start = highest;
    return can_reach(regions, highest + bytes);
}

CUdeviceptr regions_find(struct regions *regions, struct landing *landing, size_t bytes)
{
    size_t start;

    bytes = round_up(bytes, ALIGNMENT_BYTES);
    if (!regions->owned) {
        if (landing_claim(landing, bytes) == 0)
            return 0;
        landing_park(landing);
        regions->owned = landing;
    }
    while (regions->taken - regions->oldest == MAX_REGIONS || !find_start(regions, bytes, &start)) {
        if (regions->oldest == regions->taken)
            return 0;
        wait_for_oldest(regions);
    }
    region_at(regions, regions->taken)->start = start;
    region_at(regions, regions->taken)->end = start + bytes;
    return landing->start + start;
}

bool regions_take(struct regions *regions, CUstream stream, uint64_t fill_number)
{
    struct region *region = region_at(regions, regions->taken);

    if (!driver_record_event(&region->done, stream))
        return false;
    region->fill_number = fill_number;
    regions->taken++;
    return true;
}

void regions_cancel_fill(struct regions *regions)
{
    region_at(regions, regions->taken - 1)->fill_number = 0;
}

void regions_destroy_events(struct regions *regions)
{
    for (size_t i = 0; i < MAX_REGIONS; i++)
        driver_destroy_event(&regions->slots[i].done);
}

void regions_forget(struct regions *regions)
{
    regions->oldest = regions->taken;
    disown(regions);
}
