// The samples' stand-in for real work: a kernel that checks its input, writes its output and then
// keeps every SM until a given time has passed, so that its length is the same on any GPU.
#pragma once

#include "buffers.cuh"

constexpr int BLOCK_THREADS = 256;

__device__ inline uint64_t device_clock_ns()
{
    uint64_t ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    return ns;
}

__device__ inline void hold_block_until(uint64_t deadline_ns)
{
    while (threadIdx.x == 0 && device_clock_ns() < deadline_ns)
        __nanosleep(200);
    __syncthreads();
}

// As many blocks of `kernel` as the GPU holds at once.
template <typename Kernel> int blocks_to_fill_gpu(Kernel kernel)
{
    int device, sms, blocks_per_sm;

    CHECK(cudaGetDevice(&device));
    CHECK(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, device));
    CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_per_sm, kernel, BLOCK_THREADS, 0));
    return sms * blocks_per_sm;
}

struct Job {
    const Word *input;
    Word *output; // may be null, or the input itself
    size_t words;
    size_t origin; // the index in the pattern of input[0]
    Word input_seed;
    Word output_seed; // what the output holds if the input was right
    Word *errors;     // raised by the number of wrong input words
    double length_ms;
};

static __global__ void transform(Job job)
{
    uint64_t start_ns = device_clock_ns();
    size_t stride = (size_t)gridDim.x * blockDim.x;
    Word wrong = 0;

    for (size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x; i < job.words; i += stride) {
        Word difference = job.input[i] - pattern(job.origin + i, job.input_seed);
        wrong += difference != 0;
        if (job.output)
            job.output[i] = pattern(job.origin + i, job.output_seed) + difference;
    }
    if (wrong)
        atomicAdd(job.errors, wrong);
    hold_block_until(start_ns + (uint64_t)(job.length_ms * 1e6));
}

inline void launch(const Job &job, cudaStream_t stream = 0)
{
    static const int blocks = blocks_to_fill_gpu(transform);

    transform<<<blocks, BLOCK_THREADS, 0, stream>>>(job);
    CHECK(cudaGetLastError());
}
