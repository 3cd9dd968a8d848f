/* Several contexts and devices, and contexts that end while their handles live on. */
#include "tests/exact/scenarios/scenario.h"

COLD_SCENARIO(primary_context_is_reset)
{
    driver_open();
    /* The runtime asks for the first version, which has no suffix. */
    const PFN_cuDevicePrimaryCtxReset_v11000 resets[] = {
        driver_function("cuDevicePrimaryCtxReset", 7000, false), cu.DevicePrimaryCtxReset};
    for (size_t i = 0; i < 2; i++) {
        gpu_open(&gpu, 0);
        round_trip(&gpu, BIG, i, "landed");
        OK(cu.MemcpyHtoDAsync(device_buffer(MIB), host_buffer(MIB), MIB, NULL));
        OK(resets[i](0));
    }
    gpu_open(&gpu, 0);
    round_trip(&gpu, BIG, 3, "landed");
}

COLD_SCENARIO(primary_context_is_released)
{
    gpu_open(&gpu, 0);
    round_trip(&gpu, BIG, 1, "landed");
    gpu_open(&gpu, 0);
    OK(cu.DevicePrimaryCtxRelease(0));
    round_trip(&gpu, BIG, 2, "landed");
    OK(cu.DevicePrimaryCtxRelease(0));
    gpu_open(&gpu, 0);
    round_trip(&gpu, BIG, 3, "landed");
    OK(cu.DevicePrimaryCtxRelease(0));
}

SCENARIO(context_is_destroyed_and_its_handle_reused)
{
    for (uint64_t salt = 1; salt <= 2; salt++) {
        struct gpu other;
        OK(cu.CtxCreate(&other.context, 0, 0));
        gpu_load(&other);
        round_trip(&other, BIG, salt, "landed");
        OK(gpu_launch(&other, KERNEL_IDLE, NULL, (struct kernel_args){0}));
        OK(cu.CtxDestroy(other.context));
    }
    OK(cu.CtxSetCurrent(gpu.context));
    round_trip(&gpu, BIG, 3, "landed");
}

static void make_round_trips(void *in)
{
    for (uint64_t salt = 1; salt <= 2; salt++)
        round_trip(in, BIG, salt, REWRITTEN "|passed/busy");
}

static void use_two_contexts(struct gpu *other, const char *peer_direction)
{
    round_trip(other, BIG, 1, "landed");
    pthread_t thread = start_thread(make_round_trips, other);
    CUdeviceptr theirs = device_buffer(BIG);
    CUstream their_stream;
    OK(cu.StreamCreate(&their_stream, CU_STREAM_NON_BLOCKING));
    OK(cu.CtxSetCurrent(gpu.context));
    make_round_trips(&gpu);
    join_thread(thread);

    uint8_t *source = host_pattern(BIG, 4), *result = host_buffer(BIG);
    CUdeviceptr ours = device_buffer(BIG);
    OK(cu.MemcpyHtoD(theirs, source, BIG));
    OK(cu.CtxSynchronize());
    expect("h2d", source, BIG, "passed/other_context");
    OK(cu.MemcpyDtoHAsync(result, theirs, BIG, their_stream));
    OK(cu.StreamSynchronize(their_stream));
    CHECK_HOST(result, BIG, 4);
    expect("d2h", result, BIG, "passed/other_context");

    OK(cu.MemcpyPeer(ours, gpu.context, theirs, other->context, BIG - 2));
    CHECK_DEVICE(ours, BIG - 2, 4);
    expect(peer_direction, NULL, BIG - 2, "passed/not_host_device");
}

SCENARIO(two_contexts_share_a_device)
{
    struct gpu other;
    OK(cu.CtxCreate(&other.context, 0, 0));
    gpu_load(&other);
    use_two_contexts(&other, "any");
    OK(cu.CtxDestroy(other.context));
}

SCENARIO(two_devices)
{
    int count;
    OK(cu.DeviceGetCount(&count));
    if (count < 2) {
        skip("there is one device");
        return;
    }
    struct gpu other;
    gpu_open(&other, 1);
    use_two_contexts(&other, "peer");
    OK(cu.DevicePrimaryCtxRelease(1));
}
