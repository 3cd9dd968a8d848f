#include "shim/cuda/kernels.h"

#include <pthread.h>
#include <stdlib.h>

#include "shim/base/hash.h"
#include "shim/cuda/driver.h"
#include "shim/cuda/pinned.h"
#include "shim/cuda/streams.h"

/*
 * A larger parameter often has an array that is partly uninitialized, and so holds whatever was on
 * the stack. An address found there counts for that launch alone.
 */
#define MAX_HANDING_BYTES 128

struct parameters {
    bool is_known;
    size_t count;
    size_t *bytes; /* of each */
};

struct kernel {
    CUfunction handle;
    bool is_described; /* the driver is asked only once there is pinned memory */
    struct parameters parameters;
    UT_hash_handle hh;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct kernel *kernels;

static CUresult ask(CUfunction handle, bool is_of_library, size_t index, size_t *bytes)
{
    size_t offset;

    if (!driver.cuFuncGetParamInfo || !driver.cuKernelGetParamInfo) /* before CUDA 12.4 */
        return CUDA_ERROR_NOT_SUPPORTED;
    return is_of_library ? driver.cuKernelGetParamInfo((CUkernel)handle, index, &offset, bytes)
                         : driver.cuFuncGetParamInfo(handle, index, &offset, bytes);
}

/* The driver calls an index beyond the last parameter an invalid value. */
static struct parameters describe_as(CUfunction handle, bool is_of_library)
{
    size_t count = 0;
    size_t bytes;
    CUresult result;

    while ((result = ask(handle, is_of_library, count, &bytes)) == CUDA_SUCCESS)
        count++;
    struct parameters found = {result == CUDA_ERROR_INVALID_VALUE, count,
                               count ? calloc(count, sizeof bytes) : NULL};

    for (size_t i = 0; i < count && found.is_known; i++)
        found.is_known =
            found.bytes && ask(handle, is_of_library, i, &found.bytes[i]) == CUDA_SUCCESS;
    return found;
}

/* A launch takes a CUfunction or a library's CUkernel, and nothing says which it is. */
static struct parameters describe(CUfunction handle)
{
    CUstreamCaptureMode mode = driver_relax_capture();
    struct parameters found = describe_as(handle, false);

    if (found.count == 0) {
        struct parameters of_library = describe_as(handle, true);

        if (of_library.count > 0 || of_library.is_known)
            found = of_library;
    }
    driver_restore_capture(mode);
    return found;
}

static struct kernel *find(CUfunction handle)
{
    struct kernel *kernel;

    HASH_FIND_PTR(kernels, &handle, kernel); /* NOLINT(clang-analyzer-*): it cannot follow uthash */
    return kernel;
}

static struct kernel *add(CUfunction handle)
{
    struct kernel *kernel = calloc(1, sizeof *kernel);

    if (!kernel)
        return NULL;
    kernel->handle = handle;
    HASH_ADD_PTR(kernels, handle, kernel);
    if (kernel->hh.tbl)
        return kernel;
    free(kernel);
    return NULL;
}

/* Drops the lock while it asks the driver, which may have to load the kernel's code. */
static struct kernel *find_described(CUfunction handle)
{
    pthread_mutex_unlock(&lock);
    struct parameters parameters = describe(handle);

    pthread_mutex_lock(&lock);
    struct kernel *kernel = find(handle);

    if (!kernel || kernel->is_described) {
        free(parameters.bytes);
        return kernel;
    }
    kernel->parameters = parameters;
    kernel->is_described = true;
    return kernel;
}

static bool names_pinned(const void *value, size_t bytes)
{
    return value && bytes >= sizeof(void *) &&
           pinned_search(value, bytes, bytes <= MAX_HANDING_BYTES);
}

static bool values_may_name_pinned(const struct kernel *kernel, void **values)
{
    if (kernel && !kernel->is_described)
        kernel = find_described(kernel->handle);
    if (!kernel || !kernel->parameters.is_known)
        return true;
    bool found = false;

    for (size_t i = 0; i < kernel->parameters.count; i++)
        found |= names_pinned(values[i], kernel->parameters.bytes[i]);
    return found;
}

/* `extra` is a list of pairs, which gives all the parameters in one buffer. */
static bool buffer_may_name_pinned(void **extra)
{
    const void *buffer = NULL;
    const size_t *bytes = NULL;

    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            bytes = extra[1];
        else
            return true;
    }
    return bytes ? names_pinned(buffer, *bytes) : buffer != NULL;
}

unsigned kernels_examine(struct launch launch)
{
    bool is_searched = pinned_any_unhanded();

    if (!launch.kernel)
        return EFFECT_UNTRIED | (is_searched ? EFFECT_SHARES_HOST : 0);
    pthread_mutex_lock(&lock);
    const struct kernel *kernel = find(launch.kernel);
    unsigned effects = kernel ? 0 : EFFECT_UNTRIED;

    if (!kernel)
        kernel = add(launch.kernel);
    if (is_searched && launch.values && values_may_name_pinned(kernel, launch.values))
        effects |= EFFECT_SHARES_HOST;
    pthread_mutex_unlock(&lock);
    if (is_searched && launch.extra && buffer_may_name_pinned(launch.extra))
        effects |= EFFECT_SHARES_HOST;
    return effects;
}

void kernels_forget(void)
{
    pthread_mutex_lock(&lock);
    struct kernel *kernel = kernels;

    HASH_CLEAR(hh, kernels);
    pthread_mutex_unlock(&lock);
    for (struct kernel *next; kernel; kernel = next) {
        next = kernel->hh.next;
        free(kernel->parameters.bytes);
        free(kernel);
    }
}
