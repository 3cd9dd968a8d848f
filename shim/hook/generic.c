/*
 * The hooks that need only their row of the table. Each takes and forwards GENERIC_ARGUMENTS
 * words, which serves any function with no more than that many integers and pointers: the driver
 * ignores the rest.
 */
#include "shim/hook/call.h"

#define GENERIC_ARGUMENTS 8

typedef uintptr_t word;
#define WORDS word a, word b, word c, word d, word e, word f, word g, word h

static word argument(const word *words, unsigned traits, enum trait_field field)
{
    unsigned number = trait_value(traits, field);

    return number ? words[number - 1] : 0;
}

CALL_INLINE CUresult forward(struct entry_point *entry, unsigned traits, bool is_per_thread,
                             const word w[GENERIC_ARGUMENTS])
{
    const struct call_info info = {.entry = entry,
                                   .traits = traits,
                                   .is_per_thread = is_per_thread,
                                   .handle = (CUstream)argument(w, traits, STREAM_FIELD),
                                   .target = argument(w, traits, TARGET_FIELD)};
    struct call call;

    for (call_begin(&call, &info); call_goes_to_driver(&call, &info);)
        call.result =
            ((CUresult(*)(WORDS))call.function)(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7]);
    return call_end(&call, &info);
}

__attribute__((noinline)) static CUresult forward_any(struct entry_point *entry, unsigned traits,
                                                      bool is_per_thread, const word *words)
{
    return forward(entry, traits, is_per_thread, words);
}

/* Libraries set and read a kernel's attributes about as often as they launch it. With their traits
 * as a constant, little is left of those calls' hook. */
__attribute__((noinline)) static CUresult forward_allocating(struct entry_point *entry,
                                                             const word *words)
{
    return forward(entry, ALLOCATES, false, words);
}

#define DEFINE_NONE(id, name, traits, is_per_thread)
#define DEFINE_TYPED(id, name, traits, is_per_thread)
#define DEFINE_GENERIC(id, name, traits, is_per_thread)                                            \
    EXPORT CUresult id##_hook(WORDS) __asm__(name);                                                \
    CUresult id##_hook(WORDS)                                                                      \
    {                                                                                              \
        const word words[] = {a, b, c, d, e, f, g, h};                                             \
                                                                                                   \
        return (traits) == ALLOCATES ? forward_allocating(&id, words)                              \
                                     : forward_any(&id, traits, is_per_thread, words);             \
    }

#define ROW(id, name, hook, traits, is_per_thread) DEFINE_##hook(id, name, traits, is_per_thread)
#include "shim/hook/functions.def"
