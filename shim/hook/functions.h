/*
 * What each function of the driver API does, as far as it matters to the shim. functions.def has
 * one row for each; a function with no row is unknown, and unknown.h deals with it.
 *
 * A row's twin is SOLE, or the suffix of the function's variant for per-thread default streams.
 * Its hook is one of:
 *   NONE     the program calls the driver directly
 *   GENERIC  generic.c defines the hook from the traits alone
 *   TYPED    a HOOK in this folder defines it, because it reads the arguments or must be fast
 */
#ifndef SHIM_HOOK_FUNCTIONS_H
#define SHIM_HOOK_FUNCTIONS_H

#include "shim/cuda/streams.h"
#include "shim/hook/entry_point.h"

enum trait {
    HARMLESS = 0,
    RUNS_KERNELS = EFFECT_HOLDS_SMS,
    WRITES_HOST = EFFECT_WRITES_HOST,
    QUEUES = 1 << 2,           /* names a stream, and adds work to it unless it OBSERVES */
    ORDERS = 1 << 3,           /* makes later work wait for an event */
    OBSERVES = 1 << 4,         /* lets the host see how far queued work has come, or affects it */
    ALLOCATES = 1 << 5,        /* may fail for lack of device memory, as may all that QUEUES */
    DESTROYS = 1 << 6,         /* takes away something that queued work or the shim may be using */
    DROPS_HANDLE = 1 << 7,     /* the driver keeps the object for queued work; we never use it */
    SHARES_MEMORY = 1 << 8,    /* from now on the device and someone else see the same memory, and
                                  no hook can tell which work touches it */
    SHARES_PROGRESS = 1 << 9,  /* host code or another process can follow a stream: if the call
                                  QUEUES, until that work is done, and otherwise from now on */
    IMPORTS_MEMORY = 1 << 10,  /* from another API, through which the host may have mapped it */
    BEGINS_CAPTURE = 1 << 11,  /* of its stream */
    ENDS_CAPTURE = 1 << 12,    /* likewise */
    UNTRACKED = 1 << 13,       /* starts something that the hooks cannot follow: like an unknown */
    NEEDS_UNTRACKED = 1 << 14, /* fails unless an UNTRACKED call came first */
    MAKES_GRAPH = 1 << 15,     /* an executable one */
    POLLS = 1 << 16,           /* all that it OBSERVES is whether its event or stream is done */
    UNLOADS = 1 << 17,         /* code, whose kernels' handles may then be used again */
    MAKES_CONTEXT = 1 << 18,   /* or may do so */
    NEEDS_FREE = 1 << 19,      /* it ALLOCATES memory that a CALL_FREE gives back */
};

#define TRAIT_EFFECTS (RUNS_KERNELS | WRITES_HOST)

/* Traits with a value. Arguments are numbered from 0. */
enum trait_field {
    STREAM_FIELD = 20,
    KIND_FIELD = 24,
    TARGET_FIELD = 28
};

#define STREAM(argument) (QUEUES | ((argument) + 1) << STREAM_FIELD)
#define DEFAULT_STREAM QUEUES
#define TARGET(argument) (((argument) + 1) << TARGET_FIELD) /* the address that the work writes */
#define RECORDED(kind) ((kind) << KIND_FIELD)

static inline unsigned trait_value(unsigned traits, enum trait_field field)
{
    return traits >> field & 15;
}

/*
 * To go through the table, define ROW(id, name, hook, traits, is_per_thread) and include it. The
 * name is pasted and quoted here, before cuda.h's macros can turn it into a later version's.
 */
#define FUNCTION(name, twin, hook, traits)                                                         \
    ROW(entry_##name, #name, hook, traits, false) TWIN_##twin(entry_##name, #name, hook, traits)
#define TWIN_SOLE(id, name, hook, traits)
#define TWIN_PTSZ(id, name, hook, traits) ROW(id##_ptsz, name "_ptsz", hook, traits, true)
#define TWIN_PTDS(id, name, hook, traits) ROW(id##_ptds, name "_ptds", hook, traits, true)

/* Declares entry_cuInit and entry_cuInit_traits, and so on. */
#define ROW(id, name, hook, traits, is_per_thread)                                                 \
    extern struct entry_point id __attribute__((visibility("hidden")));                            \
    enum {                                                                                         \
        id##_traits = (traits)                                                                     \
    };
#include "shim/hook/functions.def"
#undef ROW

#endif
