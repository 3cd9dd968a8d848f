#include "shim/copy/ahead/restorer.h"

#include <errno.h>
#include <sys/mman.h>

#include "shim/base/clock.h"
#include "shim/base/log.h"
#include "shim/base/protection.h"
#include "shim/base/thread.h"
#include "shim/watch/mappings.h"
#include "shim/watch/remap.h"
#include "shim/watch/watch.h"

#define COPY_STEP_BYTES (2 * MIB)  /* the watcher waits for one step at most */
#define MIN_MOVE_BYTES (128 * KIB) /* less is copied sooner than a move's event is read */
#define RETRY_NS (100 * MICROSECOND_NS)
#define MAX_REFUSALS 10000
#define REMEMBERED_FAULTS 256

static struct segments table;
static atomic_ulong faulted_downloads[REMEMBERED_FAULTS];

bool restorer_saw_fault(uint64_t download_id)
{
    return faulted_downloads[download_id % REMEMBERED_FAULTS] == download_id;
}

static bool claim_fault(struct range page)
{
    for (size_t i = 0; i < table.count; i++) {
        struct segment *segment = &table.rows[i];

        if (!segment_meets(segment, page))
            continue;
        faulted_downloads[segment->download_id % REMEMBERED_FAULTS] = segment->download_id;
        segment->restore = RESTORE_BY_MOVE;
        return true;
    }
    return false;
}

static void stop_watching(struct range range)
{
    for (size_t i = 0; i < table.count; i++) {
        struct range home = table.rows[i].home;

        if (!table.rows[i].is_moving && segment_meets(&table.rows[i], range))
            watch_remove((struct range){MAX(home.start, range.start), MIN(home.end, range.end)});
    }
}

static bool on_event(const struct watch_event *event)
{
    if (event->kind == WATCH_FAULT)
        return claim_fault(event->range);
    if (event->kind == WATCH_DISCARDED)
        stop_watching(event->range);
    if (event->kind == WATCH_MOVED)
        segments_shift(&table, event->range, event->moved_to);
    else if (event->kind != WATCH_REPLACED)
        segments_drop(&table, event->range);
    return false;
}

static void shorten(struct segment *segment, size_t bytes)
{
    remap_unreserve(segment->aside, bytes);
    segment->aside += bytes;
    segment->home.start += bytes;
    if (range_bytes(segment->home) == 0)
        segments_remove(&table, segment);
}

/* Only this thread removes rows, so the segment stays where it is while the lock is dropped. */
static void move_back(struct segment *segment, size_t from_offset)
{
    struct range rest = {segment->home.start + from_offset, segment->home.end};
    uintptr_t aside = segment->aside + from_offset;

    segment->is_moving = true;
    bool moved = watch_move_back(rest, aside);

    segment->is_moving = false;
    if (moved) {
        segment->home.end = rest.start;
        userfault_wake(rest);
    }
}

/*
 * One step of putting a segment back. Even a move begins by copying a page: the kernel refuses
 * that while an event about the mappings is unread. Returns the bytes copied, or minus errno.
 */
static long restore_step(struct segment *segment)
{
    struct range step = {segment->home.start, segment->home.start + page_bytes()};
    struct mapping mapping;
    bool moves = false;

    if (segment->home.end > step.end && mappings_find(step.start, &mapping)) {
        moves = segment->restore == RESTORE_BY_MOVE &&
                range_bytes(segment->home) >= MIN_MOVE_BYTES && mapping.is_plain &&
                mapping.range.end >= segment->home.end;
        if (!moves)
            step.end = MIN(MIN(segment->home.end, mapping.range.end), step.start + COPY_STEP_BYTES);
    }
    watch_report_replaced(step);
    long copied = userfault_supply(step, segment->aside);

    if (copied <= 0)
        return copied;
    step.end = step.start + (size_t)copied;
    if (moves) {
        move_back(segment, range_bytes(step));
        segment->restore = RESTORE_BY_COPY; /* for what is left, if the move failed */
    }
    watch_remove(step);
    shorten(segment, range_bytes(step));
    return copied;
}

static void stop_readers(struct segment *segment)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;

    if (!atomic_flag_test_and_set(&said))
        log_always(
            "a download that had already returned never got its bytes, because the GPU "
            "failed or its memory faulted; any access to its destination now stops the program. "
            "Run with "
            "SLIPSTREAM_MODE=exact to get the error from the copy itself");
    watch_report_replaced(segment->home);
    remap_forbid(segment->home);
    watch_remove(segment->home);
    shorten(segment, range_bytes(segment->home));
}

/* No event has explained the kernel's refusals, so the page is no longer ours to fill. */
static void give_up_page(struct segment *segment)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;

    if (!atomic_flag_test_and_set(&said))
        log_always("the kernel would not put back a page of a download that had already returned, "
                   "so the program may find wrong bytes there. Run with SLIPSTREAM_MODE=exact");
    watch_remove((struct range){segment->home.start, segment->home.start + page_bytes()});
    shorten(segment, page_bytes());
}

static struct segment *find_due(void)
{
    for (size_t i = 0; i < table.count; i++) {
        struct segment *segment = &table.rows[i];

        if (segment->contents != CONTENTS_PENDING && (segment->is_dropped || segment->restore))
            return segment;
    }
    return NULL;
}

/* Returns false if the kernel refused, and the watcher must read its events before another try. */
static bool serve(struct segment *segment, unsigned *refusals)
{
    long result = 1;

    if (segment->is_dropped)
        shorten(segment, range_bytes(segment->home));
    else if (segment->contents == CONTENTS_LOST)
        stop_readers(segment);
    else
        result = restore_step(segment);
    if (result > 0 || result == -EAGAIN || result == -ENOMEM) {
        *refusals = 0;
    } else if (++*refusals >= MAX_REFUSALS) {
        give_up_page(segment);
    }
    return result > 0;
}

__attribute__((noreturn)) static void *put_back(void *unused)
{
    unsigned refusals = 0;

    (void)unused;
    protection_allow_all_keys();
    watch_lock();
    for (;;) {
        struct segment *segment = find_due();

        if (!segment)
            watch_wait(WAIT_FOREVER);
        else if (serve(segment, &refusals))
            watch_notify();
        else
            watch_wait(RETRY_NS);
    }
}

struct segments *restorer_start(void)
{
    static struct watch_subscriber subscriber = {.on_event = on_event};

    if (!watch_subscribe(&subscriber))
        return NULL;
    void *rows = mmap(NULL, MAX_BYTES_ASIDE / page_bytes() * sizeof *table.rows,
                      PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (rows == MAP_FAILED)
        return NULL;
    table.rows = rows;
    return thread_start_and_wait("slip-restorer", put_back, NULL) ? &table : NULL;
}
