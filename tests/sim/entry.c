/* What every call goes through: start-up, the lock, injected failures, and the resolver. */
#include "tests/sim/entry.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    DESTROYED_HANDLE_STATUS = 96
};

struct settings settings;
pthread_mutex_t sim_lock = PTHREAD_MUTEX_INITIALIZER;
__thread struct call call;
const struct sim_profiler *_Atomic profiler;

static enum {
    UNSTARTED,
    STARTED,
    ENDED
} _Atomic phase;
static _Atomic uint32_t last_correlation;
static uint64_t failable_calls;
static bool is_touching;
static pthread_cond_t touch_ended = PTHREAD_COND_INITIALIZER;

extern const struct entry *const __start_entries[], *const __stop_entries[];

uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static uint64_t number(const char *variable, uint64_t fallback)
{
    const char *text = getenv(variable);
    return text && *text ? strtoull(text, NULL, 0) : fallback;
}

static void read_settings(void)
{
    settings = (struct settings){
        .seed = number("SIM_SEED", 1),
        .driver_version = number("SIM_DRIVER_VERSION", CUDA_VERSION),
        .devices = number("SIM_DEVICES", 1),
        .memory_bytes = number("SIM_MEMORY_MIB", 16384) << 20,
        .fail_call = number("SIM_FAIL_CALL", 0),
        .fail_with = number("SIM_FAIL_WITH", CUDA_ERROR_OUT_OF_MEMORY),
        .corrupt_dma = number("SIM_CORRUPT_DMA", 0),
        .time_slice_us = number("SIM_TIME_SLICE_US", 0),
        .dma_mib_per_s = number("SIM_DMA_MIB_PER_S", 0),
        .deadlock_ns = number("SIM_DEADLOCK_S", 20) * 1000000000,
        .pins_pages = number("SIM_PIN_PAGES", 0),
        .cpu_read_bytes = number("SIM_CPU_READ_KIB", 24) << 10,
        .register_us = number("SIM_REGISTER_US", 0),
        .stall_us = number("SIM_STALL_US", 0),
        .log = number("SIM_LOG", 0),
        .fail_name = getenv("SIM_FAIL_NAME"),
        .attributes = getenv("SIM_ATTRIBUTES"),
    };
}

static void tell_profiler(struct visit *visit, CUpti_ApiCallbackSite site, CUresult *result)
{
    const struct sim_profiler *attached = profiler;
    if (!attached || phase != STARTED)
        return;
    /* The profiler may call the driver itself. */
    struct call outer = call;
    CUpti_CallbackData data = {
        .callbackSite = site,
        .functionName = visit->entry->symbol,
        .functionReturnValue = result,
        .context = context_top(),
        .correlationData = &visit->correlation_data,
        .correlationId = call.correlation,
    };
    attached->api(visit->entry->callback_id, &data);
    call = outer;
}

/* With a name, only that function's calls count, and without a number all of them fail. */
static bool should_fail(const struct entry *entry)
{
    if (settings.fail_name && strcmp(settings.fail_name, entry->symbol) != 0)
        return false;
    if (!settings.fail_call)
        return settings.fail_name != NULL;
    if (++failable_calls != settings.fail_call)
        return false;
    fprintf(stderr, "sim: injected a failure into %s\n", entry->symbol);
    return true;
}

static void wait_for_touch(void)
{
    while (is_touching)
        pthread_cond_wait(&touch_ended, &sim_lock);
}

void entry_touch_begin(void)
{
    wait_for_touch();
    is_touching = true;
    pthread_mutex_unlock(&sim_lock);
}

void entry_touch_end(void)
{
    pthread_mutex_lock(&sim_lock);
    is_touching = false;
    pthread_cond_broadcast(&touch_ended);
}

void entry_used_destroyed(const char *kind)
{
    fprintf(stderr, "sim: %s was given a destroyed %s\n", call.symbol, kind);
    _exit(DESTROYED_HANDLE_STATUS);
}

CUresult entry_begin(struct visit *visit)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const struct entry *entry = visit->entry;
    visit->saved_errno = errno;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &visit->cancel_state);
    pthread_once(&once, read_settings);
    call.symbol = entry->symbol;
    call.per_thread = entry->per_thread;
    call.correlation = ++last_correlation;
    tell_profiler(visit, CUPTI_API_ENTER, NULL);

    pthread_mutex_lock(&sim_lock);
    if (entry->needs == NEEDS_NOTHING)
        return CUDA_SUCCESS;
    if (phase != STARTED)
        return phase == ENDED ? CUDA_ERROR_DEINITIALIZED : CUDA_ERROR_NOT_INITIALIZED;
    if (call.in_host_function)
        return CUDA_ERROR_NOT_PERMITTED;
    wait_for_touch();
    if (should_fail(entry)) {
        if (!settings.stall_us)
            return (CUresult)settings.fail_with;
        entry_touch_begin();
        usleep((useconds_t)settings.stall_us);
        entry_touch_end();
    }
    queue_step_sometimes();
    call.context = context_top();
    return entry->needs == NEEDS_CONTEXT ? context_check(call.context) : CUDA_SUCCESS;
}

CUresult entry_end(struct visit *visit, CUresult result)
{
    /* Polls that find nothing are left out of the count, or it would depend on timing. */
    if (result == CUDA_ERROR_NOT_READY && !settings.fail_name &&
        failable_calls < settings.fail_call)
        failable_calls--;
    if (visit->entry->needs != NEEDS_NOTHING)
        wait_for_touch();
    pthread_mutex_unlock(&sim_lock);
    if (settings.log && result != CUDA_ERROR_NOT_READY)
        fprintf(stderr, "sim: %s = %d\n", visit->entry->symbol, result);
    tell_profiler(visit, CUPTI_API_EXIT, &result);
    pthread_setcancelstate(visit->cancel_state, NULL);
    errno = visit->saved_errno;
    return result;
}

bool sim_attach_profiler(const struct sim_profiler *attached)
{
    static const struct sim_profiler *_Atomic first;
    const struct sim_profiler *present = NULL;
    if (!atomic_compare_exchange_strong(&first, &present, attached) && present != attached)
        return false;
    profiler = attached;
    return true;
}

bool sim_has_profiler(void)
{
    return profiler != NULL;
}

void sim_detach_profiler(const struct sim_profiler *attached)
{
    atomic_compare_exchange_strong(&profiler, &attached, NULL);
}

const char *sim_callback_name(CUpti_CallbackId id)
{
    for (const struct entry *const *row = __start_entries; row != __stop_entries; row++)
        if ((*row)->callback_id == id)
            return (*row)->symbol;
    return NULL;
}

static bool forked;

static void after_fork_in_child(void)
{
    sim_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    is_touching = false;
    phase = UNSTARTED;
    forked = true;
}

static void at_exit(void)
{
    phase = ENDED;
}

ENTRY(cuInit, , 2000, NEEDS_NOTHING, (unsigned flags), (flags))
{
    if (flags)
        return CUDA_ERROR_INVALID_VALUE;
    if (forked)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (!settings.devices)
        return CUDA_ERROR_NO_DEVICE;
    if (phase == UNSTARTED) {
        queue_start();
        (settings.pins_pages ? page_pins_start : pins_start)();
        pthread_atfork(NULL, NULL, after_fork_in_child);
        atexit(at_exit);
        phase = STARTED;
    }
    return phase == ENDED ? CUDA_ERROR_DEINITIALIZED : CUDA_SUCCESS;
}

ENTRY(cuDriverGetVersion, , 2020, NEEDS_NOTHING, (int *version), (version))
{
    *version = (int)settings.driver_version;
    return CUDA_SUCCESS;
}

#define NAMED(error)                                                                               \
    {                                                                                              \
        error, #error                                                                              \
    }

static CUresult name_error(CUresult error, const char **name)
{
    static const struct {
        CUresult error;
        const char *name;
    } names[] = {
        NAMED(CUDA_SUCCESS),
        NAMED(CUDA_ERROR_INVALID_VALUE),
        NAMED(CUDA_ERROR_OUT_OF_MEMORY),
        NAMED(CUDA_ERROR_NOT_INITIALIZED),
        NAMED(CUDA_ERROR_DEINITIALIZED),
        NAMED(CUDA_ERROR_NO_DEVICE),
        NAMED(CUDA_ERROR_INVALID_DEVICE),
        NAMED(CUDA_ERROR_INVALID_CONTEXT),
        NAMED(CUDA_ERROR_INVALID_HANDLE),
        NAMED(CUDA_ERROR_NOT_FOUND),
        NAMED(CUDA_ERROR_NOT_READY),
        NAMED(CUDA_ERROR_ILLEGAL_ADDRESS),
        NAMED(CUDA_ERROR_CONTEXT_IS_DESTROYED),
        NAMED(CUDA_ERROR_NOT_PERMITTED),
        NAMED(CUDA_ERROR_NOT_SUPPORTED),
        NAMED(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED),
        NAMED(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED),
        NAMED(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT),
        NAMED(CUDA_ERROR_UNKNOWN),
    };
    *name = NULL;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (names[i].error == error)
            *name = names[i].name;
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

ENTRY(cuGetErrorName, , 6000, NEEDS_NOTHING, (CUresult error, const char **name), (error, name))
{
    return name_error(error, name);
}

ENTRY(cuGetErrorString, , 6000, NEEDS_NOTHING, (CUresult error, const char **text), (error, text))
{
    return name_error(error, text);
}

/* The newest row that the version allows; a per-thread twin wins where it is asked for. */
static CUdriverProcAddressQueryResult resolve(const char *base, int version, cuuint64_t flags,
                                              void **address)
{
    bool per_thread = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    CUdriverProcAddressQueryResult status = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    int best_rank = 0;
    *address = NULL;
    for (const struct entry *const *link = __start_entries; link < __stop_entries; link++) {
        const struct entry *entry = *link;
        if (strcmp(entry->base, base) != 0 || (entry->per_thread && !per_thread) ||
            entry->version > (int)settings.driver_version)
            continue;
        status = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
        int rank = entry->version * 2 + entry->per_thread;
        if (entry->version <= version && rank > best_rank) {
            best_rank = rank;
            *address = entry->address;
        }
    }
    return *address ? CU_GET_PROC_ADDRESS_SUCCESS : status;
}

ENTRY(cuGetProcAddress, , 11030, NEEDS_NOTHING,
      (const char *base, void **address, int version, cuuint64_t flags),
      (base, address, version, flags))
{
    if (!base || !address || version > (int)settings.driver_version)
        return CUDA_ERROR_INVALID_VALUE;
    return resolve(base, version, flags, address) ? CUDA_ERROR_NOT_FOUND : CUDA_SUCCESS;
}

ENTRY(cuGetProcAddress, _v2, 12000, NEEDS_NOTHING,
      (const char *base, void **address, int version, cuuint64_t flags,
       CUdriverProcAddressQueryResult *status),
      (base, address, version, flags, status))
{
    if (!base || !address || version > (int)settings.driver_version)
        return CUDA_ERROR_INVALID_VALUE;
    CUdriverProcAddressQueryResult found = resolve(base, version, flags, address);
    if (status)
        *status = found;
    return CUDA_SUCCESS;
}
