/*
 * The ways in which a program could see that a copy did not wait, and the limits that run-ahead
 * sets itself. These scenarios hold in every mode.
 */
#include "tests/exact/scenarios/scenario.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

SCENARIO(ahead_queries_find_the_copy_finished)
{
    CUevent event;
    OK(cu.EventCreate(&event, 0));
    upload_behind_a_kernel(1, "deferred");
    OK(cu.StreamQuery(NULL));

    CUdeviceptr buffer = device_buffer(BIG);
    uint8_t *result = host_buffer(BIG);
    slow_fill(NULL, buffer, BIG, 2);
    OK(cu.EventRecord(event, NULL));
    OK(cu.MemcpyDtoH(result, buffer, BIG));
    OK(cu.EventQuery(event));
    CHECK_HOST(result, BIG, 2);
    expect_ahead("d2h", result, BIG, "deferred");
}

SCENARIO(ahead_unordered_stream_reads_what_was_uploaded)
{
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    struct kernel_args args = {.dst = device_buffer(BIG), .bytes = BIG};
    args.src = upload_behind_a_kernel(1, "deferred");
    OK(gpu_launch(&gpu, KERNEL_COPY, stream, args));
    CHECK_DEVICE(args.dst, BIG, 1);
}

SCENARIO(ahead_many_uploads_land_under_one_kernel)
{
    enum {
        PACKETS = 12
    };
    CUdeviceptr packets = device_buffer(PACKETS * MIB);
    uint8_t *source = host_buffer(MIB);
    slow_fill(NULL, packets, PACKETS * MIB, 0);
    for (size_t i = 0; i < PACKETS; i++) {
        pattern_fill(source, MIB - i, i);
        OK(cu.MemcpyHtoD(packets + i * MIB, source, MIB - i));
    }
    for (size_t i = 0; i < PACKETS; i++)
        CHECK_DEVICE(packets + i * MIB, MIB - i, i);
    expect_ahead("h2d", source, MIB - (PACKETS - 1), "deferred");
}

/* The settings leave room for two of these copies in flight. */
SCENARIO(ahead_memory_in_flight_is_bounded)
{
    CUdeviceptr buffer = device_buffer(BIG);
    uint8_t *source = host_buffer(BIG), *results[5];
    for (uint64_t i = 0; i < 5; i++) {
        results[i] = host_buffer(BIG);
        pattern_fill(source, BIG, i);
        slow_idle(NULL);
        OK(cu.MemcpyHtoD(buffer, source, BIG));
        OK(cu.MemcpyDtoH(results[i], buffer, BIG));
    }
    for (uint64_t i = 0; i < 5; i++)
        CHECK_HOST(results[i], BIG, i);
    expect_ahead("d2h", results[4], BIG, "deferred");
    CHECK_HOST(download_behind_a_kernel(3 * BIG, 9, "deferred"), 3 * BIG, 9);
}

SCENARIO(ahead_small_copies_do_not_stall_the_stream)
{
    size_t bytes = 20000;
    CUdeviceptr buffer = upload_behind_a_kernel(1, "deferred");
    uint8_t *source = host_pattern(bytes, 2), *result = host_buffer(bytes);
    OK(cu.MemcpyHtoD(buffer, source, bytes));
    pattern_fill(source, bytes, 3);
    OK(cu.MemcpyDtoH(result, buffer, bytes));
    CHECK_HOST(result, bytes, 2);
    expect("h2d", source, bytes, runs_ahead() ? "deferred" : "passed/small");
    expect("d2h", result, bytes, runs_ahead() ? "deferred" : "passed/small");
}

SCENARIO(ahead_site_that_reads_at_once_stops_deferring)
{
    for (size_t round = 0; round < 5; round++)
        CHECK_HOST(
            download_behind_a_kernel(MIB, round, round < 3 ? "deferred" : "staged/read_at_once"),
            MIB, round);
    CHECK_HOST(download_behind_a_kernel(MIB, 9, "deferred"), MIB, 9);
}

SCENARIO(ahead_unread_destination_is_used_again)
{
    CUdeviceptr buffer = device_buffer(BIG);
    uint8_t *result = host_buffer(BIG + 1);
    result[BIG] = 7;
    for (size_t round = 0; round < 4; round++) {
        slow_fill(NULL, buffer, BIG, round);
        OK(cu.MemcpyDtoH(result, buffer, BIG - round));
    }
    CHECK_HOST(result, BIG - 3, 3);
    CHECK(result[BIG - 1] == pattern_byte(0, BIG - 1) && result[BIG] == 7);
    expect_ahead("d2h", result, BIG - 3, "deferred");
}

SCENARIO(ahead_destination_is_moved_by_a_bare_system_call)
{
    size_t bytes = 4 * MIB;
    uint8_t *result = map_pages(bytes), *elsewhere = map_pages(2 * bytes);
    CUdeviceptr buffer = device_buffer(bytes);
    slow_fill(NULL, buffer, bytes, 1);
    OK(cu.MemcpyDtoH(result, buffer, bytes));
    CHECK(syscall(SYS_mremap, result, bytes, bytes + MIB, MREMAP_MAYMOVE | MREMAP_FIXED,
                  elsewhere) == (long)elsewhere);
    CHECK_HOST(elsewhere, bytes, 1);
    CHECK(is_zero(elsewhere + bytes, MIB));
    expect_ahead("d2h", result, bytes, "deferred");
}

SCENARIO(ahead_synchronization_behind_a_copy_is_dropped)
{
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr input = device_buffer(BIG), output = device_buffer(BIG), labels = device_buffer(99);
    uint8_t *source = host_pattern(BIG, 1), *result = host_buffer(BIG);
    uint8_t *behind = host_pattern(BIG, 2), *after = host_pattern(BIG, 3);
    slow_fill(stream, input, BIG, 0);
    slow_idle(stream);
    OK(cu.MemcpyHtoDAsync(input, source, BIG, stream));
    OK(cu.StreamSynchronize(stream));
    OK(cu.MemcpyHtoDAsync(labels, host_pattern(99, 4), 99, stream));
    OK(cu.StreamSynchronize(stream));
    OK(cu.MemcpyDtoHAsync(result, input, BIG, stream));
    OK(cu.StreamSynchronize(stream));
    /* An upload is deferred only while its stream is busy. */
    OK(cu.MemcpyHtoDAsync(output, behind, BIG, stream));
    OK(cu.StreamSynchronize(stream));
    OK(cu.StreamSynchronize(stream));
    OK(cu.MemcpyHtoDAsync(input, after, BIG, stream));
    CHECK_HOST(result, BIG, 1);
    CHECK_DEVICE(labels, 99, 4);
    CHECK_DEVICE(output, BIG, 2);
    expect_ahead("h2d", behind, BIG, "deferred");
    expect("h2d", after, BIG, "staged");
}

/* As a framework hands its gradients to a stream for communication. */
SCENARIO(ahead_work_in_a_side_stream_does_not_hold_the_host)
{
    CUstream side = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent event;
    OK(cu.EventCreate(&event, 0));
    uint8_t *source = host_pattern(BIG, 2);
    struct kernel_args args = {.dst = device_buffer(BIG), .bytes = BIG};
    args.src = upload_behind_a_kernel(1, "deferred");
    OK(gpu_launch(&gpu, KERNEL_COPY, side, args));
    OK(cu.EventRecord(event, side));
    OK(cu.StreamWaitEvent(NULL, event, 0));
    OK(cu.MemcpyHtoD(args.src, source, BIG));
    CHECK_DEVICE(args.dst, BIG, 1);
    CHECK_DEVICE(args.src, BIG, 2);
    expect_ahead("h2d", source, BIG, "deferred");
}

COLD_SCENARIO(ahead_every_context_runs_ahead)
{
    gpu_open(&gpu, 0);
    struct gpu first = gpu;
    CUdeviceptr uploaded = upload_behind_a_kernel(1, "deferred");
    OK(cu.CtxCreate(&gpu.context, 0, 0));
    gpu_load(&gpu);
    OK(cu.CtxSetCurrent(first.context));
    OK(cu.CtxSynchronize());
    OK(cu.CtxSetCurrent(gpu.context));
    CHECK_DEVICE(upload_behind_a_kernel(2, "deferred"), BIG, 2);
    uint8_t *result = download_behind_a_kernel(BIG, 3, "deferred");
    OK(cu.CtxDestroy(gpu.context));
    gpu = first;
    OK(cu.CtxSetCurrent(gpu.context));
    CHECK_HOST(download_behind_a_kernel(BIG, 4, "deferred"), BIG, 4);
    CHECK_HOST(result, BIG, 3);
    CHECK_DEVICE(uploaded, BIG, 1);
}

/* The settings leave room for a fifth of it. */
SCENARIO(ahead_large_download_goes_in_parts)
{
    size_t bytes = 20 * MIB + 77, mapped_bytes = 21 * MIB;
    CUdeviceptr buffer = device_buffer(bytes);
    uint8_t *pages = map_pages(mapped_bytes), *result = pages + 19;
    for (uint64_t round = 0; round < 2; round++) {
        slow_fill(NULL, buffer, bytes, round);
        OK(cu.MemcpyDtoH(result, buffer, bytes));
    }
    OK(cu.MemsetD8Async(buffer, 0, bytes, NULL));
    CHECK_HOST(result, bytes, 1);
    CHECK(is_zero(pages, 19) && is_zero(result + bytes, 4096));
    expect_ahead("d2h", result, bytes, "deferred");
    pages = mremap(pages, mapped_bytes, 2 * mapped_bytes, MREMAP_MAYMOVE);
    CHECK(pages != MAP_FAILED);
    CHECK_HOST(pages + 19, bytes, 1);
}

/* The destination lies above them all. Whether it is deferred depends on the version of Linux. */
COLD_SCENARIO(ahead_process_has_many_mappings)
{
    const size_t mappings = 30000, page_bytes = (size_t)getpagesize();
    gpu_open(&gpu, 0);
    uint8_t *pages = map_pages(mappings * page_bytes + 3 * MIB);
    for (size_t i = 1; i < mappings; i += 2)
        CHECK(mprotect(pages + i * page_bytes, page_bytes, PROT_READ) == 0);
    for (size_t i = 0; i < 3; i++) {
        uint8_t *result = pages + mappings * page_bytes + i * MIB;
        OK(cu.MemcpyDtoH(result, device_pattern(MIB, i), MIB));
        CHECK_HOST(result, MIB, i);
    }
}

/* As a model is moved off the GPU. No kernel could run under these. */
SCENARIO(ahead_run_of_downloads_is_not_deferred)
{
    CUdeviceptr buffer = device_pattern(BIG, 1);
    uint8_t *results[] = {host_buffer(BIG), host_buffer(BIG)};
    for (size_t i = 0; i < 2; i++) {
        OK(cu.MemcpyDtoH(results[i], buffer, BIG));
        OK(cu.CtxSynchronize());
        CHECK_HOST(results[i], BIG, 1);
        expect_ahead("d2h", results[i], BIG, i ? "staged" : "deferred");
    }
}

/* Unlike a free, removing a mapping waits for nothing. */
SCENARIO(ahead_mapping_is_removed_after_the_copy)
{
    size_t bytes = 2 * MIB;
    CUmemAllocationProp wanted = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                  .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemAccessDesc access = {wanted.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle memory;
    CUdeviceptr mapped;
    uint8_t *result = host_buffer(bytes);
    OK(cu.MemAddressReserve(&mapped, bytes, 0, 0, 0));
    OK(cu.MemCreate(&memory, bytes, &wanted, 0));
    OK(cu.MemMap(mapped, bytes, 0, memory, 0));
    OK(cu.MemSetAccess(mapped, bytes, &access, 1));
    slow_fill(NULL, mapped, bytes, 1);
    OK(cu.MemcpyDtoH(result, mapped, bytes));
    OK(cu.MemUnmap(mapped, bytes));
    OK(cu.MemRelease(memory));
    CHECK_HOST(result, bytes, 1);
    expect_ahead("d2h", result, bytes, "deferred");
}

static void exit_at_once(int signal)
{
    (void)signal;
    exit(0);
}

static void exit_during_a_wait(void)
{
    gpu_open(&gpu, 0);
    round_trip(&gpu, BIG, 1, NULL);
    CUdeviceptr buffer = device_buffer(BIG);
    uint8_t *source = host_buffer(BIG);
    OK(gpu_launch(&gpu, KERNEL_IDLE, NULL, (struct kernel_args){.delay_ns = KERNEL_GATE_LIMIT_NS}));
    CHECK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = exit_at_once}, NULL) == 0);
    alarm(1);
    OK(cu.MemcpyHtoD(buffer, source, BIG));
    OK(cu.CtxSynchronize());
    _exit(1);
}

COLD_SCENARIO(ahead_signal_handler_exits_before_the_kernel_ends)
{
    int status = -1;
    time_t start = time(NULL);
    fflush(stdout);
    pid_t child = fork();
    if (child == 0)
        exit_during_a_wait();
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    if (time(NULL) - start < (time_t)(KERNEL_GATE_LIMIT_NS / 1000 / MILLISECOND_NS))
        puts("progress the exit did not wait for the kernel");
}

static void read_after_a_fault(bool by_the_driver)
{
    alarm(10);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    gpu_open(&gpu, 0);
    CUdeviceptr buffer = device_pattern(BIG, 1);
    volatile uint8_t *result = host_buffer(BIG);
    OK(gpu_launch(&gpu, KERNEL_FAULT, NULL, (struct kernel_args){.delay_ns = 4 * slow_ns}));
    if (cu.MemcpyDtoH((void *)result, buffer, BIG) != CUDA_SUCCESS)
        _exit(0);
    if (!by_the_driver)
        _exit(3 + result[MIB]);
    /* Too small to be rewritten. The driver reads it at once, and holds its lock meanwhile. */
    CUresult sent = cu.MemcpyHtoDAsync(buffer, (const void *)(result + MIB), 64, NULL);
    _exit(sent == CUDA_ERROR_ILLEGAL_ADDRESS ? 0 : 3);
}

/* Either the copy reports the fault, or its reader is stopped. */
static void check_that_the_reader_is_stopped(bool by_the_driver)
{
    int status = -1;
    fflush(stdout);
    pid_t child = fork();
    if (child == 0)
        read_after_a_fault(by_the_driver);
    CHECK(waitpid(child, &status, 0) == child);
    CHECK(status == 0 || (runs_ahead() && WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV));
}

COLD_SCENARIO(reader_of_bytes_that_never_came_is_stopped)
{
    check_that_the_reader_is_stopped(false);
}

COLD_SCENARIO(driver_that_reads_bytes_that_never_came_does_not_hang)
{
    check_that_the_reader_is_stopped(true);
}
