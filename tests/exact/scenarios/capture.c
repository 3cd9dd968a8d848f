/* Copies in, beside and across stream captures. */
#include "tests/exact/scenarios/scenario.h"

#include <stdatomic.h>

SCENARIO(captured_copies_keep_the_program_s_addresses)
{
    const size_t sizes[] = {300 * KIB, BIG};
    const CUstream streams[] = {new_stream(CU_STREAM_NON_BLOCKING), CU_STREAM_PER_THREAD};
    for (size_t i = 0; i < 4; i++) {
        size_t bytes = sizes[i % 2];
        CUstream stream = streams[i / 2];
        uint8_t *source = host_pattern(bytes, 1), *result = host_buffer(bytes);
        CUdeviceptr buffer = device_pattern(bytes, 2);
        OK(cu.StreamBeginCapture(stream, i % 3 ? CU_STREAM_CAPTURE_MODE_RELAXED
                                               : CU_STREAM_CAPTURE_MODE_GLOBAL));
        OK(cu.MemcpyHtoDAsync(buffer, source, bytes, stream));
        OK(cu.MemcpyDtoHAsync(result, buffer, bytes, stream));
        CUgraphExec graph = end_capture(stream);
        CHECK(is_zero(result, bytes));
        CHECK_DEVICE(buffer, bytes, 2);
        for (uint64_t salt = 3; salt <= 4; salt++) {
            pattern_fill(source, bytes, salt);
            OK(cu.GraphLaunch(graph, stream));
            OK(cu.StreamSynchronize(stream));
            CHECK_HOST(result, bytes, salt);
        }
        expect("h2d", source, bytes, "passed/capture");
        expect("d2h", result, bytes, "passed/capture");
    }
    round_trip(&gpu, BIG, 5, "landed");
}

SCENARIO(stream_joins_a_capture_through_an_event)
{
    CUstream origin = new_stream(CU_STREAM_NON_BLOCKING), side = new_stream(CU_STREAM_NON_BLOCKING);
    uint8_t *source = host_pattern(BIG, 1);
    CUdeviceptr buffer = device_buffer(BIG);
    CUevent link;
    OK(cu.EventCreate(&link, CU_EVENT_DISABLE_TIMING));
    OK(cu.StreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    OK(cu.EventRecord(link, origin));
    OK(cu.StreamWaitEvent(side, link, 0));
    OK(cu.MemcpyHtoDAsync(buffer, source, BIG, side));
    OK(cu.EventRecord(link, side));
    OK(cu.StreamWaitEvent(origin, link, 0));
    CUgraphExec graph = end_capture(origin);
    pattern_fill(source, BIG, 2);
    OK(cu.GraphLaunch(graph, origin));
    CHECK_DEVICE(buffer, BIG, 2);
    expect("h2d", source, BIG, "passed/capture");
}

SCENARIO(legacy_copy_breaks_a_capture_as_without_us)
{
    CUstream stream = new_stream(CU_STREAM_DEFAULT);
    uint8_t *source = host_pattern(BIG, 1);
    CUdeviceptr buffer = device_pattern(BIG, 2);
    CUgraph graph;
    OK(cu.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    slow_idle(stream);
    CHECK_RESULT(cu.MemcpyHtoD(buffer, source, BIG), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    NOTE_RESULT(cu.StreamEndCapture(stream, &graph));
    CHECK_DEVICE(buffer, BIG, 2);
    expect("h2d", source, BIG, "passed/capture");
    round_trip(&gpu, BIG, 3, "landed");
}

struct job {
    CUstream stream;
    CUdeviceptr buffer;
    uint8_t *source, *result;
    int rounds;
    atomic_bool done;
};

static void copy_up_and_down(void *data)
{
    struct job *job = data;
    for (int round = 0; round < job->rounds; round++) {
        pattern_fill(job->source, BIG, (uint64_t)round);
        slow_idle(job->stream);
        OK(cu.MemcpyHtoDAsync(job->buffer, job->source, BIG, job->stream));
        OK(cu.MemcpyDtoHAsync(job->result, job->buffer, BIG, job->stream));
        CHECK_HOST(job->result, BIG, (uint64_t)round);
    }
    job->done = true;
}

static void prepare(struct job *job, int rounds)
{
    *job = (struct job){.stream = new_stream(CU_STREAM_NON_BLOCKING),
                        .buffer = device_buffer(BIG),
                        .source = host_buffer(BIG),
                        .result = host_buffer(BIG),
                        .rounds = rounds};
}

/* These are the process's first copies, so the shim has yet to allocate anything. */
COLD_SCENARIO(another_thread_captures_in_global_mode)
{
    gpu_open(&gpu, 0);
    struct job job;
    prepare(&job, 1);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    OK(cu.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    slow_idle(stream);
    join_thread(start_thread(copy_up_and_down, &job));
    end_capture(stream);
    expect("h2d", job.source, BIG, "passed/capture|staged|landed");
}

/* The capturing stream has a kernel pending from before, which tempts the shim to query it. */
SCENARIO(captures_begin_while_another_thread_copies)
{
    struct job job;
    prepare(&job, 8);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    pthread_t thread = start_thread(copy_up_and_down, &job);
    for (uint64_t round = 0; !job.done; round++) {
        CUgraph graph;
        OK(gpu_launch(&gpu, KERNEL_IDLE, stream, (struct kernel_args){0}));
        sleep_ns(round % 4 * MILLISECOND_NS);
        OK(cu.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        slow_idle(stream);
        sleep_ns(round % 3 * MILLISECOND_NS / 2);
        OK(cu.StreamEndCapture(stream, &graph));
        OK(cu.GraphDestroy(graph));
    }
    join_thread(thread);
    expect("h2d", job.source, BIG, REWRITTEN);
}
