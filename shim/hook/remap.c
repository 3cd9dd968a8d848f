/*
 * The calls with which a program changes its mappings. The page watcher hears of most changes from
 * the kernel, but only afterwards. The shim must know beforehand where it has split a mapping,
 * which the kernel then refuses to remap, or has moved pages aside. Any thread; also inside malloc.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shim/base/loader.h"
#include "shim/base/pages.h"
#include "shim/events/events.h"
#include "shim/hook/entry_point.h"
#include "shim/watch/gate.h"

static __typeof__(madvise) *_Atomic next_madvise;
static __typeof__(mprotect) *_Atomic next_mprotect;
static __typeof__(mremap) *_Atomic next_mremap;

/* Not on first use: the caller may be an allocator, and the loader allocates. */
__attribute__((constructor)) static void find_next(void)
{
    next_madvise = loader_find(RTLD_NEXT, "madvise");
    next_mprotect = loader_find(RTLD_NEXT, "mprotect");
    next_mremap = loader_find(RTLD_NEXT, "mremap");
}

/* gate_leave must follow the change. */
static void begin_change(const void *start, size_t bytes, const enum program_event_kind *kind)
{
    struct range range = {(uintptr_t)start, (uintptr_t)start + bytes};
    int saved_errno = errno;

    gate_enter(range);
    if (kind)
        program_raise((struct program_event){.kind = *kind, .range = range});
    errno = saved_errno;
}

EXPORT int madvise(void *start, size_t bytes, int advice)
{
    static const enum program_event_kind protects = PROGRAM_PROTECTS;
    __typeof__(madvise) *next = next_madvise;
    bool changes = advice != MADV_POPULATE_READ && advice != MADV_POPULATE_WRITE;

    /* A guard region takes the place of its pages, and the kernel reports nothing. */
    if (changes)
        begin_change(start, bytes, advice == MADV_GUARD_INSTALL ? &protects : NULL);
    int result =
        next ? next(start, bytes, advice) : (int)syscall(SYS_madvise, start, bytes, (long)advice);

    if (changes)
        gate_leave();
    return result;
}

EXPORT int mprotect(void *start, size_t bytes, int rights)
{
    __typeof__(mprotect) *next = next_mprotect;

    begin_change(start, bytes, &(enum program_event_kind){PROGRAM_PROTECTS});
    int result =
        next ? next(start, bytes, rights) : (int)syscall(SYS_mprotect, start, bytes, (long)rights);

    gate_leave();
    return result;
}

EXPORT void *mremap(void *start, size_t bytes, size_t new_bytes, int flags, ...)
{
    __typeof__(mremap) *next = next_mremap;
    void *to = NULL;
    va_list rest;

    va_start(rest, flags);
    if (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP))
        to = va_arg(rest, void *);
    va_end(rest);
    begin_change(start, bytes, &(enum program_event_kind){PROGRAM_REMAPS});
    void *result = next ? next(start, bytes, new_bytes, flags, to)
                        : (void *)syscall(SYS_mremap, start, bytes, new_bytes, (long)flags, to);

    gate_leave();
    return result;
}
