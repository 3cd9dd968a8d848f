/* The shim never waits where the driver would not, and every wait of its own ends. */
#include "tests/exact/scenarios/scenario.h"

#include <stdio.h>

enum route {
    BY_KERNEL,
    BY_KERNEL_EX,
    BY_COOPERATIVE_KERNEL,
    BY_GRAPH,
    ROUTE_COUNT
};

/* A kernel on every SM that waits for a word in device memory, then copies `input` out. */
struct resident {
    enum route route;
    struct gate *gate;
    CUstream stream;
    CUdeviceptr input, output, word;
};

static struct resident prepare_resident(enum route route, CUstream stream)
{
    struct resident resident = {
        route, new_gate(), stream, device_buffer(BIG), device_buffer(BIG), device_buffer(4)};
    OK(cu.MemsetD8Async(resident.word, 0, 4, NULL));
    OK(cu.CtxSynchronize());
    return resident;
}

static void launch_resident(const struct resident *resident)
{
    int sms, sm_threads;
    OK(cu.DeviceGetAttribute(&sms, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
    OK(cu.DeviceGetAttribute(&sm_threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 0));
    unsigned threads = 512, blocks = (unsigned)(sms * sm_threads) / threads;
    struct kernel_args args = gate_args(resident->gate);
    args.gate = resident->word;
    args.src = resident->input;
    args.dst = resident->output;
    args.bytes = BIG;
    void *parameters[] = {&args};
    CUfunction kernel = gpu.kernels[KERNEL_COPY];
    CUstream stream = resident->stream;

    if (resident->route == BY_KERNEL_EX) {
        CUlaunchConfig shape = {blocks, 1, 1, threads, 1, 1, .hStream = stream};
        OK(cu.LaunchKernelEx(&shape, kernel, parameters, NULL));
    } else if (resident->route == BY_COOPERATIVE_KERNEL) {
        OK(cu.LaunchCooperativeKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, stream, parameters));
    } else {
        if (resident->route == BY_GRAPH)
            OK(cu.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        OK(cu.LaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, stream, parameters, NULL));
        if (resident->route == BY_GRAPH)
            OK(cu.GraphLaunch(end_capture(stream), stream));
    }
}

static void feed_resident(const struct resident *resident, const uint8_t *source, CUstream stream)
{
    OK(cu.MemcpyHtoDAsync(resident->input, source, BIG, stream));
    OK(cu.MemcpyHtoDAsync(resident->word, &(uint32_t){1}, 4, stream));
}

static void check_resident(const struct resident *resident)
{
    CHECK_DEVICE(resident->output, BIG, 1);
    if (resident->gate->timed_out)
        fail_at(__FILE__, __LINE__, "the kernel of route %d starved", resident->route);
}

SCENARIO(persistent_kernel_waits_for_an_upload)
{
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUstream feeder = new_stream(CU_STREAM_NON_BLOCKING);
    uint8_t *filler = pinned_buffer(2 * MIB);
    CUdeviceptr scratch = device_buffer(2 * MIB);
    for (enum route route = 0; route < ROUTE_COUNT; route++) {
        struct resident resident = prepare_resident(route, stream);
        uint8_t *source = host_pattern(BIG, 1);
        launch_resident(&resident);
        gate_wait_started(resident.gate);
        /* Work that needs no SM keeps the feeder busy, which is when an upload would land. */
        for (uint64_t i = 0; i < 3 * slow_ns / MILLISECOND_NS && i < 400; i++)
            OK(cu.MemcpyHtoDAsync(scratch, filler, 2 * MIB, feeder));
        feed_resident(&resident, source, feeder);
        check_resident(&resident);
        expect("h2d", source, BIG, "staged");
    }
    expect("h2d", NULL, BIG, "staged/other_kernels");
}

static void launch_resident_soon(void *resident)
{
    sleep_ns(slow_ns / 2);
    launch_resident(resident);
}

SCENARIO(persistent_kernel_starts_after_the_upload_has_landed)
{
    struct resident resident = prepare_resident(BY_KERNEL, new_stream(CU_STREAM_NON_BLOCKING));
    CUstream feeder = new_stream(CU_STREAM_NON_BLOCKING);
    uint8_t *source = host_pattern(BIG, 1);
    struct gate *holder = new_gate();
    struct kernel_args args = {.started = (uintptr_t)&holder->started, .delay_ns = slow_ns};
    OK(gpu_launch(&gpu, KERNEL_IDLE, feeder, args));
    gate_wait_started(holder);
    pthread_t thread = start_thread(launch_resident_soon, &resident);
    feed_resident(&resident, source, feeder);
    join_thread(thread);
    check_resident(&resident);
    expect("h2d", source, BIG, REWRITTEN);
}

SCENARIO(persistent_kernel_s_stream_is_destroyed)
{
    CUstream stream, feeder = new_stream(CU_STREAM_NON_BLOCKING);
    OK(cu.StreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    struct resident resident = prepare_resident(BY_KERNEL, stream);
    uint8_t *source = host_pattern(BIG, 1), *filler = pinned_buffer(2 * MIB);
    CUdeviceptr scratch = device_buffer(2 * MIB);
    launch_resident(&resident);
    gate_wait_started(resident.gate);
    OK(cu.StreamDestroy(stream));
    for (int i = 0; i < 120; i++)
        OK(cu.MemcpyHtoDAsync(scratch, filler, 2 * MIB, feeder));
    feed_resident(&resident, source, feeder);
    check_resident(&resident);
    expect("h2d", source, BIG, "staged");
}

SCENARIO(kernel_waits_for_a_flag_set_after_a_small_upload)
{
    const size_t sizes[] = {8, 300 * KIB, 2 * MIB};
    CUstream streams[] = {NULL, new_stream(CU_STREAM_NON_BLOCKING)};
    for (size_t i = 0; i < 6; i++) {
        size_t bytes = sizes[i / 2];
        struct gate *gate = new_gate();
        uint8_t *source = host_pattern(bytes, i);
        CUdeviceptr buffer = device_buffer(bytes);
        OK(gpu_launch(&gpu, KERNEL_IDLE, streams[i % 2], gate_args(gate)));
        OK(cu.MemcpyHtoDAsync(buffer, source, bytes, streams[i % 2]));
        CHECK(!gate->timed_out);
        gate->open = 1;
        CHECK_DEVICE(buffer, bytes, i);
        expect("h2d", source, bytes, REWRITTEN);
    }
}

struct waiter {
    CUstream stream;
    CUdeviceptr buffer;
    uint8_t *host;
    bool uploads;
};

static void copy_behind_the_gate(void *data)
{
    struct waiter *waiter = data;
    OK(waiter->uploads ? cu.MemcpyHtoDAsync(waiter->buffer, waiter->host, BIG, waiter->stream)
                       : cu.MemcpyDtoHAsync(waiter->host, waiter->buffer, BIG, waiter->stream));
}

static void open_gate_late(void *data)
{
    struct gate *gate = data;
    for (int waited_ms = 0; waited_ms < 3000 && !gate->open; waited_ms++)
        sleep_ns(MILLISECOND_NS);
    gate->open = 1;
}

/* Driver 580 itself holds such a copy up, so there only the shim gets through. */
static void copy_past_waiting_threads(size_t count)
{
    enum {
        MOST = 24
    };
    struct waiter waiters[MOST];
    pthread_t threads[MOST];
    struct gate *gate = new_gate();
    CUstream own = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr buffer = device_buffer(BIG);
    uint8_t *source = host_pattern(BIG, 99), *result = host_buffer(BIG);
    for (size_t i = 0; i < count; i++)
        waiters[i] = (struct waiter){new_stream(CU_STREAM_NON_BLOCKING), device_pattern(BIG, i),
                                     host_pattern(BIG, 50 + i), i % 2 == 0};
    for (size_t i = 0; i < count; i++)
        OK(gpu_launch(&gpu, KERNEL_IDLE, waiters[i].stream, gate_args(gate)));
    for (size_t i = 0; i < count; i++)
        threads[i] = start_thread(copy_behind_the_gate, &waiters[i]);

    sleep_ns(slow_ns);
    pthread_t rescuer = start_thread(open_gate_late, gate);
    OK(cu.MemcpyHtoDAsync(buffer, source, BIG, own));
    OK(cu.MemcpyDtoHAsync(result, buffer, BIG, own));
    CHECK_HOST(result, BIG, 99);
    if (!gate->open)
        puts("progress the copies got through");
    gate->open = 1;
    join_thread(rescuer);

    for (size_t i = 0; i < count; i++) {
        join_thread(threads[i]);
        CHECK_HOST(waiters[i].host, BIG, waiters[i].uploads ? 50 + i : i);
        CHECK_DEVICE(waiters[i].buffer, BIG, waiters[i].uploads ? 50 + i : i);
    }
    expect("h2d", source, BIG, REWRITTEN "|passed/busy");
}

SCENARIO(threads_wait_for_another_thread_s_copy)
{
    copy_past_waiting_threads(2);
}

/* More streams than a GPU has hardware queues, where the bare driver may stall too. */
SCENARIO(more_threads_wait_than_there_are_staging_buffers)
{
    copy_past_waiting_threads(20);
}

/* A GPU has eight hardware queues by default, and a stream that waits holds up its whole queue.
 * The shim's private stream must not be stuck where the program's own would get through. */
COLD_SCENARIO(blocked_streams_hold_all_other_hardware_queues)
{
    enum {
        BLOCKED = 7
    };
    gpu_open(&gpu, 0);
    struct gate *gate = new_gate();
    uint8_t *pinned = pinned_buffer(2 * MIB), *source = host_pattern(BIG, 1);
    CUdeviceptr scratch = device_buffer(2 * MIB), buffer = device_buffer(BIG);
    CUstream streams[BLOCKED + 1];
    for (size_t i = 0; i <= BLOCKED; i++)
        streams[i] = new_stream(CU_STREAM_NON_BLOCKING);
    for (size_t i = 0; i < BLOCKED; i++) {
        OK(gpu_launch(&gpu, KERNEL_IDLE, streams[i], gate_args(gate)));
        OK(cu.MemcpyHtoDAsync(scratch, pinned, MIB, streams[i]));
        OK(cu.MemcpyDtoHAsync(pinned + MIB, scratch + MIB, MIB, streams[i]));
    }
    pthread_t rescuer = start_thread(open_gate_late, gate);
    OK(cu.MemcpyHtoDAsync(buffer, source, BIG, streams[BLOCKED]));
    OK(cu.StreamSynchronize(streams[BLOCKED]));
    if (!gate->open)
        puts("progress the upload got through");
    gate->open = 1;
    join_thread(rescuer);
    CHECK_DEVICE(buffer, BIG, 1);
}

static void copy_many_times(void *data)
{
    struct waiter *worker = data;
    for (uint64_t round = 0; round < 6; round++) {
        uint64_t salt = (uintptr_t)worker->host % 9973 + round;
        size_t bytes = BIG >> round;
        pattern_fill(worker->host, bytes, salt);
        OK(gpu_launch(&gpu, KERNEL_IDLE, CU_STREAM_PER_THREAD, (struct kernel_args){0}));
        OK(cu_per_thread.MemcpyHtoD(worker->buffer, worker->host, bytes));
        OK(cu_per_thread.MemcpyDtoH(worker->host + BIG, worker->buffer, bytes));
        CHECK_HOST(worker->host + BIG, bytes, salt);
    }
}

SCENARIO(many_threads_copy_at_once)
{
    enum {
        COUNT = 8
    };
    struct waiter workers[COUNT];
    pthread_t threads[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        workers[i] = (struct waiter){.buffer = device_buffer(BIG), .host = host_buffer(2 * BIG)};
        threads[i] = start_thread(copy_many_times, &workers[i]);
    }
    for (size_t i = 0; i < COUNT; i++)
        join_thread(threads[i]);
    expect("h2d", NULL, BIG >> 1, REWRITTEN);
}

static void copy_behind_a_fault(bool upload)
{
    gpu_open(&gpu, 0);
    round_trip(&gpu, BIG, 1, "landed");
    CUdeviceptr buffer = device_pattern(BIG, 2);
    uint8_t *host = host_buffer(BIG);
    OK(gpu_launch(&gpu, KERNEL_FAULT, NULL, (struct kernel_args){.delay_ns = slow_ns}));
    CUresult result = upload ? cu.MemcpyHtoD(buffer, host, BIG) : cu.MemcpyDtoH(host, buffer, BIG);
    /* Running ahead moves the error to a later call, and a deferred download has no bytes. */
    bool late = runs_ahead() && result == CUDA_SUCCESS;
    CHECK_RESULT(late ? cu.CtxSynchronize() : result, CUDA_ERROR_ILLEGAL_ADDRESS);
    CHECK(late || is_zero(host, BIG));

    host = host_buffer(BIG);
    NOTE_RESULT(cu.MemcpyHtoD(buffer, host, BIG));
    NOTE_RESULT(cu.MemcpyHtoDAsync(buffer, host, MIB, NULL));
    NOTE_RESULT(cu.MemcpyDtoH(host, buffer, BIG));
    CHECK(is_zero(host, BIG));
}

COLD_SCENARIO(kernel_faults_before_an_upload)
{
    copy_behind_a_fault(true);
}

COLD_SCENARIO(kernel_faults_before_a_download)
{
    copy_behind_a_fault(false);
}

enum allocator {
    PLAIN,
    PITCHED,
    POOLED,
    PHYSICAL,
    ALLOCATOR_COUNT
};

static void allocate_and_free(enum allocator allocator, size_t bytes)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr all;
    size_t pitch_bytes;
    if (allocator == PHYSICAL) {
        OK(cu.MemCreate(&handle, bytes, &properties, 0));
        OK(cu.MemRelease(handle));
    } else if (allocator == POOLED) {
        OK(cu.MemAllocAsync(&all, bytes, NULL));
        OK(cu.MemFreeAsync(all, NULL));
    } else {
        OK(allocator == PLAIN ? cu.MemAlloc(&all, bytes)
                              : cu.MemAllocPitch(&all, &pitch_bytes, MIB, bytes / MIB, 4));
        OK(cu.MemFree(all));
    }
    OK(cu.CtxSynchronize());
}

/* Even on the bare driver the figure can rise by tens of MiB in the course of this scenario. */
static size_t settled_free_bytes(void)
{
    size_t earlier_bytes, free_bytes, total_bytes;
    OK(cu.MemGetInfo(&free_bytes, &total_bytes));
    do {
        earlier_bytes = free_bytes;
        sleep_ns(200 * MILLISECOND_NS);
        OK(cu.MemGetInfo(&free_bytes, &total_bytes));
    } while (free_bytes != earlier_bytes);
    return free_bytes;
}

SCENARIO(program_wants_all_device_memory)
{
    /* The driver and CUPTI take a little memory of their own as they go. */
    size_t slack_bytes = 32 * MIB, bytes = 96 * MIB, free_bytes, free_now_bytes, total_bytes;
    uint8_t *source = host_buffer(bytes);
    CUdeviceptr buffer = device_pattern(bytes, 1);
    OK(cu.MemcpyHtoD(buffer, source, BIG));
    size_t first_free_bytes = settled_free_bytes();
    for (enum allocator allocator = 0; allocator < ALLOCATOR_COUNT; allocator++) {
        /* After a shortage the shim stays away from device memory for a second. */
        if (allocator && under_shim())
            sleep_ns(1050 * MILLISECOND_NS);
        free_bytes = settled_free_bytes();
        slow_idle(NULL);
        OK(cu.MemcpyHtoD(buffer, source, bytes - allocator));
        expect("h2d", source, bytes - allocator, "landed");
        OK(cu.MemGetInfo(&free_now_bytes, &total_bytes));
        if (free_now_bytes + slack_bytes < free_bytes || free_now_bytes > free_bytes + slack_bytes)
            fail_at(__FILE__, __LINE__, "%zu bytes free, %zu before", free_now_bytes, free_bytes);
        CHECK(free_now_bytes + slack_bytes >= first_free_bytes);
        allocate_and_free(allocator, (free_bytes - slack_bytes) / slack_bytes * slack_bytes);
    }
}
