/*
 * Memory for the command. Nothing here returns NULL: when memory runs out, the process ends with
 * one line and status 2. Everything is released with free().
 */
#ifndef ANALYZER_BASE_ALLOC_H
#define ANALYZER_BASE_ALLOC_H

#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof(__typeof__(*(array))))

/* Appends a zeroed item to `items`, counts it in `count` and gives its address. The capacity
 * follows from the count, so an array must start as NULL and grow by this macro alone; lowering
 * the count is fine. Earlier addresses into the array become invalid. */
#define ARRAY_APPEND(items, count)                                                                 \
    ((items) = alloc_grow((items), (count), sizeof(__typeof__(*(items)))), &(items)[(count)++])

__attribute__((returns_nonnull)) void *alloc_zeroed(size_t count, size_t item_bytes);
__attribute__((returns_nonnull)) void *alloc_resize(void *items, size_t count, size_t item_bytes);
__attribute__((returns_nonnull)) char *alloc_string(const char *text);
__attribute__((returns_nonnull, format(printf, 1, 2))) char *alloc_printf(const char *format, ...);

__attribute__((returns_nonnull, format(printf, 1, 0))) char *alloc_vprintf(const char *format,
                                                                           va_list arguments);

/* NULL for NULL. */
char *alloc_optional_string(const char *text);

/* Frees each string and the array. */
void free_strings(char **strings, size_t count);

/* For memory that came from a library: ends the process if `memory` is NULL. */
__attribute__((returns_nonnull)) void *alloc_check(void *memory);

/* For ARRAY_APPEND. */
__attribute__((returns_nonnull)) static inline void *alloc_grow(void *items, size_t count,
                                                                size_t item_bytes)
{
    const size_t first_capacity = 8;

    if (!items)
        items = alloc_resize(items, first_capacity, item_bytes);
    else if (count >= first_capacity && (count & (count - 1)) == 0)
        items = alloc_resize(items, 2 * count, item_bytes);
    memset((char *)items + count * item_bytes, 0, item_bytes);
    return items;
}

#endif
