/*
 * The functions that the shim knows by name: the driver's, from functions.def, and a few of
 * CUPTI's. The linker gathers them in one list, so that the exported symbols, dlsym and
 * cuGetProcAddress all lead to the same hooks. Any thread may call these, before any constructor
 * has run.
 */
#ifndef SHIM_HOOK_ENTRY_POINT_H
#define SHIM_HOOK_ENTRY_POINT_H

#include <stdbool.h>

#define EXPORT __attribute__((visibility("default")))

struct entry_point {
    const char *name;
    void *hook; /* NULL if it has none */
    bool is_cupti;
    void *_Atomic real; /* the driver's function, or CUPTI's as the program last looked it up */
    void *_Atomic next; /* what the exported name would have meant without us */
};

#define LIST_ENTRY_POINT(entry)                                                                    \
    __attribute__((used, section("entry_points"))) static struct entry_point *row_##entry = &entry

/* Whether the name has the form of the driver's, as some other libraries' names have too. */
static inline bool entry_point_is_driver_name(const char *name)
{
    return name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z';
}

/* Matches exact names only. Returns NULL for any other. */
struct entry_point *entry_point_named(const char *name);

/* The row whose driver function lies at this address, or NULL. One with a hook comes first. */
struct entry_point *entry_point_at(const void *address);

/* The driver's own function, or NULL if the driver is not loaded or lacks it. */
void *entry_point_real(struct entry_point *entry);

/* Where a hook forwards to: a later interposer if there is one, otherwise the driver. */
void *entry_point_find_next(struct entry_point *entry);

/* Does that for every hook at once, after cuInit. A look-up at a hook's first use could deadlock:
 * it waits for a library's constructor, which may be waiting for this thread. */
void entry_point_find_every_next(void);

static inline void *entry_point_next(struct entry_point *entry)
{
    void *next = entry->next;

    return next ? next : entry_point_find_next(entry);
}

#endif
