#include "shim/hook/unknown.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "shim/base/log.h"
#include "shim/base/settings.h"
#include "shim/base/symbols.h"
#include "shim/base/thread.h"
#include "shim/copy/device/context.h"
#include "shim/cuda/driver.h"
#include "shim/events/events.h"
#include "shim/hook/entry_point.h"
#include "shim/lifecycle.h"

#define NAME_BYTES 64

/* In unknown_stubs.S. Stub N calls unknown_enter(N), and jumps to the address that it returns. */
extern char unknown_stubs[] __attribute__((visibility("hidden")));
void *unknown_enter(unsigned stub);

static struct {
    void *_Atomic function;
    char name[NAME_BYTES];
} stubs[UNKNOWN_STUBS];
static atomic_uint stubs_taken;

/* The names of the unknown functions that the driver exports. */
static const char *exports[UNKNOWN_STUBS];
static size_t export_count;
static atomic_bool has_exports; /* set once the list is whole */

static char first_name[NAME_BYTES];
static atomic_bool is_named;
static atomic_bool is_handled;

void unknown_note_call(const char *name)
{
    static atomic_flag is_taken = ATOMIC_FLAG_INIT;

    streams_note_unknown_call();
    if (!atomic_flag_test_and_set(&is_taken)) {
        snprintf(first_name, sizeof first_name, "%s", name);
        is_named = true;
    }
}

static void handle_call(void)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;

    if (is_handled || !streams_saw_unknown_call())
        return;
    program_raise((struct program_event){.kind = PROGRAM_SHARES, .cause = REASON_UNKNOWN_CALL});
    /* The function may need this memory, and no hook would see it fail. */
    context_free_device_memory();
    is_handled = is_named;
    if (is_named && settings.mode != MODE_OFF)
        log_once(&said,
                 "the program uses %s, whose effects this version of Slipstream cannot follow. "
                 "Copies are still sped up, but no longer overlap earlier GPU work",
                 first_name);
}

void *unknown_enter(unsigned stub)
{
    if (is_handled)
        return stubs[stub].function;
    int saved_errno = errno;
    int cancel_state;

    unknown_note_call(stubs[stub].name);
    if (!inside_hook && lifecycle_is_running()) {
        inside_hook = true;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
        handle_call();
        inside_hook = false;
        pthread_setcancelstate(cancel_state, NULL);
    }
    errno = saved_errno;
    return stubs[stub].function;
}

void *unknown_substitute(const char *name, void *function)
{
    size_t stub = 0;

    while (stub < UNKNOWN_STUBS && stubs[stub].function != function)
        stub++;
    if (stub == UNKNOWN_STUBS && stubs_taken < UNKNOWN_STUBS)
        stub = stubs_taken++;
    if (stub >= UNKNOWN_STUBS) {
        unknown_note_call(name);
        return function;
    }
    if (!stubs[stub].function) {
        snprintf(stubs[stub].name, NAME_BYTES, "%s", name);
        stubs[stub].function = function;
    }
    return unknown_stubs + stub * UNKNOWN_STUB_BYTES;
}

static void keep_if_unknown(const char *name)
{
    if (!entry_point_is_driver_name(name) || entry_point_named(name))
        return;
    if (export_count < UNKNOWN_STUBS)
        exports[export_count++] = name;
    else
        unknown_note_call(name);
}

static void list_exports(void)
{
    symbols_visit_exports(driver_library(), keep_if_unknown);
    has_exports = export_count > 0;
}

void unknown_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    if (driver_library())
        pthread_once(&once, list_exports);
}

static void note_if_unknown(const char *name)
{
    for (size_t i = 0; i < export_count && entry_point_is_driver_name(name); i++) {
        if (strcmp(name, exports[i]) == 0)
            unknown_note_call(name);
    }
}

void unknown_check(void)
{
    static atomic_ullong checked_loads;

    if (has_exports && !is_handled)
        checked_loads = symbols_visit_imports(checked_loads, note_if_unknown);
    handle_call();
}
