/* Sizes and their arithmetic. */
#ifndef SHIM_BASE_BYTES_H
#define SHIM_BASE_BYTES_H

#include <stddef.h>
#include <sys/param.h>
#include <unistd.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define HUGE_PAGE_BYTES (2 * MIB)

static inline size_t round_down(size_t value, size_t unit)
{
    return value - value % unit;
}

static inline size_t divide_up(size_t value, size_t unit)
{
    return value / unit + (value % unit != 0);
}

static inline size_t round_up(size_t value, size_t unit)
{
    return divide_up(value, unit) * unit;
}

static inline size_t clamp(size_t value, size_t least, size_t most)
{
    return MIN(MAX(value, least), most);
}

/* The largest power of two that is not above `value`, which must not be zero. */
static inline size_t power_of_two_below(size_t value)
{
    return (size_t)1 << (63 - __builtin_clzl(value));
}

static inline size_t page_bytes(void)
{
    return (size_t)getpagesize();
}

#endif
