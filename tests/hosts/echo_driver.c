/*
 * A libcuda.so.1 with every export of cuda.h and no GPU. Each function logs its name and its
 * arguments, and fails. With ECHO_INNER naming another driver, each instead forwards to that one
 * through dlsym, as the outer layer of WSL's driver does.
 */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The build defines the whole list. */
#ifndef DRIVER_API
#define DRIVER_API(X) X(cuInit)
#endif

#define ERROR_NOT_FOUND 500
#define ERROR_UNKNOWN 999
#define PER_THREAD_FLAG 2
#define LOG_LENGTH 256
#define MAX_DEPTH 16

/* Every parameter of the driver's is passed as an integer, and none takes more than these. */
typedef uintptr_t word;
#define PARAMETERS                                                                                 \
    word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l

static __thread struct entry {
    const char *name;
    word arguments[12];
} entries[LOG_LENGTH];
static __thread size_t entry_count;

size_t echo_take_log(struct entry **log);

size_t echo_take_log(struct entry **log)
{
    size_t count = entry_count;

    *log = entries;
    entry_count = 0;
    return count;
}

static int answer(const char *name, PARAMETERS);

/* clang-format off */
#define DEFINE(name) \
    int name(PARAMETERS); \
    int name(PARAMETERS) { return answer(#name, ARGUMENTS); }
#define ROW(name) {#name, name},
/* clang-format on */

DRIVER_API(DEFINE)

static const struct {
    const char *name;
    int (*function)(PARAMETERS);
} exports[] = {DRIVER_API(ROW)};

/* Version 13002 asks for NAME_v2, and 13001 for the bare name. */
static int resolve(const char *name, void **function, int version, bool per_thread)
{
    static const char *const suffixes[] = {"", "_ptds", "_ptsz"};

    for (size_t s = per_thread; s <= (per_thread ? 2 : 0); s++) {
        char wanted[128];

        if (version % 10 > 1)
            snprintf(wanted, sizeof wanted, "%s_v%d%s", name, version % 10, suffixes[s]);
        else
            snprintf(wanted, sizeof wanted, "%s%s", name, suffixes[s]);
        for (size_t i = 0; i < sizeof exports / sizeof *exports; i++) {
            if (strcmp(exports[i].name, wanted) == 0) {
                *function = (void *)exports[i].function;
                return 0;
            }
        }
    }
    *function = NULL;
    return ERROR_NOT_FOUND;
}

static int forward(const char *inner, const char *name, PARAMETERS)
{
    static __thread int depth;
    int (*function)(PARAMETERS) = (int (*)(PARAMETERS))dlsym(dlopen(inner, RTLD_NOW), name);

    if (++depth > MAX_DEPTH)
        abort();
    int result = function ? function(ARGUMENTS) : ERROR_NOT_FOUND;

    depth--;
    return result;
}

static int answer(const char *name, PARAMETERS)
{
    const char *inner = getenv("ECHO_INNER");

    if (inner)
        return forward(inner, name, ARGUMENTS);
    if (entry_count < LOG_LENGTH)
        entries[entry_count++] = (struct entry){name, {ARGUMENTS}};
    if (strncmp(name, "cuGetProcAddress", strlen("cuGetProcAddress")) == 0)
        return resolve((const char *)a, (void **)b, (int)c, d & PER_THREAD_FLAG);
    return strcmp(name, "cuInit") == 0 ? 0 : ERROR_UNKNOWN;
}
