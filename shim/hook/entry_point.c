#include "shim/hook/entry_point.h"

#include <dlfcn.h>
#include <string.h>

#include "shim/base/loader.h"
#include "shim/cuda/driver.h"

extern struct entry_point *__start_entry_points[] __attribute__((visibility("hidden")));
extern struct entry_point *__stop_entry_points[] __attribute__((visibility("hidden")));

struct entry_point *entry_point_named(const char *name)
{
    for (struct entry_point **row = __start_entry_points; row != __stop_entry_points; row++) {
        if (strcmp((*row)->name, name) == 0)
            return *row;
    }
    return NULL;
}

static void find_driver_functions(void)
{
    static _Atomic bool found;
    void *library = found ? NULL : driver_library();

    if (!library)
        return;
    for (struct entry_point **row = __start_entry_points; row != __stop_entry_points; row++) {
        if (!(*row)->is_cupti)
            (*row)->real = loader_find(library, (*row)->name);
    }
    found = true;
}

struct entry_point *entry_point_at(const void *address)
{
    struct entry_point *found = NULL;

    find_driver_functions();
    for (struct entry_point **row = __start_entry_points; row != __stop_entry_points; row++) {
        if (address && (*row)->real == address && !(found && found->hook))
            found = *row;
    }
    return found;
}

void *entry_point_real(struct entry_point *entry)
{
    if (!entry->real)
        find_driver_functions();
    return entry->real;
}

void *entry_point_find_next(struct entry_point *entry)
{
    void *next = loader_find(RTLD_NEXT, entry->name);

    /* Kept only once the driver is there: until then the definition may be anyone's, and go. */
    if (!entry_point_real(entry))
        return next;
    entry->next = next ? next : entry->real;
    return entry->next;
}

void entry_point_find_every_next(void)
{
    for (struct entry_point **row = __start_entry_points; row != __stop_entry_points; row++) {
        if ((*row)->hook && !(*row)->is_cupti && entry_point_real(*row))
            entry_point_next(*row);
    }
}
