/* A buffer that is pinned in place: its bytes, its order, and what the driver says about it. */
#include "tests/exact/scenarios/reused.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

/* Always a new address, so that these bytes never go in place. */
static void check_on_device(CUdeviceptr device, size_t bytes, uint64_t salt)
{
    static _Atomic size_t shift;
    uint8_t *pages = map_pages(bytes + MIB), *copy = pages + shift++ % MIB;
    OK(cu.MemcpyDtoH(copy, device, bytes));
    CHECK_HOST(copy, bytes, salt);
    CHECK(munmap(pages, bytes + MIB) == 0);
}

void reused_upload(struct reused *reused)
{
    pattern_fill(reused->host, reused->bytes, ++reused->salt);
    OK(cu.MemcpyHtoD(reused->device, reused->host, reused->bytes));
    check_on_device(reused->device, reused->bytes, reused->salt);
}

void reused_download(struct reused *reused)
{
    struct kernel_args args = {
        .dst = reused->device, .bytes = reused->bytes, .salt = ++reused->salt};
    OK(gpu_launch(&gpu, KERNEL_FILL, NULL, args));
    OK(cu.MemcpyDtoH(reused->host, reused->device, reused->bytes));
    CHECK_HOST(reused->host, reused->bytes, reused->salt);
}

void reused_exercise(struct reused *reused, bool first_up)
{
    for (int i = 0; i < 4; i++)
        (i % 2 != first_up ? reused_upload : reused_download)(reused);
}

struct reused reused_pin(uint8_t *host, size_t bytes)
{
    struct reused reused = {host, bytes, device_buffer(bytes), 100};
    for (int i = 0; i < 4; i++)
        reused_upload(&reused);
    expect("h2d", host, bytes, "in_place");
    return reused;
}

uint8_t *map_alone(size_t bytes)
{
    uint8_t *all = mmap(NULL, bytes + 2 * PAGE, PROT_NONE, PRIVATE_MEMORY, -1, 0);
    CHECK(all != MAP_FAILED && mprotect(all + PAGE, bytes, READ_WRITE) == 0);
    return all + PAGE;
}

SCENARIO(reused_buffers_of_every_size_and_alignment)
{
    const size_t sizes[] = {128 * KIB, 256 * KIB + 1, MIB, BIG, 19 * MIB + 77};
    const size_t offsets[] = {0, 16, PAGE - 1};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        for (size_t j = 0; j < 3 && (j == 0 || sizes[i] < BIG); j++) {
            size_t bytes = sizes[i], offset = offsets[(i + j) % 3];
            uint8_t *pages = map_pages(bytes + 2 * PAGE);
            struct reused reused = reused_pin(pages + offset, bytes);
            memset(pages, 0x5a, bytes + 2 * PAGE);
            reused_download(&reused);
            for (size_t at = 0; at < 2 * PAGE; at++)
                CHECK(pages[at < offset ? at : at + bytes] == 0x5a);
            expect("d2h", reused.host, bytes, "in_place");
        }
}

/* Some of these end a few bytes into the pin's second part. */
SCENARIO(reused_buffer_is_copied_in_part_and_then_beyond_its_pin)
{
    uint8_t *host = (uint8_t *)(((uintptr_t)map_pages(16 * MIB) | (2 * MIB - 1)) + 20);
    struct reused reused = reused_pin(host, 10 * MIB);
    reused.device = device_buffer(12 * MIB);
    const size_t sizes[] = {128 * KIB,      8 * MIB - 19, 8 * MIB,
                            8 * MIB + 9000, 10 * MIB - 7, 11 * MIB};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        reused.bytes = sizes[i];
        host[reused.bytes] = 0x5a;
        reused_exercise(&reused, true);
        CHECK(host[reused.bytes] == 0x5a);
        expect("any", host, reused.bytes, "in_place");
    }
}

SCENARIO(reused_buffers_overlap_and_their_common_pages_are_discarded)
{
    uint8_t *pages = map_alone(2 * MIB);
    struct reused both[] = {reused_pin(pages + 16, MIB), reused_pin(pages + MIB / 2, MIB)};
    for (int turn = 0; turn < 4; turn++) {
        reused_exercise(&both[turn % 2], true);
        CHECK(madvise(pages + 3 * MIB / 4, PAGE, MADV_DONTNEED) == 0);
        reused_exercise(&both[1 - turn % 2], turn / 2);
    }
}

SCENARIO(reused_buffer_still_reads_as_pageable_and_can_be_registered)
{
    PFN_cuPointerGetAttribute_v4000 ask = driver_function("cuPointerGetAttribute", 4000, false);
    struct reused reused = reused_pin(host_buffer(MIB), MIB);
    unsigned type = 0;
    NOTE_RESULT(ask(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (uintptr_t)reused.host + 2 * PAGE));
    NOTE_RESULT(cu.MemHostUnregister(reused.host));
    OK(cu.MemHostRegister(reused.host, reused.bytes, 0));
    reused_exercise(&reused, true);
    OK(cu.MemHostUnregister(reused.host));
    reused_exercise(&reused, false);
}

SCENARIO(reused_buffer_is_done_with_when_an_asynchronous_copy_returns)
{
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    for (size_t bytes = MIB; bytes <= BIG; bytes += BIG - MIB)
        for (int is_busy = 0; is_busy < 2; is_busy++) {
            struct reused reused = reused_pin(host_buffer(bytes), bytes);
            OK(cu.CtxSynchronize());
            pattern_fill(reused.host, bytes, 1);
            if (is_busy)
                slow_fill(stream, reused.device, bytes, 2);
            OK(cu.MemcpyHtoDAsync(reused.device, reused.host, bytes, stream));
            memset(reused.host, 0, bytes);
            CHECK_DEVICE(reused.device, bytes, 1);
            slow_fill(stream, reused.device, bytes, 3);
            OK(cu.MemcpyDtoHAsync(reused.host, reused.device, bytes, stream));
            CHECK_HOST(reused.host, bytes, 3);
            expect("d2h", reused.host, bytes, "in_place");
        }
}

SCENARIO(reused_buffer_lands_while_a_kernel_reads_the_destination)
{
    struct reused reused = reused_pin(host_buffer(11 * MIB), 11 * MIB);
    CUdeviceptr seen = device_buffer(reused.bytes);
    pattern_fill(reused.host, reused.bytes, 1);
    slow_copy(NULL, seen, reused.device, reused.bytes);
    OK(cu.MemcpyHtoD(reused.device, reused.host, reused.bytes));
    CHECK_DEVICE(seen, reused.bytes, reused.salt);
    CHECK_DEVICE(reused.device, reused.bytes, 1);
}

SCENARIO(reused_small_upload_does_not_wait_for_its_stream)
{
    struct reused reused = reused_pin(host_buffer(MIB), MIB);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    struct gate *gate = new_gate();
    OK(gpu_launch(&gpu, KERNEL_IDLE, stream, gate_args(gate)));
    OK(cu.MemcpyHtoDAsync(reused.device, reused.host, MIB, stream));
    gate->open = 1;
    CHECK_DEVICE(reused.device, MIB, reused.salt);
    CHECK(!gate->timed_out);
}

static void replace_pages(void *data)
{
    const struct reused *reused = data;
    sleep_ns(slow_ns);
    CHECK(madvise(reused->host, reused->bytes, MADV_DONTNEED) == 0);
    pattern_fill(reused->host, reused->bytes, 7);
}

SCENARIO(reused_buffer_gets_new_pages_from_a_host_function)
{
    struct reused reused = reused_pin(map_pages(MIB), MIB);
    OK(cu.LaunchHostFunc(NULL, replace_pages, &reused));
    OK(cu.MemcpyHtoD(reused.device, reused.host, MIB));
    CHECK_DEVICE(reused.device, MIB, 7);
    reused_exercise(&reused, true);
    OK(cu.LaunchHostFunc(NULL, replace_pages, &reused));
    reused_download(&reused);
}

uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* The kernel waits for a launch that the program makes only after both. */
SCENARIO(reused_buffers_are_pinned_and_freed_while_a_kernel_waits)
{
    struct reused freed = reused_pin(map_pages(MIB), MIB);
    CUstream waiting = new_stream(CU_STREAM_NON_BLOCKING),
             other = new_stream(CU_STREAM_NON_BLOCKING);
    struct gate *gate = new_gate();
    uint8_t *host = host_pattern(2 * MIB + 1, 1);
    CUdeviceptr device = device_buffer(2 * MIB + 1);
    OK(gpu_launch(&gpu, KERNEL_IDLE, waiting, gate_args(gate)));
    gate_wait_started(gate);
    uint64_t start_ns = now_ns();
    CHECK(madvise(freed.host, MIB, MADV_DONTNEED) == 0);
    sleep_ns(20 * MILLISECOND_NS);
    for (int i = 0; i < 4; i++)
        OK(cu.MemcpyHtoDAsync(device, host, 2 * MIB + 1, other));
    OK(gpu_launch(&gpu, KERNEL_IDLE, other,
                  (struct kernel_args){.started = (uintptr_t)&gate->open}));
    CHECK_DEVICE(device, 2 * MIB + 1, 1);
    /* The shim holds a launch back for two seconds at most, and the kernel waits for eight. */
    CHECK(!gate->timed_out && now_ns() - start_ns < 1900 * MILLISECOND_NS);
    expect("h2d", host, 2 * MIB + 1, "in_place");
}

/* The settings leave room for one of these at a time. */
SCENARIO(reused_buffers_take_turns_within_the_budget)
{
    struct reused first = reused_pin(map_pages(5 * MIB), 5 * MIB);
    struct reused second = {map_pages(5 * MIB + 1), 5 * MIB, first.device, 0};
    reused_exercise(&second, true);
    expect("d2h", second.host, second.bytes, "staged|passed");
    CHECK(munmap(first.host, first.bytes) == 0);
    sleep_ns(3 * slow_ns);
    second.bytes++;
    second.device = device_buffer(second.bytes);
    reused_exercise(&second, true);
    expect("d2h", second.host, second.bytes, "in_place");
}

COLD_SCENARIO(reused_buffer_outlives_its_context)
{
    uint8_t *host = host_buffer(MIB + 3);
    for (size_t i = 0; i < 3; i++) {
        gpu_open(&gpu, 0);
        struct reused reused = reused_pin(host, MIB + i);
        reused_exercise(&reused, false);
        OK(cu.DevicePrimaryCtxReset(0));
    }
}

/* The source is pinned while a kernel runs, and is written again as soon as each call returns. */
SCENARIO(ahead_reused_source_lands_in_place)
{
    const size_t rounds = 6;
    uint8_t *source = map_alone(BIG + PAGE) + 16;
    CUdeviceptr input = device_buffer(BIG), outputs = device_buffer(rounds * BIG);
    slow_idle(NULL);
    for (size_t i = 0; i < rounds; i++) {
        pattern_fill(source, BIG, i);
        OK(cu.MemcpyHtoD(input, source, BIG));
        slow_copy(NULL, outputs + i * BIG, input, BIG);
    }
    for (size_t i = 0; i < rounds; i++)
        CHECK_DEVICE(outputs + i * BIG, BIG, i);
    OK(cu.MemcpyHtoD(input, source, BIG));
    expect("h2d", source, BIG, "in_place");
    expect("h2d", source, BIG, runs_ahead() ? "deferred" : "in_place");
}

SCENARIO(ahead_reused_buffer_is_deferred_and_pinned_again)
{
    struct reused reused = {host_buffer(BIG + 1), BIG, device_buffer(BIG + 1), 0};
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 4; i++) {
            pattern_fill(reused.host, BIG, ++reused.salt);
            OK(cu.MemcpyHtoD(reused.device, reused.host, BIG));
            CHECK_DEVICE(reused.device, BIG, reused.salt);
        }
        slow_fill(NULL, reused.device, BIG + 1, 50);
        OK(cu.MemcpyDtoH(reused.host, reused.device, BIG + 1));
        slow_idle(NULL);
        CHECK_HOST(reused.host, BIG + 1, 50);
        OK(cu.CtxSynchronize());
    }
    expect("h2d", reused.host, BIG, "in_place");
    expect("d2h", reused.host, BIG + 1, runs_ahead() ? "deferred" : "staged");
}
