#include "shim/copy/transfer/layout.h"

#include <string.h>

#include "common/limits.h"

struct range layout_inner(struct range buffer)
{
    uintptr_t mask = page_bytes() - 1;

    if (range_bytes(buffer) >= GUARDABLE_PIN_BYTES)
        return (struct range){(buffer.start & ~mask) + 2 * page_bytes(), (buffer.end - 1) & ~mask};
    return (struct range){(buffer.start + mask) & ~mask, buffer.end & ~mask};
}

/* Parts meet between huge pages, which can then be moved whole. */
static uintptr_t origin(struct range buffer)
{
    return round_down(buffer.start, HUGE_PAGE_BYTES);
}

size_t layout_part_count(struct range buffer)
{
    return (buffer.end - IN_PLACE_MIN_BYTES - origin(buffer)) / PART_BYTES + 1;
}

struct range layout_part(struct range buffer, size_t index)
{
    struct range pages = range_pages(buffer);
    uintptr_t start = origin(buffer) + index * PART_BYTES;

    return (struct range){MAX(start, pages.start),
                          index + 1 < layout_part_count(buffer) ? start + PART_BYTES : pages.end};
}

struct range layout_inner_part(struct range buffer, size_t index)
{
    struct range inner = layout_inner(buffer);
    struct range part = layout_part(buffer, index);

    return (struct range){MAX(part.start, inner.start), MIN(part.end, inner.end)};
}

uintptr_t layout_part_end(struct range buffer, uintptr_t address)
{
    return layout_part(buffer, (address - origin(buffer)) / PART_BYTES).end;
}

size_t layout_dma_bytes(struct range buffer, size_t offset, size_t bytes)
{
    uintptr_t start = buffer.start + offset;

    return MIN(bytes - offset, layout_part_end(buffer, start) - start);
}

void layout_copy_edges(struct range buffer, size_t bytes, char *to, const char *from)
{
    struct range inner = layout_inner(buffer);
    size_t tail_offset = inner.end - buffer.start;

    memcpy(to, from, inner.start - buffer.start);
    if (bytes > tail_offset)
        memcpy(to + tail_offset, from + tail_offset, bytes - tail_offset);
}
