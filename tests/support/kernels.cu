/* The test kernels for a real GPU. kernels.h says what they do. */
#include "tests/support/kernels.h"

#define KERNEL extern "C" __global__ __launch_bounds__(1024) void

constexpr uint64_t PAUSE_PER_BLOCK_NS = 4000;

extern "C" {
__device__ uint8_t table[KERNEL_TABLE_BYTES];
}

static __device__ uint64_t now_ns()
{
    uint64_t time_ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time_ns));
    return time_ns;
}

static __device__ void raise_flag(uint64_t flag)
{
    if (flag) {
        *(volatile uint32_t *)flag = 1;
        __threadfence_system();
    }
}

static __device__ void wait_to_begin(const kernel_args &args)
{
    if (threadIdx.x == 0) {
        uint64_t start_ns = now_ns();
        if (blockIdx.x == gridDim.x - 1)
            raise_flag(args.started);
        while (args.gate && !*(volatile uint32_t *)args.gate) {
            if (now_ns() - start_ns > KERNEL_GATE_LIMIT_NS) {
                raise_flag(args.timed_out);
                break;
            }
            /* Each look crosses the link, and a full GPU's would leave a hundredth of it to DMAs.
             */
            for (uint64_t end_ns = now_ns() + (gridDim.x - 1) * PAUSE_PER_BLOCK_NS;
                 now_ns() < end_ns;) {
            }
        }
        while (now_ns() - start_ns < args.delay_ns) {
        }
        __threadfence_system();
    }
    __syncthreads();
}

/* Volatile, because a copy may have written the source since the kernel started. */
template <typename Byte> static __device__ void write_bytes(const kernel_args &args, Byte byte)
{
    wait_to_begin(args);
    uint8_t *dst = (uint8_t *)args.dst;
    const volatile uint8_t *src = (const volatile uint8_t *)args.src;
    uint32_t stride = gridDim.x * blockDim.x;
#pragma unroll 1
    for (uint64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < args.bytes; i += stride)
        dst[i] = byte(dst, src, i);
}

KERNEL idle(kernel_args args)
{
    wait_to_begin(args);
}

KERNEL fill(kernel_args args)
{
    write_bytes(args, [&](auto, auto, uint64_t i) { return pattern_byte(args.salt, i); });
}

KERNEL fill_indirect(kernel_args args)
{
    args.dst = *(const uint64_t *)args.src;
    write_bytes(args, [&](auto, auto, uint64_t i) { return pattern_byte(args.salt, i); });
}

KERNEL fill_wide(wide_args wide)
{
    write_bytes(wide.args, [&](auto, auto, uint64_t i) { return pattern_byte(wide.args.salt, i); });
}

KERNEL copy(kernel_args args)
{
    write_bytes(args, [](auto, auto src, uint64_t i) { return src[i]; });
}

KERNEL mix(kernel_args args)
{
    write_bytes(args, [](auto dst, auto src, uint64_t i) { return mix_byte(dst[i], src[i]); });
}

KERNEL fault(kernel_args args)
{
    wait_to_begin(args);
    *(volatile uint32_t *)(args.dst + 16) = 1;
}

KERNEL empty()
{
}

KERNEL large_frame(kernel_args args)
{
    volatile uint8_t frame[1152];
    frame[args.salt % sizeof frame] = 1;
    if (args.bytes)
        *(uint8_t *)args.dst = frame[args.bytes % sizeof frame];
}
