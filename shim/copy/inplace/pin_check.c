#include "shim/copy/inplace/pin_check.h"

#include "shim/base/pages.h"
#include "shim/watch/mappings.h"
#include "shim/watch/watch.h"

/* The watcher reports no change of protection, and no mapping that shmat has put on top. */
static bool is_accessible(struct range range, struct range pinned, bool writing)
{
    char *start = (char *)range.start;
    struct mapping mapping;

    if (!mappings_ask(pinned.start, &mapping))
        return writing ? pages_all_writable(start, range_bytes(range))
                       : pages_all_readable(start, range_bytes(range));
    if (!mapping.is_plain || !range_covers(mapping.range, pinned))
        return false;
    /* NumPy's advice puts a first page in another VMA. */
    return range_covers(mapping.range, range) ||
           pages_accessible(start, range_bytes(range), writing);
}

/* /proc does not give a VMA's protection key. This faults where the driver would have, and if the
 * program's handler opens no more than that page, it leaves the VMA split. */
static void touch(uintptr_t address, bool writing)
{
    if (writing)
        __atomic_fetch_or((volatile char *)address, 0, __ATOMIC_RELAXED);
    else
        __atomic_load_n((volatile char *)address, __ATOMIC_RELAXED);
}

static bool has_heard_of_every_change(void)
{
    if (watch_is_settled())
        return true;
    watch_lock();
    watch_catch_up();
    watch_unlock();
    return userfault_state() != USERFAULT_LOST;
}

bool pin_check_unchanged(struct buffer *buffer)
{
    if (!has_heard_of_every_change())
        buffers_lose(buffer, REASON_PAGES_CHANGE);
    return !buffer->is_lost;
}

bool pin_check_usable(struct buffer *buffer, size_t bytes, bool writing)
{
    uintptr_t start = buffer->pin.buffer.start;

    if (!buffer->is_lost)
        touch(buffer->inner_start, writing);
    if (pin_check_unchanged(buffer) &&
        !is_accessible((struct range){start, start + bytes}, buffer_inner_pages(buffer), writing))
        buffers_lose(buffer, REASON_PAGES_CHANGE);
    return !buffer->is_lost;
}
