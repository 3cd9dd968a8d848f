// Host and device buffers of 32-bit words, and the pattern that fills them. A word tells both its
// place and its seed, so a misplaced or stale chunk is seen.
#pragma once

#include <atomic>
#include <cstdint>
#include <thread>

#include "check.cuh"

using Word = uint32_t;

__host__ __device__ inline Word pattern(size_t index, Word seed)
{
    return (Word)index * 2654435761u + seed * 40503u + 1;
}

// Calls work(first, last) on slices of [0, words). Large buffers get threads, since their first
// touch would otherwise take longer than the sample itself.
template <typename Work> void in_slices(size_t words, Work work)
{
    size_t slices = std::min<size_t>(8, words >> 21);
    std::vector<std::thread> threads;

    if (slices < 2)
        return work((size_t)0, words);
    for (size_t i = 0; i < slices; i++)
        threads.emplace_back(work, words * i / slices, words * (i + 1) / slices);
    for (std::thread &thread : threads)
        thread.join();
}

inline void fill(Word *data, size_t words, Word seed)
{
    in_slices(words, [=](size_t first, size_t last) {
        for (size_t i = first; i < last; i++)
            data[i] = pattern(i, seed);
    });
}

// `origin` is the index in the pattern of data[0].
inline size_t count_wrong(const Word *data, size_t words, Word seed, size_t origin = 0)
{
    std::atomic<size_t> total{0};

    in_slices(words, [&](size_t first, size_t last) {
        size_t wrong = 0;
        for (size_t i = first; i < last; i++)
            wrong += data[i] != pattern(origin + i, seed);
        total += wrong;
    });
    return total;
}

class HostBuffer
{
  public:
    // The data begins `offset_words` after a page boundary.
    HostBuffer(size_t words, bool pinned, Word seed, size_t offset_words = 0) : pinned(pinned)
    {
        size_t bytes = ((words + offset_words) * sizeof(Word) + 4095) / 4096 * 4096;

        if (pinned)
            CHECK(cudaMallocHost(&block, bytes));
        else
            block = aligned_alloc(4096, bytes);
        if (!block) {
            fprintf(stderr, "no host memory for %zu bytes; choose a smaller size\n", bytes);
            exit(1);
        }
        data = (Word *)block + offset_words;
        fill(data, words, seed);
    }
    HostBuffer(const HostBuffer &) = delete;
    ~HostBuffer()
    {
        if (pinned)
            cudaFreeHost(block);
        else
            free(block);
    }

    Word *data;

  private:
    void *block = nullptr;
    bool pinned;
};

// Starts out as zeroes.
class DeviceBuffer
{
  public:
    explicit DeviceBuffer(size_t words)
    {
        CHECK(cudaMalloc(&data, words * sizeof(Word)));
        CHECK(cudaMemset(data, 0, words * sizeof(Word)));
        CHECK(cudaDeviceSynchronize());
    }
    DeviceBuffer(const DeviceBuffer &) = delete;
    ~DeviceBuffer()
    {
        cudaFree(data);
    }

    Word first_word() const
    {
        Word word;
        CHECK(cudaMemcpy(&word, data, sizeof word, cudaMemcpyDeviceToHost));
        return word;
    }

    Word *data;
};

// A stream that ignores the legacy default stream.
class Stream
{
  public:
    Stream()
    {
        CHECK(cudaStreamCreateWithFlags(&handle, cudaStreamNonBlocking));
    }
    Stream(const Stream &) = delete;
    ~Stream()
    {
        cudaStreamDestroy(handle);
    }
    operator cudaStream_t() const
    {
        return handle;
    }

  private:
    cudaStream_t handle;
};
