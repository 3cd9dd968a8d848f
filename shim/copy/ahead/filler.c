#include "shim/copy/ahead/filler.h"

#include <limits.h>

#include "shim/base/bytes.h"
#include "shim/base/protection.h"
#include "shim/copy/ahead/guard.h"
#include "shim/copy/host/host_copy.h"
#include "shim/copy/transfer/layout.h"

static void announce_change(struct filler *filler)
{
    filler->changes++;
    futex_wake(&filler->changes, INT_MAX);
}

void filler_submit(struct filler *filler, const struct fill *fill)
{
    if (fill->pinned.alias)
        ++*fill->pinned.unfilled_downloads;
    filler->fills[(filler->submitted + 1) % MAX_FILLS] = *fill;
    filler->submitted++;
    announce_change(filler);
}

void filler_wait_for_all(const struct filler *filler)
{
    for (struct backoff backoff = {0}; filler->finished < filler->submitted;)
        backoff_pause(&backoff);
}

bool filler_await_work(struct filler *filler)
{
    for (unsigned seen = filler->changes;
         filler->finished == filler->submitted && !filler->is_stopping; seen = filler->changes)
        futex_wait(&filler->changes, seen, WAIT_FOREVER);
    return !filler->is_stopping;
}

/* Both return whether all the bytes came. */
static bool finish_in_place(const struct filler *filler, const struct fill *fill)
{
    bool has_arrived = false;

    for (struct backoff backoff = {0};; backoff_pause(&backoff)) {
        bool is_given_up = filler->given_up > filler->finished;

        has_arrived = (int)(fill->counters->arrived - fill->first_chunk) > 0;
        if (has_arrived || is_given_up)
            break;
    }
    if (has_arrived && fill->target)
        layout_copy_edges(fill->pinned.buffer, fill->bytes, fill->target, fill->pinned.alias);
    fill->counters->emptied = fill->first_chunk + 1;
    --*fill->pinned.unfilled_downloads;
    return has_arrived;
}

static bool empty_ring(const struct filler *filler, const struct fill *fill)
{
    struct shape target = shape_linear((uintptr_t)fill->target, fill->bytes);
    size_t slot_bytes = fill->ring_bytes / RING_SLOTS;
    struct backoff backoff = {0};
    struct host_copy host_copy;
    size_t moved_bytes = 0;

    while (!host_copy_begin(&host_copy, PLAN_BACKGROUND_DOWNLOAD, &target, fill->bytes, fill->ring,
                            fill->ring_bytes, fill->first_chunk % RING_SLOTS * slot_bytes))
        backoff_pause(&backoff);
    host_copy_allow_prefault(&host_copy, fill->bytes);
    while (moved_bytes < fill->bytes) {
        bool is_given_up = filler->given_up > filler->finished;
        int arrived = (int)(fill->counters->arrived - fill->first_chunk);
        size_t arrived_bytes = (size_t)MAX(arrived, 0) * slot_bytes;

        if (is_given_up && arrived_bytes < fill->bytes)
            break;
        host_copy_allow(&host_copy, arrived_bytes);
        host_copy_idle(&host_copy, false);
        moved_bytes = piece_queue_moved(host_copy.queue);
        size_t emptied = moved_bytes < fill->bytes ? moved_bytes / slot_bytes
                                                   : divide_up(fill->bytes, slot_bytes);

        if (fill->counters->emptied != fill->first_chunk + (unsigned)emptied)
            fill->counters->emptied = fill->first_chunk + (unsigned)emptied;
    }
    return host_copy_end(&host_copy) && moved_bytes == fill->bytes;
}

static void *fill_in_turn(void *argument)
{
    struct filler *filler = argument;

    protection_allow_all_keys();
    while (filler_await_work(filler)) {
        const struct fill *fill = &filler->fills[(filler->finished + 1) % MAX_FILLS];

        guard_filled(fill->download_id,
                     fill->pinned.alias ? finish_in_place(filler, fill) : empty_ring(filler, fill));
        filler->finished++;
    }
    filler->threads--;
    return NULL;
}

bool filler_start(struct filler *filler)
{
    bool started = thread_start_and_wait("slip-filler", fill_in_turn, filler);

    filler->threads += started;
    return started;
}

void filler_stop(struct filler *filler)
{
    filler->is_stopping = true;
    futex_wake(&filler->is_stopping, INT_MAX);
    announce_change(filler);
    for (struct backoff backoff = {0}; filler->threads > 0;)
        backoff_pause(&backoff);
}
