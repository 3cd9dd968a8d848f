/* A loop of upload, kernel and download through the driver API that checks its own bytes. */
#include <argp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/gpu.h"
#include "tests/support/pattern.h"

static struct {
    uint64_t iterations, bytes, kernel_us, pace_us, status;
    bool async, behind_kernel, progress;
    const char *end;
} plan = {.iterations = 4, .bytes = 4 * MIB, .kernel_us = 1000, .end = "return"};

static const struct argp_option flags[] = {
    {"iterations", 'n', "N", 0, "how many; 0 for no end (4)", 0},
    {"bytes", 'b', "N", 0, "the size of each copy (4194304)", 0},
    {"kernel-us", 'k', "N", 0, "how long each kernel runs (1000)", 0},
    {"pace-us", 'p', "N", 0, "the sleep after each iteration (0)", 0},
    {"async", 'a', NULL, 0, "use the asynchronous calls, in a stream of its own", 0},
    {"behind-kernel", 'B', NULL, 0, "launch a second kernel just before each upload", 0},
    {"progress", 'P', NULL, 0, "print the number of each finished iteration", 0},
    {"end", 'e', "HOW", 0, "return, _exit, abort, segv, kill, pause, reset or fault", 0},
    {"status", 's', "N", 0, "the exit status (0)", 0},
    {0},
};

static error_t take_flag(int key, char *text, struct argp_state *state)
{
    (void)state;
    uint64_t *numbers[] = {&plan.iterations, &plan.bytes, &plan.kernel_us, &plan.pace_us,
                           &plan.status};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        if (key == "nbkps"[i]) {
            *numbers[i] = strtoull(text, NULL, 0);
            return 0;
        }
    }
    if (key == 'a')
        plan.async = true;
    else if (key == 'B')
        plan.behind_kernel = true;
    else if (key == 'P')
        plan.progress = true;
    else if (key == 'e')
        plan.end = text;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static struct gpu gpu;
static CUstream stream;
static CUdeviceptr input, output;
static uint8_t *source, *result;

__attribute__((noinline)) static void iterate(uint64_t salt)
{
    struct kernel_args args = {
        .dst = output, .src = input, .bytes = plan.bytes, .delay_ns = plan.kernel_us * 1000};
    pattern_fill(source, plan.bytes, salt);
    if (plan.behind_kernel)
        OK(gpu_launch(&gpu, KERNEL_COPY, stream, args));
    OK(plan.async ? cu.MemcpyHtoDAsync(input, source, plan.bytes, stream)
                  : cu.MemcpyHtoD(input, source, plan.bytes));
    OK(gpu_launch(&gpu, KERNEL_COPY, stream, args));
    OK(plan.async ? cu.MemcpyDtoHAsync(result, output, plan.bytes, stream)
                  : cu.MemcpyDtoH(result, output, plan.bytes));
    if (pattern_mismatch(result, plan.bytes, salt) != plan.bytes)
        fail_at(__FILE__, __LINE__, "wrong bytes");
}

static void end(void)
{
    if (strcmp(plan.end, "_exit") == 0) {
        _exit((int)plan.status);
    } else if (strcmp(plan.end, "abort") == 0) {
        abort();
    } else if (strcmp(plan.end, "segv") == 0) {
        raise(SIGSEGV);
    } else if (strcmp(plan.end, "kill") == 0) {
        raise(SIGKILL);
    } else if (strcmp(plan.end, "pause") == 0) {
        pause();
    } else if (strcmp(plan.end, "reset") == 0) {
        OK(cu.DevicePrimaryCtxReset(0));
    } else if (strcmp(plan.end, "fault") == 0) {
        OK(gpu_launch(&gpu, KERNEL_FAULT, stream, (struct kernel_args){0}));
        CHECK_RESULT(cu.CtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
    } else {
        CHECK(strcmp(plan.end, "return") == 0);
    }
}

int main(int argc, char **argv)
{
    argp_parse(&(struct argp){.options = flags, .parser = take_flag}, argc, argv, 0, NULL, NULL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    gpu_open(&gpu, 0);
    if (plan.async)
        OK(cu.StreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(cu.MemAlloc(&input, plan.bytes));
    OK(cu.MemAlloc(&output, plan.bytes));
    source = malloc(plan.bytes);
    result = malloc(plan.bytes);
    CHECK(source && result);

    for (uint64_t i = 1; !plan.iterations || i <= plan.iterations; i++) {
        iterate(i);
        if (plan.progress)
            printf("%lu\n", i);
        sleep_ns(plan.pace_us * 1000);
    }
    puts("ok");
    end();
    return (int)plan.status;
}
