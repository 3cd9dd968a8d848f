#include "shim/copy/inplace/registrar.h"

#include <limits.h>

#include "shim/base/clock.h"
#include "shim/base/thread.h"
#include "shim/copy/transfer/layout.h"
#include "shim/cuda/driver.h"
#include "shim/cuda/pending.h"

#define IDLE_EVENT_NS (100 * MICROSECOND_NS) /* even on an idle GPU an event takes a moment */
#define BREAK_NS (250 * MICROSECOND_NS)      /* between two parts, for the launches that waited */
#define EXIT_WAIT_NS SECOND_NS

static struct {
    uint64_t (*tidy)(void);
    atomic_uint wake_ups;   /* a futex */
    atomic_uint tidied_for; /* a futex: the wake-ups that had come before `tidy` last paused */
    atomic_bool is_claimed;
    struct pin *_Atomic request;
    atomic_uint has_request; /* a futex */
    atomic_bool is_working;
    atomic_bool is_stopped;
} registrar;

/* Makes the pin's context current, and keeps it alive until leave_context. */
static bool enter_context(const struct pin *pin)
{
    if (streams_saw_unknown_call() || !streams_begin_borrowing())
        return false;
    if (!pin->context_is_gone && driver.cuCtxPushCurrent_v2(pin->context) == CUDA_SUCCESS) {
        driver_relax_capture();
        return true;
    }
    streams_end_borrowing();
    return false;
}

static void leave_context(void)
{
    driver_pop_context();
    streams_end_borrowing();
}

static void register_part(struct pin *pin)
{
    struct range part = layout_part(pin->buffer, pin->registered_parts);

    if (!enter_context(pin))
        return;
    if (driver.cuMemHostRegister_v2((void *)pin_alias_of(pin, part.start), range_bytes(part), 0) ==
        CUDA_SUCCESS)
        pin->registered_parts++;
    leave_context();
}

/* The hooks follow kernels but not every copy. Before CUDA 12.5 the driver cannot be asked. */
static bool context_is_idle(CUcontext context)
{
    uint64_t deadline_ns = clock_now_ns() + IDLE_EVENT_NS;
    CUevent event;

    if (!driver.cuCtxRecordEvent)
        return true;
    if (driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
        return false;
    CUresult result = driver.cuCtxRecordEvent(context, event);
    bool is_recorded = result == CUDA_SUCCESS;

    while (is_recorded && (result = driver.cuEventQuery(event)) == CUDA_ERROR_NOT_READY &&
           clock_now_ns() < deadline_ns)
        continue;
    driver_destroy_event(&event);
    return result == CUDA_SUCCESS || result == CUDA_ERROR_NOT_SUPPORTED;
}

/* Unregistering waits for all queued work with the driver's lock held, so none may be queued. */
bool registrar_unregister_part(struct pin *pin)
{
    struct range part = layout_part(pin->buffer, pin->registered_parts - 1);
    bool are_kernels_done = streams_pause(0) == PAUSE_IDLE;
    bool is_done = false;

    if (enter_context(pin)) {
        bool is_idle = are_kernels_done && context_is_idle(pin->context);

        is_done = is_idle &&
                  driver.cuMemHostUnregister((void *)pin_alias_of(pin, part.start)) == CUDA_SUCCESS;
        leave_context();
    }
    streams_resume();
    pin->registered_parts -= is_done;
    return is_done;
}

static uint64_t take_turn(unsigned wake_ups)
{
    if (registrar.has_request) {
        register_part(registrar.request);
        registrar.has_request = 0;
        futex_wake(&registrar.has_request, 1);
    }
    /* Pages may lie aside, and the next request must not wait. */
    if (registrar.is_claimed)
        return WAIT_FOREVER;
    uint64_t pause_ns = registrar.tidy();

    if (pause_ns == TIDY_AGAIN_AT_ONCE)
        return BREAK_NS;
    registrar.tidied_for = wake_ups;
    futex_wake(&registrar.tidied_for, INT_MAX);
    return pause_ns;
}

__attribute__((noreturn)) static void *serve(void *unused)
{
    (void)unused;
    for (;;) {
        unsigned wake_ups = registrar.wake_ups;

        /* Set before the test: registrar_stop then sees it, or this thread sees the stop. */
        registrar.is_working = true;
        uint64_t pause_ns = registrar.is_stopped ? WAIT_FOREVER : take_turn(wake_ups);

        registrar.is_working = false;
        futex_wait(&registrar.wake_ups, wake_ups, pause_ns);
    }
}

bool registrar_start(uint64_t (*tidy)(void))
{
    registrar.tidy = tidy;
    return thread_start_and_wait("slip-registrar", serve, NULL);
}

void registrar_wake(void)
{
    registrar.wake_ups++;
    futex_wake(&registrar.wake_ups, 1);
}

void registrar_await_tidying(uint64_t limit_ns)
{
    uint64_t deadline_ns = clock_now_ns() + limit_ns;
    unsigned before = registrar.wake_ups;

    registrar_wake();
    for (uint64_t now_ns; !registrar.is_stopped && (now_ns = clock_now_ns()) < deadline_ns;) {
        unsigned tidied_for = registrar.tidied_for;

        if ((int)(tidied_for - before) > 0)
            return;
        futex_wait(&registrar.tidied_for, tidied_for, deadline_ns - now_ns);
    }
}

void registrar_stop(void)
{
    uint64_t deadline_ns = clock_now_ns() + EXIT_WAIT_NS;

    registrar.is_stopped = true;
    for (struct backoff backoff = {0}; registrar.is_working && clock_now_ns() < deadline_ns;)
        backoff_pause(&backoff);
}

bool registrar_claim(void)
{
    if (atomic_exchange(&registrar.is_claimed, true))
        return false;
    if (!registrar.has_request && !registrar.is_stopped)
        return true;
    registrar_unclaim();
    return false;
}

void registrar_unclaim(void)
{
    registrar.is_claimed = false;
    registrar_wake();
}

void registrar_request(struct pin *pin)
{
    registrar.request = pin;
    registrar.has_request = 1;
    registrar_wake();
}

bool registrar_await_answer(uint64_t limit_ns)
{
    futex_wait(&registrar.has_request, 1, limit_ns);
    return !registrar.has_request;
}

bool registrar_is_using(const struct pin *pin)
{
    return registrar.has_request && registrar.request == pin;
}
