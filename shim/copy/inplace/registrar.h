/*
 * The thread that registers and unregisters aliases. The thread that has moved pages aside must not
 * call the driver itself: another may hold the driver's lock while it waits for those pages.
 */
#ifndef SHIM_COPY_INPLACE_REGISTRAR_H
#define SHIM_COPY_INPLACE_REGISTRAR_H

#include <stdatomic.h>

#include "shim/base/range.h"
#include "shim/cuda/api.h"

/* A buffer's pages as the driver knows them. */
struct pin {
    struct range buffer;
    uintptr_t alias;   /* of the buffer's first page; 0 while there is none */
    struct range hole; /* of the alias: a failed move may have unmapped it, so it is not ours */
    CUcontext context;
    atomic_bool context_is_gone;
    atomic_size_t registered_parts; /* the first so many */
};

static inline uintptr_t pin_alias_of(const struct pin *pin, uintptr_t address)
{
    return pin->alias + (address - range_pages(pin->buffer).start);
}

/* Call once. `tidy` runs on the thread when it is woken, and returns how soon it is to run again.
 */
bool registrar_start(uint64_t (*tidy)(void));

/* Any thread, with any lock held. */
void registrar_wake(void);

/* Wakes it, and waits until `tidy` has had its turn and asks for no turn at once. */
void registrar_await_tidying(uint64_t limit_ns);

/* At exit: waits briefly until it has left the driver, which it never enters again. */
void registrar_stop(void);

/* One thread at a time claims it to pin a buffer. False while it is still at an earlier request. */
bool registrar_claim(void);
void registrar_unclaim(void);

/* Asks for the pin's next part, and waits a while for the answer. Returns whether there is one.
 * The pin must stay for as long as the registrar is using it. */
void registrar_request(struct pin *pin);
bool registrar_await_answer(uint64_t limit_ns);
bool registrar_is_using(const struct pin *pin);

#define TIDY_AGAIN_AT_ONCE 0

/* For `tidy`. Unregisters the pin's last part, unless that would wait for work on the GPU. */
bool registrar_unregister_part(struct pin *pin);

#endif
