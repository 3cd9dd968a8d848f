/* Each of the shim's own limits, when it is reached, goes into the trace under its own name. */
#include "tests/exact/scenarios/scenario.h"

#include <unistd.h>

SCENARIO(small_uploads_outgrow_the_posted_ring)
{
    enum {
        COUNT = 12
    };
    size_t bytes = 2 * MIB - 5;
    CUdeviceptr buffer = device_buffer(COUNT * bytes);
    uint8_t *source = host_pattern(bytes, 1);
    OK(gpu_launch(&gpu, KERNEL_IDLE, NULL, (struct kernel_args){.delay_ns = 4 * slow_ns}));
    for (size_t i = 0; i < COUNT; i++)
        OK(cu.MemcpyHtoDAsync(buffer + i * bytes, source, bytes, NULL));
    for (size_t i = 0; i < COUNT; i++)
        CHECK_DEVICE(buffer + i * bytes, bytes, 1);
    expect("h2d", source, bytes, "staged");
    expect("h2d", source, bytes, "passed/posted_ring_full");
}

struct uploader {
    CUstream stream;
    CUdeviceptr buffer;
    const uint8_t *source;
    pthread_t thread;
};

#define WAITING_BYTES (2 * MIB + 1)

static void upload(void *data)
{
    struct uploader *uploader = data;
    OK(cu.MemcpyHtoDAsync(uploader->buffer, uploader->source, WAITING_BYTES, uploader->stream));
    OK(cu.StreamSynchronize(uploader->stream));
}

static void upload_at_once(size_t contexts, size_t threads_each, const char *path)
{
    struct uploader uploaders[36];
    size_t count = contexts * threads_each;
    struct gate *gate = new_gate();
    uint8_t *source = host_pattern(WAITING_BYTES, 1);
    struct gpu in;
    CHECK(count <= sizeof uploaders / sizeof *uploaders);
    for (size_t i = 0; i < count; i++) {
        if (i % threads_each == 0) {
            OK(cu.CtxCreate(&in.context, 0, 0));
            gpu_load(&in);
        }
        uploaders[i] = (struct uploader){.buffer = device_buffer(WAITING_BYTES), .source = source};
        OK(cu.StreamCreate(&uploaders[i].stream, CU_STREAM_NON_BLOCKING));
        OK(gpu_launch(&in, KERNEL_IDLE, uploaders[i].stream, gate_args(gate)));
        uploaders[i].thread = start_thread(upload, &uploaders[i]);
    }
    sleep_ns(4 * slow_ns);
    gate->open = 1;
    for (size_t i = 0; i < count; i++)
        join_thread(uploaders[i].thread);
    for (size_t i = 0; i < count; i++)
        CHECK_DEVICE(uploaders[i].buffer, WAITING_BYTES, 1);
    expect("h2d", source, WAITING_BYTES, path);
}

SCENARIO(more_threads_copy_than_a_context_has_lanes)
{
    upload_at_once(1, 12, "passed/busy");
}

SCENARIO(more_threads_copy_than_the_workers_can_serve)
{
    upload_at_once(12, 3, "passed/too_many_copies");
}

COLD_SCENARIO(ahead_more_downloads_lie_unread_than_can_be_guarded)
{
    enum {
        COUNT = 1100
    };
    gpu_open(&gpu, 0);
    size_t bytes = 3 * (size_t)getpagesize(), pitch_bytes = bytes + bytes / 3;
    CUdeviceptr buffer = device_pattern(bytes, 1);
    uint8_t *results = map_pages(COUNT * pitch_bytes);
    for (size_t i = 0; i < COUNT; i++) {
        OK(gpu_launch(&gpu, KERNEL_IDLE, NULL, (struct kernel_args){0}));
        OK(cu.MemcpyDtoH(results + i * pitch_bytes, buffer, bytes));
    }
    for (size_t i = 0; i < COUNT; i++)
        CHECK_HOST(results + i * pitch_bytes, bytes, 1);
    expect("d2h", NULL, bytes, runs_ahead() ? "staged/guard_limit" : "staged");
}

/* Several times the default ring, in chunks of the default size. */
SCENARIO(large_copies_wrap_the_default_ring)
{
    round_trip(&gpu, 50 * MIB + 4099, 1, "landed");
}

/* On the simulated driver, where a setting makes each commit wait as for another process. */
COLD_SCENARIO(landing_is_left_off_on_a_shared_gpu)
{
    gpu_open(&gpu, 0);
    CUdeviceptr buffer = device_buffer(BIG);
    for (unsigned seed = 1; seed <= 3; seed++) {
        uint8_t *source = host_pattern(BIG, seed);
        OK(gpu_launch(&gpu, KERNEL_IDLE, NULL, (struct kernel_args){.delay_ns = slow_ns}));
        OK(cu.MemcpyHtoD(buffer, source, BIG));
        CHECK_DEVICE(buffer, BIG, seed);
    }
    expect("h2d", NULL, BIG, "landed");
    expect("h2d", NULL, BIG, "staged/shared_gpu");
}
