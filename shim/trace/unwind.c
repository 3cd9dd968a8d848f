#include "shim/trace/unwind.h"

#include <execinfo.h>
#include <stdio.h>
#include <string.h>

#include "common/host/private_library.h"
#include "shim/base/loader.h"
#include "shim/base/settings.h"
#include "shim/trace/gaps.h"

#define LIBUNWIND "libunwind.so.8"

/* The linker's names for the two ends of this library. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char _end[] __attribute__((visibility("hidden")));

static int (*take_backtrace)(void **addresses, int most);

/* Opened locally and never linked: its _Unwind_* would replace those of the program's libgcc. */
static void *open_libunwind(void)
{
#ifdef __SANITIZE_THREAD__ /* it takes a lock after the sanitizer has forgotten an ending thread   \
                            */
    return NULL;
#endif
    const char *own_path = loader_module_path(__ehdr_start);
    char bundled[PATH_MAX + 32];

    snprintf(bundled, sizeof bundled, "%.*sslipstream/" LIBUNWIND,
             (int)(basename(own_path) - own_path), own_path);
    void *library = private_library_open(bundled);

    return library ? library : private_library_open(LIBUNWIND);
}

void unwind_start(void)
{
    void *warm_up[MAX_STACK_DEPTH];

    if (take_backtrace)
        return;
    python_find();
    void *library = open_libunwind();

    if (library)
        take_backtrace = loader_find(library, "unw_backtrace");
    if (!take_backtrace) {
        if (settings.stacks)
            gaps_note(GAP_NO_LIBUNWIND, 0, "install libunwind8 for cheaper stacks");
        take_backtrace = backtrace;
    }
    /* The first stack loads libraries and fills caches; a copy should not pay for that. */
    take_backtrace(warm_up, MAX_STACK_DEPTH);
}

static size_t unwind_native(void *addresses[MAX_STACK_DEPTH])
{
    int taken = take_backtrace ? take_backtrace(addresses, MAX_STACK_DEPTH) : 0;
    size_t depth = 0;

    for (int i = 0; i < taken; i++) {
        const char *address = addresses[i];

        if (address < __ehdr_start || address >= _end)
            addresses[depth++] = addresses[i];
    }
    return depth;
}

void unwind_stack(struct call_stack *stack)
{
    size_t native_depth = unwind_native(stack->frames);

    stack->python_depth = (unsigned)python_stack(stack->frames + native_depth);
    stack->depth = native_depth + stack->python_depth;
}

uint64_t unwind_hash(void)
{
    struct call_stack stack;
    uint64_t hash = 1;

    unwind_stack(&stack);
    for (size_t i = 0; i < stack.depth; i++)
        hash = (hash ^ (uintptr_t)stack.frames[i]) * 0x9e3779b97f4a7c15U;
    return hash;
}
