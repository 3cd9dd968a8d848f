#include "shim/watch/remap.h"

#include <sys/mman.h>
#include <sys/syscall.h>

void remap_unreserve(uintptr_t start, size_t bytes)
{
    if (bytes > 0)
        syscall(SYS_munmap, start, bytes);
}

uintptr_t remap_reserve(struct range range)
{
    size_t bytes = range_bytes(range);
    long mapped = syscall(SYS_mmap, NULL, bytes + HUGE_PAGE_BYTES, (long)PROT_NONE,
                          (long)(MAP_PRIVATE | MAP_ANONYMOUS), -1L, 0L);

    if (mapped == -1)
        return 0;
    size_t lead_bytes = (range.start - (uintptr_t)mapped) % HUGE_PAGE_BYTES;
    uintptr_t start = (uintptr_t)mapped + lead_bytes;

    remap_unreserve((uintptr_t)mapped, lead_bytes);
    remap_unreserve(start + bytes, HUGE_PAGE_BYTES - lead_bytes);
    return start;
}

static bool move(uintptr_t from, size_t bytes, uintptr_t to, long flags)
{
    return syscall(SYS_mremap, from, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED | flags, to) != -1;
}

bool remap_move_aside(struct range range, uintptr_t to)
{
    return move(range.start, range_bytes(range), to, MREMAP_DONTUNMAP);
}

bool remap_move_back(struct range range, uintptr_t from)
{
    return move(from, range_bytes(range), range.start, 0);
}

void remap_forbid(struct range range)
{
    syscall(SYS_mprotect, range.start, range_bytes(range), (long)PROT_NONE);
}
