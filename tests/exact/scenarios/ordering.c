/* A copy keeps its place among the work around it, and its guarantees at return. */
#include "tests/exact/scenarios/scenario.h"

#include <string.h>
#include <sys/mman.h>

SCENARIO(round_trips)
{
    for (uint64_t salt = 1; salt <= 3; salt++)
        round_trip(&gpu, BIG + salt, salt, "landed");
}

SCENARIO(kernel_still_reads_the_destination)
{
    CUstream streams[] = {NULL, CU_STREAM_PER_THREAD, new_stream(CU_STREAM_DEFAULT),
                          new_stream(CU_STREAM_NON_BLOCKING)};
    for (size_t i = 0; i < sizeof streams / sizeof(CUstream); i++) {
        CUdeviceptr input = device_pattern(BIG, 1), output = device_buffer(BIG);
        uint8_t *source = host_pattern(BIG, 2);
        slow_copy(streams[i], output, input, BIG);
        OK(i ? cu.MemcpyHtoDAsync(input, source, BIG, streams[i])
             : cu.MemcpyHtoD(input, source, BIG));
        expect("h2d", source, BIG, "landed");
        CHECK_DEVICE(output, BIG, 1);
        CHECK_DEVICE(input, BIG, 2);
    }
}

/* The test slows the simulated driver's DMAs down, so that some are in flight at the kernel's end.
 */
SCENARIO(landed_chunks_outlast_the_kernel)
{
    CUdeviceptr buffer = device_pattern(BIG, 1);
    uint8_t *source = host_pattern(BIG, 2);
    slow_idle(NULL);
    OK(cu.MemcpyHtoD(buffer, source, BIG));
    expect("h2d", source, BIG, "landed");
    CHECK_DEVICE(buffer, BIG, 2);
}

SCENARIO(kernel_in_another_stream_still_reads_the_destination)
{
    CUstream reader = new_stream(CU_STREAM_NON_BLOCKING);
    CUstream writer = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr input = device_pattern(BIG, 1), output = device_buffer(BIG);
    uint8_t *source = host_pattern(BIG, 2);
    CUevent read;
    OK(cu.EventCreate(&read, CU_EVENT_DISABLE_TIMING));
    slow_copy(reader, output, input, BIG);
    OK(cu.EventRecord(read, reader));
    OK(cu.StreamWaitEvent(writer, read, 0));
    OK(cu.MemcpyHtoDAsync(input, source, BIG, writer));
    expect("h2d", source, BIG, REWRITTEN);
    CHECK_DEVICE(output, BIG, 1);
    CHECK_DEVICE(input, BIG, 2);
}

SCENARIO(pool_hands_out_memory_that_a_kernel_still_reads)
{
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr first, second, output = device_buffer(BIG);
    uint8_t *source = host_pattern(BIG, 2);
    OK(cu.MemAllocAsync(&first, BIG, stream));
    slow_fill(stream, first, BIG, 1);
    slow_copy(stream, output, first, BIG);
    OK(cu.MemFreeAsync(first, stream));
    OK(cu.MemAllocAsync(&second, BIG, stream));
    CHECK(second == first);
    OK(cu.MemcpyHtoDAsync(second, source, BIG, stream));
    expect("h2d", source, BIG, "landed");
    CHECK_DEVICE(output, BIG, 1);
    CHECK_DEVICE(second, BIG, 2);
    OK(cu.MemFreeAsync(second, stream));
}

SCENARIO(upload_larger_than_the_landing_memory)
{
    size_t bytes = 24 * MIB + 5;
    CUdeviceptr input = device_pattern(bytes, 1), output = device_buffer(bytes);
    uint8_t *source = host_pattern(bytes, 2);
    slow_copy(NULL, output, input, bytes);
    OK(cu.MemcpyHtoD(input, source, bytes));
    expect("h2d", source, bytes, "landed");
    CHECK_DEVICE(output, bytes, 1);
    CHECK_DEVICE(input, bytes, 2);
}

static void use_copies_as_barriers(uint8_t *shared)
{
    const size_t sizes[] = {BIG, 300 * KIB, 4};
    CUdeviceptr unrelated = device_buffer(BIG);
    uint8_t *host = host_pattern(BIG, 9);
    for (size_t i = 0; i < 6; i++) {
        size_t bytes = sizes[i / 2];
        slow_fill(NULL, (uintptr_t)shared, 64 * KIB, i);
        OK(i % 2 ? cu.MemcpyDtoH(host, unrelated, bytes) : cu.MemcpyHtoD(unrelated, host, bytes));
        CHECK_HOST(shared, 64 * KIB, i);
    }
    expect("h2d", host, BIG, REWRITTEN);
    expect("d2h", host, BIG, "staged");
}

SCENARIO(copy_is_a_barrier_for_mapped_results)
{
    use_copies_as_barriers(pinned_buffer(64 * KIB));
}

SCENARIO(copy_is_a_barrier_for_managed_results)
{
    CUdeviceptr managed;
    OK(cu.MemAllocManaged(&managed, 64 * KIB, CU_MEM_ATTACH_GLOBAL));
    use_copies_as_barriers((uint8_t *)managed);
}

SCENARIO(copy_is_a_barrier_for_a_non_blocking_stream)
{
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    for (uint64_t salt = 1; salt <= 4; salt++) {
        CUdeviceptr earlier = device_buffer(BIG), uploaded = device_buffer(BIG);
        CUdeviceptr outputs[] = {device_buffer(BIG), device_buffer(BIG)};
        uint8_t *source = host_pattern(BIG, salt);
        slow_fill(NULL, earlier, BIG, 9);
        OK(cu.MemcpyHtoD(uploaded, source, BIG));
        finish_bare_upload();
        struct kernel_args args = {.dst = outputs[0], .src = uploaded, .bytes = BIG};
        OK(gpu_launch(&gpu, KERNEL_COPY, stream, args));
        OK(cu.MemcpyDtoDAsync(outputs[1], earlier, BIG, stream));
        expect("h2d", source, BIG, "landed");
        CHECK_DEVICE(outputs[0], BIG, salt);
        CHECK_DEVICE(outputs[1], BIG, 9);
    }
}

SCENARIO(copy_is_a_barrier_for_queries)
{
    CUstream stream = new_stream(CU_STREAM_DEFAULT);
    CUdeviceptr buffer = device_buffer(BIG);
    uint8_t *host = host_pattern(BIG, 1);
    CUevent done;
    OK(cu.EventCreate(&done, CU_EVENT_DEFAULT));
    for (int download = 0; download <= 1; download++) {
        slow_idle(stream);
        OK(cu.EventRecord(done, stream));
        OK(download ? cu.MemcpyDtoH(host, buffer, BIG) : cu.MemcpyHtoD(buffer, host, BIG));
        OK(cu.EventQuery(done));
        OK(cu.StreamQuery(stream));
        expect(download ? "d2h" : "h2d", host, BIG, REWRITTEN);
    }
}

SCENARIO(source_is_free_when_an_async_upload_returns)
{
    const size_t sizes[] = {300 * KIB, 2 * MIB, 2 * MIB + 1, BIG};
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    for (size_t i = 0; i < 8; i++) {
        size_t bytes = sizes[i / 2];
        CUdeviceptr buffer = device_buffer(bytes);
        uint8_t *source = map_pages(bytes);
        pattern_fill(source, bytes, i);
        if (i % 2)
            slow_idle(stream);
        OK(cu.MemcpyHtoDAsync(buffer, source, bytes, stream));
        memset(source, 0, bytes);
        CHECK(mprotect(source, bytes, PROT_NONE) == 0);
        expect("h2d", source, bytes, REWRITTEN);
        CHECK_DEVICE(buffer, bytes, i);
    }
}

SCENARIO(small_async_uploads_keep_their_order)
{
    enum {
        COUNT = 40
    };
    size_t bytes = 400 * KIB + 1;
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr slot = device_buffer(bytes), kept = device_buffer(COUNT * bytes);
    uint8_t *source = host_buffer(bytes);
    slow_idle(stream);
    for (size_t i = 0; i < COUNT; i++) {
        pattern_fill(source, bytes, i);
        OK(cu.MemcpyHtoDAsync(slot, source, bytes, stream));
        OK(cu.MemcpyDtoDAsync(kept + i * bytes, slot, bytes, stream));
    }
    expect("h2d", source, bytes, REWRITTEN);
    for (size_t i = 0; i < COUNT; i++)
        CHECK_DEVICE(kept + i * bytes, bytes, i);
}

SCENARIO(async_download_is_complete_at_return)
{
    const size_t sizes[] = {4, 300 * KIB, BIG};
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr buffer = device_buffer(BIG);
    for (size_t i = 0; i < 3; i++) {
        uint8_t *result = host_buffer(sizes[i]);
        slow_fill(stream, buffer, sizes[i], i);
        OK(cu.MemcpyDtoHAsync(result, buffer, sizes[i], stream));
        CHECK_HOST(result, sizes[i], i);
        expect("d2h", result, sizes[i], "staged");
    }
}

SCENARIO(legacy_stream_zero_waits_for_blocking_streams)
{
    CUstream streams[] = {new_stream(CU_STREAM_DEFAULT), CU_STREAM_PER_THREAD};
    CUdeviceptr buffer = device_buffer(BIG);
    for (size_t i = 0; i < 4; i++) {
        uint8_t *result = host_buffer(BIG);
        slow_fill(streams[i / 2], buffer, BIG, i);
        OK(i % 2 ? cu.MemcpyDtoHAsync(result, buffer, BIG, NULL)
                 : cu.Memcpy((uintptr_t)result, buffer, BIG));
        CHECK_HOST(result, BIG, i);
        expect("d2h", result, BIG, "staged");
    }
}

SCENARIO(per_thread_stream_zero_waits_only_for_its_own_work)
{
    struct gate *gate = new_gate();
    CUdeviceptr buffer = device_buffer(BIG);
    uint8_t *source = host_pattern(BIG, 7), *result = host_buffer(BIG);
    OK(gpu_launch(&gpu, KERNEL_IDLE, new_stream(CU_STREAM_DEFAULT), gate_args(gate)));
    for (uint64_t async = 0; async <= 1; async++) {
        slow_fill(CU_STREAM_PER_THREAD, buffer, BIG, async);
        OK(async ? cu_per_thread.MemcpyDtoHAsync(result, buffer, BIG, NULL)
                 : cu_per_thread.MemcpyDtoH(result, buffer, BIG));
        CHECK_HOST(result, BIG, async);
        slow_fill(CU_STREAM_PER_THREAD, buffer, BIG, 9);
        OK(async ? cu_per_thread.MemcpyAsync(buffer, (uintptr_t)source, BIG, NULL)
                 : cu_per_thread.MemcpyHtoD(buffer, source, BIG));
        OK(cu_per_thread.Memcpy((uintptr_t)result, buffer, BIG));
        CHECK_HOST(result, BIG, 7);
    }
    CHECK(!gate->timed_out);
    gate->open = 1;
    expect("h2d", source, BIG, REWRITTEN);
    expect("d2h", result, BIG, "staged");
}

static void write_first_page(void *source)
{
    pattern_fill(source, 4 * KIB, 4);
}

/* The short program into which the tests inject failures. It makes each call itself, so that an
 * error message names the call that got the error. */
SCENARIO(every_path_once)
{
    size_t bytes = 2 * MIB + 4099, small_bytes = 100 * KIB;
    CUdeviceptr input = device_buffer(bytes), output = device_buffer(bytes);
    uint8_t *source = host_pattern(bytes, 1), *result = host_buffer(bytes);
    OK(cu.MemcpyHtoD(input, source, bytes));
    pattern_fill(source, bytes, 2);
    slow_copy(NULL, output, input, bytes);
    OK(cu.MemcpyHtoD(input, source, bytes));
    expect("h2d", source, bytes, "landed");
    OK(cu.MemcpyDtoH(result, output, bytes));
    CHECK_HOST(result, bytes, 1);

    pattern_fill(source, small_bytes, 3);
    slow_copy(NULL, output, input, bytes);
    OK(cu.MemcpyHtoDAsync(input, source, small_bytes, NULL));
    memset(source, 0, small_bytes);
    OK(cu.MemcpyDtoHAsync(result, output, bytes, NULL));
    CHECK_HOST(result, bytes, 2);
    OK(cu.MemcpyDtoH(result, input, small_bytes));
    CHECK_HOST(result, small_bytes, 3);

    CUstream stream;
    OK(cu.StreamCreate(&stream, CU_STREAM_DEFAULT));
    slow_idle(NULL);
    OK(cu.LaunchHostFunc(stream, write_first_page, source));
    OK(cu.MemcpyHtoD(input, source, small_bytes));
    OK(cu.MemcpyDtoH(result, input, 4 * KIB));
    CHECK_HOST(result, 4 * KIB, 4);
    OK(cu.MemFree(input));
}

/* As NCCL's and cuDNN's kernels, for which a framework's own stream waits. */
SCENARIO(upload_lands_under_a_kernel_that_its_stream_waits_for)
{
    CUstream own = new_stream(CU_STREAM_NON_BLOCKING), between = new_stream(CU_STREAM_NON_BLOCKING);
    CUstream other = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent event;
    CUstream idle[14];
    for (size_t i = 0; i < 14; i++)
        idle[i] = new_stream(CU_STREAM_NON_BLOCKING);
    OK(cu.EventCreate(&event, 0));
    for (uint64_t has_later_kernel = 0; has_later_kernel <= 1; has_later_kernel++) {
        CUdeviceptr buffer = device_pattern(BIG, 1), copy = device_buffer(BIG);
        uint8_t *source = host_pattern(BIG, 2);
        slow_copy(other, copy, buffer, BIG);
        OK(cu.EventRecord(event, other));
        if (has_later_kernel)
            slow_idle(other);
        OK(cu.StreamWaitEvent(between, event, 0));
        OK(cu.EventRecord(event, between));
        OK(cu.StreamWaitEvent(own, event, 0));
        for (size_t i = 0; i < 14; i++) {
            OK(cu.EventRecord(event, idle[i]));
            OK(cu.StreamWaitEvent(own, event, 0));
        }
        OK(cu.MemcpyHtoDAsync(buffer, source, BIG, own));
        CHECK_DEVICE(copy, BIG, 1);
        CHECK_DEVICE(buffer, BIG, 2);
        expect("h2d", source, BIG, has_later_kernel ? "staged/other_kernels" : "landed");
    }
}
