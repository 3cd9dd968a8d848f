#include "shim/copy/ahead/regions.h"

#include <string.h>

#include "shim/base/bytes.h"
#include "shim/base/settings.h"
#include "shim/base/thread.h"
#include "shim/copy/ahead/filler.h"
#include "shim/cuda/driver.h"

#define MAX_REGIONS (MAX_FILLS - 1)
#define ALIGNMENT_BYTES 512

struct region {
    size_t start;
    size_t end;
    CUevent done; /* stays with the slot */
    uint64_t ticket;
};

static struct region regions[MAX_REGIONS];
static size_t oldest;
static size_t taken;
static struct landing *owned; /* parked between calls */

static struct region *region_at(size_t number)
{
    return &regions[number % MAX_REGIONS];
}

static bool retire_oldest(void)
{
    const struct region *region = region_at(oldest);
    bool is_over =
        oldest < taken && filler_finished() >= region->ticket && driver_event_is_over(region->done);

    oldest += is_over;
    return is_over;
}

static void wait_for_oldest(void)
{
    for (struct backoff backoff = {0}; !retire_oldest();)
        backoff_pause(&backoff);
}

static void disown(void)
{
    if (owned) {
        landing_resume(owned);
        landing_release(owned);
    }
    owned = NULL;
}

void regions_retire(void)
{
    while (retire_oldest())
        continue;
    if (oldest == taken)
        disown();
}

void regions_finish(void)
{
    while (oldest < taken)
        wait_for_oldest();
    disown();
}

static bool is_free(size_t start, size_t bytes)
{
    for (size_t i = oldest; i < taken; i++) {
        if (start < region_at(i)->end && region_at(i)->start < start + bytes)
            return false;
    }
    return true;
}

static bool can_reach(size_t end)
{
    landing_resume(owned);
    size_t room_bytes = end <= settings.landing_bytes ? landing_grow(owned, end) : 0;

    landing_park(owned);
    return room_bytes >= end;
}

/* Tries behind the newest region, then at the front, and only then beyond them all. */
static bool find_start(size_t bytes, size_t *start)
{
    size_t highest = 0;

    for (size_t i = oldest; i < taken; i++)
        highest = MAX(highest, region_at(i)->end);
    size_t candidates[] = {oldest < taken ? region_at(taken - 1)->end : 0, 0};

    for (size_t i = 0; i < sizeof candidates / sizeof *candidates; i++) {
        *start = candidates[i];
        if (*start + bytes <= owned->mapped_bytes && is_free(*start, bytes))
            return true;
    }
    *start = highest;
    return can_reach(highest + bytes);
}

CUdeviceptr regions_find(struct landing *landing, size_t bytes)
{
    size_t start;

    bytes = round_up(bytes, ALIGNMENT_BYTES);
    if (!owned) {
        if (landing_claim(landing, bytes) == 0)
            return 0;
        landing_park(landing);
        owned = landing;
    }
    while (taken - oldest == MAX_REGIONS || !find_start(bytes, &start)) {
        if (oldest == taken)
            return 0;
        wait_for_oldest();
    }
    region_at(taken)->start = start;
    region_at(taken)->end = start + bytes;
    return landing->start + start;
}

bool regions_take(CUstream stream, uint64_t ticket)
{
    struct region *region = region_at(taken);

    if (!driver_record_event(&region->done, stream))
        return false;
    region->ticket = ticket;
    taken++;
    return true;
}

void regions_forget(void)
{
    oldest = taken = 0;
    memset(regions, 0, sizeof regions);
    disown();
}
