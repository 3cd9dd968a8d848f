/* A range of addresses. Pure. */
#ifndef SHIM_BASE_RANGE_H
#define SHIM_BASE_RANGE_H

#include <stdbool.h>
#include <stdint.h>

#include "shim/base/bytes.h"

struct range {
    uintptr_t start;
    uintptr_t end;
};

static inline size_t range_bytes(struct range range)
{
    return range.end - range.start;
}

static inline bool ranges_are_equal(struct range a, struct range b)
{
    return a.start == b.start && a.end == b.end;
}

static inline bool range_holds(struct range range, uintptr_t address)
{
    return address >= range.start && address < range.end;
}

static inline bool range_covers(struct range outer, struct range inner)
{
    return outer.start <= inner.start && inner.end <= outer.end;
}

static inline bool ranges_meet(struct range a, struct range b)
{
    return a.start < b.end && b.start < a.end;
}

/* The whole pages that hold the range. */
static inline struct range range_pages(struct range range)
{
    uintptr_t mask = page_bytes() - 1;

    return (struct range){range.start & ~mask, (range.end + mask) & ~mask};
}

#endif
