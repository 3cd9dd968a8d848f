/*
 * Queued work that the host can see, through pinned memory or a host function, with a blocking copy
 * as the program's only barrier. These scenarios hold in every mode. Each frees its pinned memory,
 * so they may share a process.
 */
#include "tests/exact/scenarios/scenario.h"

#include <stdlib.h>
#include <string.h>

#define KEPT "landed/shared_memory|staged/shared_memory"

struct barrier {
    CUdeviceptr buffer;
    uint8_t *source;
};

/* Made beforehand, so that little time passes between the work and the copy behind it. */
static struct barrier new_barrier(void)
{
    return (struct barrier){device_buffer(BIG), host_pattern(BIG, 9)};
}

static void pass(struct barrier barrier, const char *ahead_path)
{
    OK(cu.MemcpyHtoD(barrier.buffer, barrier.source, BIG));
    expect_ahead("h2d", barrier.source, BIG, ahead_path);
}

static void free_and_run_ahead(void *pinned)
{
    OK(cu.MemFreeHost(pinned));
    CHECK_DEVICE(upload_behind_a_kernel(8, "deferred"), BIG, 8);
}

/* As PyTorch reads one number, and as cuDNN sets up a flag that few of its kernels use. */
SCENARIO(ahead_idle_pinned_memory_keeps_no_wait)
{
    uint8_t *pinned = pinned_buffer(8), *flag = pinned_buffer(4);
    OK(cu.MemHostGetDevicePointer(&(CUdeviceptr){0}, flag, 0));
    OK(cu.MemcpyDtoHAsync(pinned, device_pattern(8, 1), 8, NULL));
    OK(cu.StreamSynchronize(NULL));
    CHECK_HOST(pinned, 8, 1);
    CHECK_DEVICE(upload_behind_a_kernel(2, "deferred"), BIG, 2);
    CHECK_HOST(download_behind_a_kernel(BIG, 3, "deferred"), BIG, 3);
    OK(cu.MemFreeHost(flag));
    OK(cu.MemFreeHost(pinned));
}

SCENARIO(ahead_zero_copy_kernel_writes_pinned_memory)
{
    for (uint64_t way = 0; way < 3; way++) {
        struct barrier barrier = new_barrier();
        uint8_t *pinned = pinned_buffer(MIB);
        struct kernel_args args = {
            .dst = (uintptr_t)pinned + 5, .bytes = MIB - 5, .salt = way, .delay_ns = slow_ns};
        size_t args_bytes = sizeof args;
        void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &args, CU_LAUNCH_PARAM_BUFFER_SIZE,
                         &args_bytes, CU_LAUNCH_PARAM_END};
        OK(way < 2 ? gpu_launch(&gpu, way ? KERNEL_FILL_WIDE : KERNEL_FILL, NULL, args)
                   : cu.LaunchKernel(gpu.kernels[KERNEL_FILL], 32, 1, 1, 256, 1, 1, 0, NULL, NULL,
                                     extra));
        pass(barrier, KEPT);
        CHECK_HOST(pinned + 5, MIB - 5, way);
        free_and_run_ahead(pinned);
    }
}

SCENARIO(ahead_zero_copy_kernel_reads_registered_memory)
{
    CUdeviceptr copy = device_buffer(MIB), labels = device_buffer(8);
    uint8_t *registered = map_pages(MIB);
    OK(cu.MemHostRegister(registered, MIB, CU_MEMHOSTREGISTER_DEVICEMAP));
    pattern_fill(registered, MIB, 1);
    slow_copy(NULL, copy, (uintptr_t)registered, MIB);
    OK(cu.MemcpyHtoDAsync(labels, &(uint64_t){0}, 8, NULL));
    OK(cu.StreamSynchronize(NULL));
    pattern_fill(registered, MIB, 2);
    CHECK_DEVICE(copy, MIB, 1);
    OK(cu.MemHostUnregister(registered));
}

SCENARIO(ahead_pinned_staging_buffer_is_used_again)
{
    uint8_t *staging = pinned_buffer(MIB);
    CUdeviceptr parts = device_buffer(3 * MIB);
    for (size_t i = 0; i < 3; i++) {
        struct barrier barrier = new_barrier();
        pattern_fill(staging, MIB, i);
        slow_idle(NULL);
        OK(cu.MemcpyHtoDAsync(parts + i * MIB, staging, MIB, NULL));
        pass(barrier, KEPT);
    }
    memset(staging, 0, MIB);
    CHECK_DEVICE(upload_behind_a_kernel(4, "deferred"), BIG, 4);
    for (size_t i = 0; i < 3; i++)
        CHECK_DEVICE(parts + i * MIB, MIB, i);
    OK(cu.MemFreeHost(staging));
}

/* The settings leave these copies to the driver, which the shim then does not ask about them. */
SCENARIO(ahead_tiny_pinned_staging_buffer_is_used_again)
{
    uint8_t *staging = pinned_buffer(64);
    CUdeviceptr part = device_buffer(64);
    for (uint64_t way = 0; way < 2; way++) {
        struct barrier barrier = new_barrier();
        pattern_fill(staging, 64, way);
        slow_idle(NULL);
        OK(way ? cu.MemcpyDtoDAsync(part, (uintptr_t)staging, 64, NULL)
               : cu.MemcpyHtoDAsync(part, staging, 64, NULL));
        pass(barrier, KEPT);
        memset(staging, 0, 64);
        CHECK_DEVICE(part, 64, way);
    }
    OK(cu.MemFreeHost(staging));
}

/* A kernel whose own parameters name only the device's memory. */
static void fill_through(CUdeviceptr stored_address, const uint8_t *pinned, const char *ahead_path)
{
    struct barrier barrier = new_barrier();
    struct kernel_args args = {.src = stored_address, .bytes = MIB, .salt = 1, .delay_ns = slow_ns};
    OK(gpu_launch(&gpu, KERNEL_FILL_INDIRECT, NULL, args));
    pass(barrier, ahead_path);
    CHECK_HOST(pinned, MIB, 1);
}

SCENARIO(ahead_pinned_address_is_uploaded)
{
    uint8_t *pinned = pinned_buffer(MIB);
    CUdeviceptr table = device_buffer(16);
    OK(cu.MemcpyHtoD(table, (void *[]){NULL, pinned}, 16));
    fill_through(table + 8, pinned, KEPT);
    free_and_run_ahead(pinned);
}

SCENARIO(ahead_pinned_address_is_stored_by_a_kernel)
{
    uint8_t *pinned = pinned_buffer(MIB);
    struct kernel_args args = {.dst = device_buffer(8), .src = (uintptr_t)pinned, .bytes = 8};
    memcpy(pinned, &args.src, 8);
    OK(gpu_launch(&gpu, KERNEL_COPY, NULL, args));
    OK(cu.CtxSynchronize());
    fill_through(args.dst, pinned, KEPT);
    free_and_run_ahead(pinned);
}

/* Only the start of an upload is searched. Unless the program asks for the device's address, this
 * one stays unseen, and it is for --verify to say so. */
SCENARIO(ahead_pinned_address_lies_deep_in_a_table)
{
    uint8_t *pinned = pinned_buffer(MIB), *entries = host_buffer(MIB);
    CUdeviceptr table = device_buffer(MIB), address = (uintptr_t)pinned;
    if (!getenv("SLIPSTREAM_VERIFY"))
        OK(cu.MemHostGetDevicePointer(&address, pinned, 0));
    memcpy(entries + MIB - 8, &address, 8);
    OK(cu.MemcpyHtoD(table, entries, MIB));
    fill_through(table + MIB - 8, pinned, KEPT);
    OK(cu.MemFreeHost(pinned));
}

/* On the simulated driver the question fails, as it does before CUDA 12.4. */
SCENARIO(ahead_parameters_cannot_be_described)
{
    struct barrier barrier = new_barrier();
    uint8_t *pinned = pinned_buffer(MIB);
    slow_fill(NULL, (uintptr_t)pinned, MIB, 1);
    pass(barrier, KEPT);
    CHECK_HOST(pinned, MIB, 1);
    free_and_run_ahead(pinned);
}

/* The first kernel takes no parameters, and the second may get its handle. */
SCENARIO(ahead_kernel_is_loaded_in_place_of_another)
{
    struct barrier barrier = new_barrier();
    uint8_t *pinned = pinned_buffer(MIB);
    struct kernel_args args = {
        .dst = (uintptr_t)pinned, .bytes = MIB, .salt = 1, .delay_ns = slow_ns};
    CUmodule module;
    for (int is_second = 0; is_second <= 1; is_second++) {
        CUfunction kernel;
        if (is_second)
            OK(cu.ModuleUnload(module));
        OK(cu.ModuleLoadData(&module, gpu_module_image()));
        OK(cu.ModuleGetFunction(&kernel, module, is_second ? "fill" : KERNEL_EMPTY_NAME));
        OK(cu.LaunchKernel(kernel, 32, 1, 1, 256, 1, 1, 0, NULL, (void *[]){&args}, NULL));
    }
    pass(barrier, KEPT);
    CHECK_HOST(pinned, MIB, 1);
    OK(cu.MemFreeHost(pinned));
}

/* The driver has pinned the whole page, so that page must stay where it is. */
SCENARIO(ahead_destination_shares_a_page_with_registered_memory)
{
    uint8_t *registered = map_pages(BIG + 4096), *result = registered + 2048;
    CUdeviceptr buffer = device_buffer(BIG), copy = device_buffer(1024);
    OK(cu.MemHostRegister(registered, 1024, 0));
    slow_fill(NULL, buffer, BIG, 1);
    OK(cu.MemcpyDtoH(result, buffer, BIG));
    CHECK_HOST(result, BIG, 1);
    pattern_fill(registered, 1024, 2);
    OK(cu.MemcpyHtoDAsync(copy, registered, 1024, NULL));
    CHECK_DEVICE(copy, 1024, 2);
    OK(cu.MemHostUnregister(registered));
    expect_ahead("d2h", result, BIG, "staged/unguardable");
}

static void set_flag(void *flag)
{
    *(_Atomic bool *)flag = true;
}

SCENARIO(ahead_host_function_keeps_waits_while_it_is_pending)
{
    CUstream stream = new_stream(0);
    _Atomic bool has_run = false;
    OK(cu.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cu.LaunchHostFunc(stream, set_flag, (void *)&has_run));
    CUgraphExec graph = end_capture(stream);
    for (uint64_t is_graph = 0; is_graph <= 1; is_graph++) {
        CUdeviceptr buffer = device_buffer(BIG);
        uint8_t *result = host_buffer(BIG);
        has_run = false;
        slow_fill(NULL, buffer, BIG, is_graph);
        OK(is_graph ? cu.GraphLaunch(graph, NULL)
                    : cu.LaunchHostFunc(NULL, set_flag, (void *)&has_run));
        OK(cu.MemcpyDtoH(result, buffer, BIG));
        CHECK(has_run);
        CHECK_HOST(result, BIG, is_graph);
        expect_ahead("d2h", result, BIG, "staged/host_work");
        CHECK_DEVICE(upload_behind_a_kernel(2, "deferred"), BIG, 2);
    }
}

/* Managed memory may be full of addresses, and a kernel needs no parameter to reach it. */
COLD_SCENARIO(ahead_managed_memory_brings_the_waits_back)
{
    gpu_open(&gpu, 0);
    upload_behind_a_kernel(1, "deferred");
    struct barrier barrier = new_barrier();
    CUdeviceptr managed;
    OK(cu.MemAllocManaged(&managed, MIB, CU_MEM_ATTACH_GLOBAL));
    slow_fill(NULL, managed, MIB, 2);
    pass(barrier, KEPT);
    CHECK_HOST((void *)managed, MIB, 2);
}

COLD_SCENARIO(ahead_pinned_memory_ends_with_its_context)
{
    gpu_open(&gpu, 0);
    slow_fill(NULL, (uintptr_t)pinned_buffer(MIB), MIB, 1);
    OK(cu.CtxSynchronize());
    OK(cu.DevicePrimaryCtxReset(0));
    gpu_open(&gpu, 0);
    pinned_buffer(MIB);
    CHECK_HOST(download_behind_a_kernel(BIG, 2, "deferred"), BIG, 2);
}

/* As a library does before it has a network card read the device's memory. */
COLD_SCENARIO(ahead_synchronous_memory_operations_bring_the_waits_back)
{
    driver_open();
    OK(cu.CtxCreate(&gpu.context, CU_CTX_SYNC_MEMOPS, 0));
    gpu_load(&gpu);
    CHECK_DEVICE(upload_behind_a_kernel(1, KEPT), BIG, 1);
    gpu_open(&gpu, 0);
    CHECK_DEVICE(upload_behind_a_kernel(2, "deferred"), BIG, 2);
    OK(((CUresult(*)(unsigned))driver_function("cuCtxSetFlags", 12010, false))(CU_CTX_SYNC_MEMOPS));
    CHECK_DEVICE(upload_behind_a_kernel(3, KEPT), BIG, 3);
}
