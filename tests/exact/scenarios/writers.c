/* Work that is queued before a synchronous upload writes that upload's source. */
#include "tests/exact/scenarios/scenario.h"

#include <sys/eventfd.h>

#define DRAINED "staged/pending_writer"

enum {
    OLD = 1,
    NEW = 2
};

static void write_source(void *source)
{
    pattern_fill(source, BIG, NEW);
}

static void upload_sees_the_write(const uint8_t *source, CUdeviceptr buffer, const char *path)
{
    OK(cu.MemcpyHtoD(buffer, source, BIG));
    expect("h2d", source, BIG, path);
    CHECK_DEVICE(buffer, BIG, NEW);
}

SCENARIO(host_function_writes_the_source)
{
    uint8_t *source = host_pattern(BIG, OLD);
    CUdeviceptr buffer = device_buffer(BIG);
    slow_idle(NULL);
    OK(cu.LaunchHostFunc(NULL, write_source, source));
    upload_sees_the_write(source, buffer, DRAINED);
    round_trip(&gpu, BIG, 3, "landed");
}

SCENARIO(host_function_in_another_stream_writes_the_source)
{
    uint8_t *source = host_pattern(BIG, OLD);
    CUdeviceptr buffer = device_buffer(BIG);
    CUstream other;
    CUevent written;
    OK(cu.StreamCreate(&other, CU_STREAM_NON_BLOCKING));
    OK(cu.EventCreate(&written, CU_EVENT_DISABLE_TIMING));
    slow_idle(NULL);
    OK(cu.EventRecord(written, NULL));
    OK(cu.StreamWaitEvent(other, written, 0));
    OK(cu.LaunchHostFunc(other, write_source, source));
    OK(cu.EventRecord(written, other));
    OK(cu.StreamWaitEvent(NULL, written, 0));
    OK(cu.StreamDestroy(other));
    OK(cu.EventDestroy(written));
    upload_sees_the_write(source, buffer, DRAINED);
}

static void queue_writer_and_exit(void *source)
{
    OK(cu_per_thread.LaunchHostFunc(NULL, write_source, source));
}

SCENARIO(host_function_of_another_thread_writes_the_source)
{
    uint8_t *source = host_pattern(BIG, OLD);
    CUdeviceptr buffer = device_buffer(BIG);
    slow_idle(NULL);
    join_thread(start_thread(queue_writer_and_exit, source));
    upload_sees_the_write(source, buffer, REWRITTEN);
}

SCENARIO(host_function_in_another_context_writes_the_source)
{
    uint8_t *source = host_pattern(BIG, OLD);
    CUdeviceptr buffer = device_buffer(BIG);
    struct gpu other;
    CUevent written;
    OK(cu.CtxCreate(&other.context, 0, 0));
    gpu_load(&other);
    OK(cu.EventCreate(&written, CU_EVENT_DISABLE_TIMING));
    OK(gpu_launch(&other, KERNEL_IDLE, NULL, (struct kernel_args){.delay_ns = slow_ns}));
    OK(cu.LaunchHostFunc(NULL, write_source, source));
    OK(cu.EventRecord(written, NULL));
    OK(cu.CtxSetCurrent(gpu.context));
    OK(cu.StreamWaitEvent(NULL, written, 0));
    upload_sees_the_write(source, buffer, DRAINED);
    OK(cu.CtxDestroy(other.context));
}

static void write_from_callback(CUstream stream, CUresult status, void *source)
{
    (void)stream;
    OK(status);
    write_source(source);
}

SCENARIO(callback_writes_the_source)
{
    uint8_t *source = host_pattern(BIG, OLD);
    CUdeviceptr buffer = device_buffer(BIG);
    slow_idle(NULL);
    OK(cu.StreamAddCallback(NULL, write_from_callback, source, 0));
    upload_sees_the_write(source, buffer, DRAINED);
}

SCENARIO(graph_writes_the_source)
{
    uint8_t *source = host_pattern(BIG, OLD);
    CUdeviceptr buffer = device_buffer(BIG);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    OK(cu.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    slow_idle(stream);
    OK(cu.LaunchHostFunc(stream, write_source, source));
    OK(cu.GraphLaunch(end_capture(stream), NULL));
    upload_sees_the_write(source, buffer, DRAINED);
}

SCENARIO(batch_copy_writes_the_source)
{
#if CUDA_VERSION >= 13000
    uint8_t *source = host_pattern(BIG, OLD);
    CUdeviceptr buffer = device_buffer(BIG), from = device_pattern(BIG, NEW);
    CUdeviceptr to = (uintptr_t)source;
    CUstream stream = new_stream(CU_STREAM_DEFAULT);
    CUmemcpyAttributes order = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    slow_idle(stream);
    OK(cu.MemcpyBatchAsync(&to, &from, (size_t[]){BIG}, 1, &order, (size_t[]){0}, 1, stream));
    /* A driver may also finish the batch before it returns. */
    upload_sees_the_write(source, buffer, "staged");
#else
    skip("the headers have no batch copies");
#endif
}

struct late_writer {
    uint8_t *source;
    struct gate *gate;
    int semaphore;
};

static void write_then_release(void *data)
{
    struct late_writer *writer = data;
    sleep_ns(slow_ns);
    write_source(writer->source);
    if (writer->gate)
        writer->gate->open = 1;
    else
        CHECK(eventfd_write(writer->semaphore, 1) == 0);
}

static void upload_while_a_thread_writes(struct late_writer writer, const char *path)
{
    CUdeviceptr buffer = device_buffer(BIG);
    writer.source = host_pattern(BIG, OLD);
    pthread_t thread = start_thread(write_then_release, &writer);
    upload_sees_the_write(writer.source, buffer, path);
    join_thread(thread);
}

SCENARIO(value_wait_covers_a_write_of_the_source)
{
    struct gate *gate = new_gate();
    uint8_t *source = host_pattern(BIG, OLD);
    CUdeviceptr buffer = device_buffer(BIG);
    /* The writer starts first, so that the wait ends whatever else happens. */
    pthread_t thread = start_thread(write_then_release, &(struct late_writer){source, gate, 0});
    OK(cu.StreamWaitValue32(NULL, (uintptr_t)&gate->open, 1, CU_STREAM_WAIT_VALUE_EQ));
    upload_sees_the_write(source, buffer, DRAINED);
    join_thread(thread);
}

SCENARIO(external_semaphore_covers_a_write_of_the_source)
{
    PFN_cuImportExternalSemaphore_v10000 import =
        driver_function("cuImportExternalSemaphore", 10000, false);
    PFN_cuWaitExternalSemaphoresAsync_v10000 wait =
        driver_function("cuWaitExternalSemaphoresAsync", 10000, false);
    CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC file = {.type = CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD,
                                                .handle.fd = eventfd(0, EFD_CLOEXEC)};
    CUexternalSemaphore semaphore;
    OK(import(&semaphore, &file));
    OK(wait(&semaphore, &(CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS){0}, 1, NULL));
    upload_while_a_thread_writes((struct late_writer){.semaphore = file.handle.fd}, DRAINED);
}

/* No shim can see this writer, so the test turns early reading off. */
SCENARIO(thread_that_a_kernel_waits_for_writes_the_source)
{
    struct gate *gate = new_gate();
    OK(gpu_launch(&gpu, KERNEL_IDLE, NULL, gate_args(gate)));
    upload_while_a_thread_writes((struct late_writer){.gate = gate}, "staged/early_read_off");
    CHECK(!gate->timed_out);
}

SCENARIO(kernel_writes_the_pageable_source)
{
    int kernels_can;
    OK(cu.DeviceGetAttribute(&kernels_can, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, 0));
    if (!kernels_can) {
        skip("this device's kernels cannot reach pageable memory");
        return;
    }
    uint8_t *source = host_pattern(BIG, OLD);
    CUdeviceptr buffer = device_buffer(BIG);
    slow_fill(NULL, (uintptr_t)source, BIG, NEW);
    upload_sees_the_write(source, buffer, "staged/early_read_off|passed/coherent_system");
}
