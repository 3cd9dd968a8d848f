#include "shim/copy/ahead/guard.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

#include "common/host/userfault.h"
#include "shim/base/clock.h"
#include "shim/base/log.h"
#include "shim/base/pages.h"
#include "shim/base/protection.h"
#include "shim/copy/ahead/restorer.h"
#include "shim/cuda/pinned.h"
#include "shim/watch/mappings.h"
#include "shim/watch/remap.h"
#include "shim/watch/watch.h"

#define MAX_SEGMENTS 3000 /* each is a mapping or two, and a process may have 65,530 */
#define SIGNAL_CHECK_NS (100 * MILLISECOND_NS)

/* There is one address space, so this is shared by all contexts. */
static struct {
    struct segments *_Atomic table; /* NULL unless pages can be guarded */
    atomic_bool is_refused;
    atomic_ulong last_download_id;
    atomic_ulong unfilled_downloads;
} guards;

static struct segments *lock_table(void)
{
    watch_lock();
    return guards.table;
}

bool guard_rules_out(struct range destination)
{
    struct range pages = range_pages(destination);
    struct range margins = {pages.start - page_bytes(), pages.end + page_bytes()};

    /* A move takes two steps, and this thread needs its own variables all the while. */
    return range_bytes(pages) < 2 * page_bytes() || range_holds(margins, (uintptr_t)&errno) ||
           range_holds(margins, (uintptr_t)pthread_self());
}

bool guard_start(void)
{
    static atomic_flag tried = ATOMIC_FLAG_INIT;

    if (!atomic_flag_test_and_set(&tried)) {
        guards.table = restorer_start();
        guards.is_refused = !guards.table;
    }
    return guards.table != NULL;
}

bool guard_is_refused(void)
{
    return guards.is_refused;
}

void guard_release(struct range range, enum restore restore)
{
    if (!guards.table)
        return;
    struct segments *table = lock_table();

    if (segments_request_restore(table, range, restore) > 0)
        watch_notify();
    while (segments_request_restore(table, range, restore) > 0)
        watch_wait(SIGNAL_CHECK_NS);
    watch_unlock();
}

static bool is_unfilled(const struct segments *table, struct range range)
{
    for (size_t i = 0; i < table->count; i++) {
        if (segment_meets(&table->rows[i], range) && table->rows[i].contents == CONTENTS_PENDING)
            return true;
    }
    return false;
}

void guard_wait_until_filled(struct range range)
{
    if (!guards.table)
        return;
    for (const struct segments *table = lock_table(); is_unfilled(table, range);)
        watch_wait(SIGNAL_CHECK_NS);
    watch_unlock();
}

static bool has_room(const struct segments *table, size_t bytes)
{
    for (size_t i = 0; i < table->count; i++)
        bytes += range_bytes(table->rows[i].home);
    return table->count < MAX_SEGMENTS && bytes <= MAX_BYTES_ASIDE;
}

enum reason guard_prepare(struct range destination)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;
    struct range pages = range_pages(destination);
    struct mapping mapping;

    if (!guards.table) {
        log_once(&said,
                 "downloads still wait, because userfaultfd cannot be used: " USERFAULT_REMEDY);
        return REASON_NO_USERFAULTFD;
    }
    struct segments *table = lock_table();

    watch_catch_up();
    bool is_aside = segments_find_whole(table, pages) != 0;
    bool fits = has_room(table, range_bytes(pages));

    watch_unlock();
    /* A program that handles faults may have protected the pages since they were moved. */
    bool may_fault = protection_faults_are_handled();

    if (is_aside && !may_fault)
        return reason_none;
    if (!fits)
        return REASON_GUARD_LIMIT;
    guard_release(pages, RESTORE_BY_MOVE);
    /* The last test also gives a fresh VMA its anon_vma, which it needs to merge again. */
    bool can_guard = mappings_find(pages.start, &mapping) && mapping.is_plain &&
                     mapping.range.end >= pages.end &&
                     !range_holds(mapping.range, (uintptr_t)__builtin_frame_address(0)) &&
                     !mappings_any_pinned() && !pinned_meets(pages) &&
                     pages_accessible((const char *)pages.start, range_bytes(pages), true);

    if (can_guard && may_fault &&
        !pages_all_readable((const char *)pages.start, range_bytes(pages)))
        return REASON_PROTECTED_MEMORY;
    return can_guard ? reason_none : REASON_UNGUARDABLE;
}

/* A download into pages that still lie aside follows the earlier one there. */
static uintptr_t reuse(struct range pages, uint64_t download_id)
{
    struct segments *table = lock_table();
    uintptr_t aside = segments_find_whole(table, pages);

    for (size_t i = 0; aside && i < table->count; i++) {
        if (segment_meets(&table->rows[i], pages)) {
            table->rows[i].download_id = download_id;
            table->rows[i].contents = CONTENTS_PENDING;
        }
    }
    watch_unlock();
    return aside;
}

/* The first and last page go back by themselves: a fault there may be for a neighbour. */
static void enter(struct range pages, uintptr_t aside, uint64_t download_id)
{
    uintptr_t cuts[] = {pages.start, pages.start + page_bytes(), pages.end - page_bytes(),
                        pages.end};
    struct segments *table = lock_table();

    for (size_t i = 0; i < 3; i++) {
        if (cuts[i] < cuts[i + 1])
            table->rows[table->count++] = (struct segment){.home = {cuts[i], cuts[i + 1]},
                                                           .aside = aside + (cuts[i] - pages.start),
                                                           .download_id = download_id,
                                                           .is_moving = true};
    }
    watch_unlock();
}

/* After a move that stopped short, what did go aside comes straight back. */
static void conclude(struct range pages, uintptr_t moved_up_to, uint64_t download_id)
{
    struct segments *table = lock_table();

    for (size_t i = 0; i < table->count; i++) {
        struct segment *segment = &table->rows[i];

        if (segment->download_id != download_id)
            continue;
        segment->is_moving = false;
        if (moved_up_to < pages.end) {
            segment->contents = CONTENTS_READY;
            segment->restore = RESTORE_BY_COPY;
            segment->is_dropped = segment->home.start >= moved_up_to;
        }
    }
    watch_unlock();
}

/*
 * In two steps, because the kernel takes the anon_vma from a VMA that is moved whole, which would
 * then never merge with its neighbours again. Returns how far the move came.
 */
static uintptr_t move_aside(struct range pages, uintptr_t aside)
{
    uintptr_t second = pages.start + page_bytes();
    uintptr_t moved_up_to = pages.start;

    watch_lock();
    if (!watch_add(pages)) {
        watch_unlock();
        return moved_up_to;
    }
    if (watch_move_aside((struct range){pages.start, second}, aside))
        moved_up_to = watch_move_aside((struct range){second, pages.end}, aside + page_bytes())
                          ? pages.end
                          : second;
    watch_remove((struct range){aside, aside + range_bytes(pages)});
    if (moved_up_to < pages.end)
        watch_remove((struct range){moved_up_to, pages.end});
    watch_unlock();
    return moved_up_to;
}

uint64_t guard_begin_download(void)
{
    guards.unfilled_downloads++;
    return ++guards.last_download_id;
}

char *guard_raise(struct range destination, uint64_t download_id)
{
    struct range pages = range_pages(destination);
    uintptr_t aside = reuse(pages, download_id);

    if (!aside) {
        guard_release(pages, RESTORE_BY_MOVE);
        aside = remap_reserve(pages);
        if (!aside)
            return NULL;
        enter(pages, aside, download_id);
        uintptr_t moved_up_to = move_aside(pages, aside);

        conclude(pages, moved_up_to, download_id);
        if (moved_up_to < pages.end)
            return NULL;
    }
    return (char *)aside + (destination.start - pages.start);
}

void guard_filled(uint64_t download_id, bool has_its_bytes)
{
    struct segments *table = lock_table();

    for (size_t i = 0; i < table->count; i++) {
        if (table->rows[i].download_id == download_id &&
            table->rows[i].contents == CONTENTS_PENDING)
            table->rows[i].contents = has_its_bytes ? CONTENTS_READY : CONTENTS_LOST;
    }
    watch_unlock();
    guards.unfilled_downloads--;
}

bool guard_any_unfilled(void)
{
    return guards.unfilled_downloads > 0;
}

void guard_abandon(void)
{
    guards.table = NULL;
}
