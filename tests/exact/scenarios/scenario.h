/*
 * Named situations in which a program must not be able to tell the shim from the bare driver.
 * A scenario checks its own bytes, and prints lines for tests/support/exactness.py: notes, which
 * must read the same with and without the shim; progress, which the shim must make if the bare
 * driver does; and the path that the trace must show for a copy.
 * The helpers end the process when they fail. Buffers are never freed, so that
 * an address names one buffer in the trace.
 */
#ifndef TESTS_EXACT_SCENARIOS_SCENARIO_H
#define TESTS_EXACT_SCENARIOS_SCENARIO_H

#include <pthread.h>
#include <stddef.h>

#include "tests/support/gpu.h"
#include "tests/support/pattern.h"

/* Well above the 2 MiB up to which the driver takes an asynchronous upload without waiting. */
#define BIG (6 * MIB + 4099)

struct scenario {
    const char *name;
    void (*run)(void);
    bool opens_cuda;
};

/* clang-format off */
#define SCENARIO_ROW(name, opens_cuda) \
    static void name(void); \
    static const struct scenario row_##name = {#name, name, opens_cuda}; \
    static const struct scenario *const link_##name __attribute__((used, section("scenarios"))) = \
        &row_##name; \
    static void name(void)
/* clang-format on */

/* Heads a scenario, which starts in the primary context of device 0 with nothing pending. */
#define SCENARIO(name) SCENARIO_ROW(name, false)
/* Heads one that needs a process in which CUDA has not started. */
#define COLD_SCENARIO(name) SCENARIO_ROW(name, true)

extern struct gpu gpu;
/* How long a slow kernel runs. No check of bytes depends on it, only the path taken. */
extern uint64_t slow_ns;

__attribute__((format(printf, 1, 2))) void note(const char *format, ...);
#define NOTE_RESULT(call) note("%s = %d", #call, call)
void skip(const char *why);

/* `path` is ACTION or ACTION/REASON, with | between alternatives. A NULL `host` matches any. */
void expect(const char *direction, const void *host, size_t bytes, const char *path);
#define REWRITTEN "staged|landed"

/* Zeroes in a mapping of their own, at an odd address. */
uint8_t *host_buffer(size_t bytes);
uint8_t *host_pattern(size_t bytes, uint64_t salt);
uint8_t *pinned_buffer(size_t bytes);
CUdeviceptr device_buffer(size_t bytes);
/* Waits for the context. */
CUdeviceptr device_pattern(size_t bytes, uint64_t salt);
/* Destroyed when the scenario ends, so only for the context in which it began. */
CUstream new_stream(unsigned flags);

void check_host(const void *start, size_t bytes, uint64_t salt, const char *file, int line);
/* Waits for the context. */
void check_device(CUdeviceptr start, size_t bytes, uint64_t salt, const char *file, int line);
#define CHECK_HOST(start, bytes, salt) check_host(start, bytes, salt, __FILE__, __LINE__)
#define CHECK_DEVICE(start, bytes, salt) check_device(start, bytes, salt, __FILE__, __LINE__)
/* Notes how much of the pattern is left, where only the driver knows what is right. */
void note_device(CUdeviceptr start, size_t bytes, uint64_t salt);
bool is_zero(const uint8_t *start, size_t bytes);

void slow_idle(CUstream stream);
void slow_fill(CUstream stream, CUdeviceptr dst, size_t bytes, uint64_t salt);
void slow_copy(CUstream stream, CUdeviceptr dst, CUdeviceptr src, size_t bytes);
/* Uploads behind a kernel, and downloads, in the current context's legacy stream. */
void round_trip(const struct gpu *in, size_t bytes, uint64_t salt, const char *path);

/* Expects this path in run-ahead mode, and REWRITTEN in any other. */
void expect_ahead(const char *direction, const void *host, size_t bytes, const char *path);
/* Each makes new buffers, and copies behind a slow kernel in the legacy stream. */
CUdeviceptr upload_behind_a_kernel(uint64_t salt, const char *ahead_path);
uint8_t *download_behind_a_kernel(size_t bytes, uint64_t salt, const char *ahead_path);

/* Words in mapped memory through which the host and a kernel hold each other up. */
struct gate {
    _Atomic uint32_t started, open, timed_out;
};

struct gate *new_gate(void);
struct kernel_args gate_args(struct gate *gate);
void gate_wait_started(struct gate *gate);

/* The thread starts with the caller's context current. */
pthread_t start_thread(void (*body)(void *), void *data);
void join_thread(pthread_t thread);

CUgraphExec end_capture(CUstream stream);
/* With a few of device 0's SMs. */
CUresult create_green_context(CUgreenCtx *out);
bool under_shim(void);
bool runs_ahead(void);
/* Follows a synchronous upload. The bare driver returns with its last DMA in flight, so there this
 * waits for it; the shim promises more, and gets no help. */
void finish_bare_upload(void);

#endif
