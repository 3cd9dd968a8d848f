// How a sample fails, tells the time and marks its phases. Status 1 means a wrong result or a
// CUDA error, status 2 a bad command line.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#else
inline void nvtxRangePushA(const char *)
{
}
inline void nvtxRangePop()
{
}
#endif

#define CHECK(call) check_cuda((call), #call, __FILE__, __LINE__)

inline void check_cuda(cudaError_t error, const char *call, const char *file, int line)
{
    if (error == cudaSuccess)
        return;
    fprintf(stderr, "%s:%d: %s: %s\n", file, line, call, cudaGetErrorString(error));
    exit(1);
}

inline void expect_no_errors(size_t wrong_words, const char *where)
{
    if (wrong_words == 0)
        return;
    fprintf(stderr, "result: WRONG, %zu bad words in %s\n", wrong_words, where);
    exit(1);
}

inline double now_ms()
{
    auto since_start = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double, std::milli>(since_start).count();
}

inline double median(std::vector<double> values)
{
    std::sort(values.begin(), values.end());
    return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

// An NVTX range that lasts as long as the object.
class Phase
{
  public:
    explicit Phase(const char *name) : start_ms(now_ms())
    {
        nvtxRangePushA(name);
    }
    Phase(const Phase &) = delete;
    ~Phase()
    {
        nvtxRangePop();
    }
    double elapsed_ms() const
    {
        return now_ms() - start_ms;
    }

  private:
    double start_ms;
};

// Every sample ends with these two lines. The time is that of its phase named "timed".
inline int finish(double timed_ms)
{
    printf("time: %.3f ms\nresult: ok\n", timed_ms);
    return 0;
}
