#include "tests/exact/scenarios/scenario.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MAX_STREAMS = 64,
    TIME_LIMIT_S = 60
};

struct gpu gpu;
uint64_t slow_ns = 40 * MILLISECOND_NS;

static CUstream streams[MAX_STREAMS];
static _Atomic size_t stream_count;

extern const struct scenario *const __start_scenarios[], *const __stop_scenarios[];

void note(const char *format, ...)
{
    char line[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    printf("note %s\n", line);
}

void skip(const char *why)
{
    printf("skip %s\n", why);
}

void expect(const char *direction, const void *host, size_t bytes, const char *path)
{
    printf("expect %s %lu %zu %s\n", direction, (uintptr_t)host, bytes, path);
}

uint8_t *host_buffer(size_t bytes)
{
    return map_pages(bytes + 4096) + 19;
}

uint8_t *host_pattern(size_t bytes, uint64_t salt)
{
    uint8_t *buffer = host_buffer(bytes);
    pattern_fill(buffer, bytes, salt);
    return buffer;
}

uint8_t *pinned_buffer(size_t bytes)
{
    void *buffer;
    OK(cu.MemHostAlloc(&buffer, bytes, CU_MEMHOSTALLOC_DEVICEMAP));
    return memset(buffer, 0, bytes);
}

CUdeviceptr device_buffer(size_t bytes)
{
    CUdeviceptr buffer;
    OK(cu.MemAlloc(&buffer, bytes));
    return buffer;
}

CUdeviceptr device_pattern(size_t bytes, uint64_t salt)
{
    struct kernel_args args = {.dst = device_buffer(bytes), .bytes = bytes, .salt = salt};
    OK(gpu_launch(&gpu, KERNEL_FILL, NULL, args));
    OK(cu.CtxSynchronize());
    return args.dst;
}

CUstream new_stream(unsigned flags)
{
    size_t slot = stream_count++;
    CHECK(slot < MAX_STREAMS);
    OK(cu.StreamCreate(&streams[slot], flags));
    return streams[slot];
}

void check_host(const void *start, size_t bytes, uint64_t salt, const char *file, int line)
{
    size_t offset = pattern_mismatch(start, bytes, salt);
    if (offset != bytes)
        fail_at(file, line, "byte %zu of %zu is %#x, not %#x of pattern %lu", offset, bytes,
                ((const uint8_t *)start)[offset], pattern_byte(salt, offset), salt);
}

void check_device(CUdeviceptr start, size_t bytes, uint64_t salt, const char *file, int line)
{
    uint8_t *copy = map_pages(bytes);
    check_result(cu.CtxSynchronize(), CUDA_SUCCESS, "the wait to read back", file, line);
    check_result(cu.MemcpyDtoH(copy, start, bytes), CUDA_SUCCESS, "the read-back", file, line);
    check_host(copy, bytes, salt, file, line);
    CHECK(madvise(copy, bytes, MADV_DONTNEED) == 0);
}

void note_device(CUdeviceptr start, size_t bytes, uint64_t salt)
{
    uint8_t *copy = map_pages(bytes);
    OK(cu.CtxSynchronize());
    OK(cu.MemcpyDtoH(copy, start, bytes));
    note("%zu of %zu bytes are as they were", pattern_mismatch(copy, bytes, salt), bytes);
}

bool is_zero(const uint8_t *start, size_t bytes)
{
    return !bytes || (!start[0] && memcmp(start, start + 1, bytes - 1) == 0);
}

void slow_idle(CUstream stream)
{
    OK(gpu_launch(&gpu, KERNEL_IDLE, stream, (struct kernel_args){.delay_ns = slow_ns}));
}

void slow_fill(CUstream stream, CUdeviceptr dst, size_t bytes, uint64_t salt)
{
    struct kernel_args args = {.dst = dst, .bytes = bytes, .salt = salt, .delay_ns = slow_ns};
    OK(gpu_launch(&gpu, KERNEL_FILL, stream, args));
}

void slow_copy(CUstream stream, CUdeviceptr dst, CUdeviceptr src, size_t bytes)
{
    struct kernel_args args = {.dst = dst, .src = src, .bytes = bytes, .delay_ns = slow_ns};
    OK(gpu_launch(&gpu, KERNEL_COPY, stream, args));
}

void round_trip(const struct gpu *in, size_t bytes, uint64_t salt, const char *path)
{
    uint8_t *source = host_pattern(bytes, salt), *result = host_buffer(bytes);
    CUdeviceptr buffer = device_buffer(bytes);
    struct kernel_args args = {.dst = buffer, .bytes = bytes, .delay_ns = slow_ns};
    OK(gpu_launch(in, KERNEL_FILL, NULL, args));
    OK(cu.MemcpyHtoD(buffer, source, bytes));
    OK(cu.MemcpyDtoH(result, buffer, bytes));
    CHECK_HOST(result, bytes, salt);
    OK(cu.MemFree(buffer));
    if (path) {
        expect("h2d", source, bytes, path);
        expect("d2h", result, bytes, strstr(path, "passed") ? path : "staged");
    }
}

void expect_ahead(const char *direction, const void *host, size_t bytes, const char *path)
{
    expect(direction, host, bytes, runs_ahead() ? path : REWRITTEN);
}

CUdeviceptr upload_behind_a_kernel(uint64_t salt, const char *ahead_path)
{
    CUdeviceptr buffer = device_buffer(BIG);
    uint8_t *source = host_pattern(BIG, salt);
    slow_fill(NULL, buffer, BIG, 0);
    OK(cu.MemcpyHtoD(buffer, source, BIG));
    finish_bare_upload();
    expect_ahead("h2d", source, BIG, ahead_path);
    return buffer;
}

uint8_t *download_behind_a_kernel(size_t bytes, uint64_t salt, const char *ahead_path)
{
    CUdeviceptr buffer = device_buffer(bytes);
    uint8_t *result = host_buffer(bytes);
    slow_fill(NULL, buffer, bytes, salt);
    OK(cu.MemcpyDtoH(result, buffer, bytes));
    expect_ahead("d2h", result, bytes, ahead_path);
    return result;
}

struct gate *new_gate(void)
{
    return (struct gate *)pinned_buffer(sizeof(struct gate));
}

struct kernel_args gate_args(struct gate *gate)
{
    return (struct kernel_args){.started = (uintptr_t)&gate->started,
                                .gate = (uintptr_t)&gate->open,
                                .timed_out = (uintptr_t)&gate->timed_out};
}

void gate_wait_started(struct gate *gate)
{
    while (!gate->started)
        sleep_ns(100000);
}

struct thread_start {
    void (*body)(void *);
    void *data;
    CUcontext context;
};

static void *run_thread(void *argument)
{
    struct thread_start start = *(struct thread_start *)argument;
    free(argument);
    OK(cu.CtxSetCurrent(start.context));
    start.body(start.data);
    return NULL;
}

pthread_t start_thread(void (*body)(void *), void *data)
{
    struct thread_start *start = malloc(sizeof *start);
    CHECK(start != NULL);
    *start = (struct thread_start){body, data, NULL};
    OK(cu.CtxGetCurrent(&start->context));
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run_thread, start) == 0);
    return thread;
}

void join_thread(pthread_t thread)
{
    CHECK(pthread_join(thread, NULL) == 0);
}

CUgraphExec end_capture(CUstream stream)
{
    CUgraph graph;
    CUgraphExec executable;
    OK(cu.StreamEndCapture(stream, &graph));
    OK(cu.GraphInstantiateWithFlags(&executable, graph, 0));
    return executable;
}

CUresult create_green_context(CUgreenCtx *out)
{
    CUdevResource whole, part;
    CUdevResourceDesc description;
    OK(cu.DeviceGetDevResource(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
    OK(cu.DevSmResourceSplitByCount(&part, &(unsigned){1}, &whole, NULL, 0, 8));
    OK(cu.DevResourceGenerateDesc(&description, &part, 1));
    return cu.GreenCtxCreate(out, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
}

bool under_shim(void)
{
    return getenv("LD_PRELOAD") != NULL;
}

void finish_bare_upload(void)
{
    if (!under_shim())
        OK(cu.StreamSynchronize(NULL));
}

bool runs_ahead(void)
{
    const char *mode = getenv("SLIPSTREAM_MODE");
    return mode && strcmp(mode, "ahead") == 0;
}

/* Copies more than the shim by default leaves to the driver at first. */
static void warm_up(void)
{
    CUdeviceptr buffer = device_buffer(8 * MIB);
    uint8_t *source = host_buffer(8 * MIB);
    for (int i = 0; i < 9; i++)
        OK(cu.MemcpyHtoD(buffer, source, 8 * MIB));
    OK(cu.CtxSynchronize());
}

static void run(const struct scenario *scenario)
{
    printf("begin %s\n", scenario->name);
    alarm(TIME_LIMIT_S);
    if (!scenario->opens_cuda && !gpu.context) {
        gpu_open(&gpu, 0);
        if (getenv("SCENARIO_WARM_UP"))
            warm_up();
    }
    scenario->run();
    if (!scenario->opens_cuda) {
        OK(cu.CtxSetCurrent(gpu.context));
        OK(cu.CtxSynchronize());
        while (stream_count)
            OK(cu.StreamDestroy(streams[--stream_count]));
    }
    puts("end");
}

/* Runs the named scenarios in turn. With no name, lists them all. */
int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    const char *slow_ms = getenv("SCENARIO_SLOW_MS");
    if (slow_ms)
        slow_ns = strtoull(slow_ms, NULL, 10) * MILLISECOND_NS;

    const struct scenario *const *link;
    for (link = __start_scenarios; argc == 1 && link < __stop_scenarios; link++)
        printf("%s %s\n", (*link)->name, (*link)->opens_cuda ? "cold" : "warm");
    for (int i = 1; i < argc; i++) {
        link = __start_scenarios;
        while (link < __stop_scenarios && strcmp((*link)->name, argv[i]) != 0)
            link++;
        if (link == __stop_scenarios)
            fail_at(__FILE__, __LINE__, "there is no scenario %s", argv[i]);
        run(*link);
    }
    return 0;
}
