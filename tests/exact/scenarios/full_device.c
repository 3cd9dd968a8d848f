/*
 * The program fills the device until little more is free than the shim has landed, and then makes
 * objects that take device memory. These scenarios need the device to themselves.
 */
#include "tests/exact/scenarios/scenario.h"

#define LANDED_BYTES (64 * MIB)
#define MOST_OBJECTS 4000

static CUdeviceptr fill_the_device(void)
{
    static bool was_short;
    size_t free_bytes, total_bytes, granule_bytes = 2 * MIB;
    CUdeviceptr buffer = device_buffer(LANDED_BYTES);
    uint8_t *source = host_buffer(LANDED_BYTES);
    /* After a shortage the shim stays away from device memory for a second. */
    if (was_short && under_shim())
        sleep_ns(1050 * MILLISECOND_NS);
    was_short = true;
    OK(cu.MemcpyHtoD(buffer, source, BIG));
    slow_idle(NULL);
    OK(cu.MemcpyHtoD(buffer, source, LANDED_BYTES));
    expect("h2d", source, LANDED_BYTES, "landed");
    OK(cu.CtxSynchronize());
    OK(cu.MemGetInfo(&free_bytes, &total_bytes));
    return device_buffer((free_bytes - LANDED_BYTES - 4 * MIB) / granule_bytes * granule_bytes);
}

/* The objects must fit in LANDED_BYTES, or the bare run fails too and nothing is tested. */
static void make_when_full(size_t count, CUresult (*make)(void **out), CUresult (*end)(void *made))
{
    static void *made[MOST_OBJECTS];
    CUdeviceptr filling = fill_the_device();
    for (size_t i = 0; i < count; i++)
        OK(make(&made[i]));
    OK(cu.MemFree(filling));
    while (count && end)
        OK(end(made[--count]));
    round_trip(&gpu, BIG, 1, REWRITTEN);
}

static CUresult make_stream(void **out)
{
    return cu.StreamCreateWithPriority((CUstream *)out, CU_STREAM_DEFAULT, -1);
}

static CUresult end_stream(void *stream)
{
    return cu.StreamDestroy(stream);
}

SCENARIO(full_device_has_room_for_streams)
{
    make_when_full(40, make_stream, end_stream);
}

static CUresult make_event(void **out)
{
    return cu.EventCreate((CUevent *)out, CU_EVENT_DEFAULT);
}

static CUresult end_event(void *event)
{
    return cu.EventDestroy(event);
}

SCENARIO(full_device_has_room_for_events)
{
    make_when_full(MOST_OBJECTS, make_event, end_event);
}

static CUresult make_module(void **out)
{
    return cu.ModuleLoadData((CUmodule *)out, gpu_module_image());
}

static CUresult end_module(void *module)
{
    return cu.ModuleUnload(module);
}

SCENARIO(full_device_has_room_for_modules)
{
    make_when_full(4, make_module, end_module);
}

static CUgraph graph;

/* By the signature of CUDA 11, which programs built then still call. */
static CUresult make_executable(void **out)
{
    CUresult (*instantiate)(CUgraphExec *, CUgraph, CUgraphNode *, char *, size_t) =
        driver_function("cuGraphInstantiate", 11000, false);
    return instantiate((CUgraphExec *)out, graph, NULL, NULL, 0);
}

static CUresult end_executable(void *executable)
{
    return cu.GraphExecDestroy(executable);
}

SCENARIO(full_device_has_room_for_graphs)
{
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    OK(cu.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    slow_idle(stream);
    OK(cu.StreamEndCapture(stream, &graph));
    make_when_full(16, make_executable, end_executable);
}

static CUresult make_green_context(void **out)
{
    return create_green_context((CUgreenCtx *)out);
}

static CUresult end_green_context(void *green)
{
    return cu.GreenCtxDestroy(green);
}

SCENARIO(full_device_has_room_for_green_contexts)
{
    make_when_full(4, make_green_context, end_green_context);
}

static CUresult launch_large_frame(void **unused)
{
    (void)unused;
    CUfunction kernel;
    CUresult result = cu.ModuleGetFunction(&kernel, gpu.module, KERNEL_LARGE_FRAME_NAME);
    void *parameters[] = {&(struct kernel_args){0}};
    return result ? result : cu.LaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, NULL, parameters, NULL);
}

SCENARIO(full_device_has_room_for_local_memory)
{
    make_when_full(1, launch_large_frame, NULL);
}
