// The steps that crowded.cu repeats.
#pragma once

#include <fcntl.h>
#include <omp.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <map>

#include "commands.cuh"

constexpr auto UP = cudaMemcpyHostToDevice, DOWN = cudaMemcpyDeviceToHost;

// What one thread works on. An upload leads from `source` to `uploaded`, and a download from
// `on_device` to `downloaded`. Steps that one thread runs alone may use twice `bytes` of each.
struct Slot {
    size_t bytes;
    Word *source, *uploaded;
    Word *on_device, *downloaded;
    Word seed; // of the pattern in on_device; the source's is 0
    cudaStream_t stream;
};

struct Step {
    void (*run)(const Slot &);
    bool uploads, downloads;
    // Not timed. A step that keeps its bytes elsewhere moves them from or to the slot here.
    void (*before)(const Slot &) = nullptr;
    void (*after)(const Slot &) = nullptr;
};

inline void require(bool succeeded, const char *call)
{
    if (succeeded)
        return;
    perror(call);
    exit(1);
}

inline void *map_pages(size_t bytes, int protection, int flags, int file, void *hint = nullptr)
{
    void *pages = mmap(hint, bytes, protection, flags, file, 0);

    require(pages != MAP_FAILED, "mmap");
    return pages;
}

__global__ static void hold(uint64_t length_ns)
{
    hold_block_until(device_clock_ns() + length_ns);
}

inline void queue_kernel(double length_ms, cudaStream_t stream = 0)
{
    hold<<<1, 1, 0, stream>>>((uint64_t)(length_ms * 1e6));
    CHECK(cudaGetLastError());
}

inline void upload(const Slot &slot)
{
    CHECK(cudaMemcpyAsync(slot.uploaded, slot.source, slot.bytes, UP, slot.stream));
    CHECK(cudaStreamSynchronize(slot.stream));
}

inline void download(const Slot &slot)
{
    CHECK(cudaMemcpyAsync(slot.downloaded, slot.on_device, slot.bytes, DOWN, slot.stream));
    CHECK(cudaStreamSynchronize(slot.stream));
}

inline void empty_kernel(const Slot &slot)
{
    queue_kernel(0, slot.stream);
    CHECK(cudaStreamSynchronize(slot.stream));
}

inline void long_kernels(const Slot &slot)
{
    for (int i = 0; i < 4; i++)
        queue_kernel(5, slot.stream);
    CHECK(cudaStreamSynchronize(slot.stream));
}

inline void upload_behind_kernel(const Slot &slot)
{
    queue_kernel(5, slot.stream);
    upload(slot);
}

inline void upload_then_kernel(const Slot &slot)
{
    CHECK(cudaMemcpy(slot.uploaded, slot.source, slot.bytes, UP));
    queue_kernel(0.2);
}

inline void round_trip(const Slot &slot)
{
    CHECK(cudaMemcpyAsync(slot.uploaded, slot.source, slot.bytes, UP, slot.stream));
    queue_kernel(0.02, slot.stream);
    download(slot);
}

// The bytes are in the CPU's cache: it writes to each line of the source just before, and reads
// each line of the result at once.
inline void produce_consume(const Slot &slot)
{
    size_t words = slot.bytes / sizeof(Word), line_words = 64 / sizeof(Word), wrong = 0;

    for (size_t i = 0; i < words; i += line_words)
        slot.source[i] = pattern(i, 0);
    CHECK(cudaMemcpy(slot.uploaded, slot.source, slot.bytes, UP));
    queue_kernel(0.02);
    CHECK(cudaMemcpy(slot.downloaded, slot.on_device, slot.bytes, DOWN));
    for (size_t i = 0; i < words; i += line_words)
        wrong += slot.downloaded[i] != pattern(i, slot.seed);
    expect_no_errors(wrong, "a download");
}

// Two buffers take turns, and each result is read a step later.
inline void download_and_read_later(const Slot &slot)
{
    static size_t steps;
    size_t words = slot.bytes / sizeof(Word);
    Word *buffer = slot.downloaded + steps++ % 2 * words;

    queue_kernel(0.2);
    (void)((volatile Word *)buffer)[words / 2];
    CHECK(cudaMemcpy(buffer, slot.on_device, slot.bytes, DOWN));
}

inline void compute(int iterations)
{
    volatile double value = 1;

    for (int i = 0; i < iterations; i++)
        value = value * 0.999 + 1;
}

inline void keep_core_busy(const Slot &)
{
    compute(5000);
}

// About half a millisecond on every core, whose threads then spin as OpenMP's do.
template <void (*copy)(const Slot &)> void after_openmp(const Slot &slot)
{
#pragma omp parallel
    compute(100000);
    copy(slot);
}

inline void start_openmp(const Slot &)
{
#pragma omp parallel
    compute(1);
}

// Or its threads would spin on into the next subject's turn.
inline void stop_openmp(const Slot &)
{
    omp_pause_resource_all(omp_pause_soft);
}

inline void allocate_on_device(const Slot &slot)
{
    void *memory;

    CHECK(cudaMalloc(&memory, slot.bytes));
    CHECK(cudaFree(memory));
}

inline void allocate_pinned(const Slot &slot)
{
    void *memory;

    CHECK(cudaMallocHost(&memory, slot.bytes));
    CHECK(cudaFreeHost(memset(memory, 0, slot.bytes)));
}

// Rows that follow each other on the host, and lie twice their length apart on the device.
template <size_t ROW_BYTES> struct Pitched {
    static void copy(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t bytes)
    {
        CHECK(cudaMemcpy2D(to, to_pitch * ROW_BYTES, from, from_pitch * ROW_BYTES, ROW_BYTES,
                           bytes / ROW_BYTES, cudaMemcpyDefault));
        CHECK(cudaDeviceSynchronize());
    }
    static void upload(const Slot &slot)
    {
        copy(slot.on_device, 2, slot.source, 1, slot.bytes);
    }
    static void gather(const Slot &slot)
    {
        copy(slot.uploaded, 1, slot.on_device, 2, slot.bytes);
    }
    static void spread(const Slot &slot)
    {
        copy(slot.uploaded, 2, slot.on_device, 1, slot.bytes);
    }
    static void download(const Slot &slot)
    {
        copy(slot.downloaded, 1, slot.uploaded, 2, slot.bytes);
    }
};

// A file without a name in the working directory, mapped anew for each copy.
struct File {
    static int create()
    {
        char name[] = "crowded-XXXXXX";
        int file = mkstemp(name);

        require(file >= 0 && unlink(name) == 0, "mkstemp");
        return file;
    }
    static void write_source(const Slot &slot)
    {
        if (source < 0)
            source = create();
        if (lseek(source, 0, SEEK_END) < (off_t)slot.bytes)
            require(pwrite(source, slot.source, slot.bytes, 0) == (ssize_t)slot.bytes &&
                        fsync(source) == 0,
                    "pwrite");
    }
    static void upload_uncached(const Slot &slot)
    {
        posix_fadvise(source, 0, 0, POSIX_FADV_DONTNEED);
        void *pages = map_pages(slot.bytes, PROT_READ, MAP_SHARED, source);

        CHECK(cudaMemcpy(slot.uploaded, pages, slot.bytes, UP));
        munmap(pages, slot.bytes);
    }
    static void download_into_new(const Slot &slot)
    {
        if (destination >= 0)
            close(destination);
        destination = create();
        require(ftruncate(destination, slot.bytes) == 0, "ftruncate");
        void *pages = map_pages(slot.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, destination);

        CHECK(cudaMemcpy(pages, slot.on_device, slot.bytes, DOWN));
        munmap(pages, slot.bytes);
    }
    static void read_destination(const Slot &slot)
    {
        require(pread(destination, slot.downloaded, slot.bytes, 0) == (ssize_t)slot.bytes, "pread");
    }

    static inline int source = -1, destination = -1;
};

inline const std::map<std::string, Step> STEPS = {
    {"upload", {upload, true, false}},
    {"download", {download, false, true}},
    {"empty_kernel", {empty_kernel, false, false}},
    {"long_kernels", {long_kernels, false, false}},
    {"upload_behind_kernel", {upload_behind_kernel, true, false}},
    {"upload_then_kernel", {upload_then_kernel, true, false}},
    {"round_trip", {round_trip, true, true}},
    {"produce_consume", {produce_consume, true, true}},
    {"download_and_read_later", {download_and_read_later, false, true}},
    {"keep_core_busy", {keep_core_busy, false, false}},
    {"openmp_upload", {after_openmp<upload>, true, false, start_openmp, stop_openmp}},
    {"openmp_download", {after_openmp<download>, false, true, start_openmp, stop_openmp}},
    {"allocate_on_device", {allocate_on_device, false, false}},
    {"allocate_pinned", {allocate_pinned, false, false}},
    {"rows_64_upload", {Pitched<64>::upload, true, false, nullptr, Pitched<64>::gather}},
    {"rows_64_download", {Pitched<64>::download, false, true, Pitched<64>::spread}},
    {"rows_256_upload", {Pitched<256>::upload, true, false, nullptr, Pitched<256>::gather}},
    {"rows_256_download", {Pitched<256>::download, false, true, Pitched<256>::spread}},
    {"file_upload", {File::upload_uncached, true, false, File::write_source}},
    {"file_download", {File::download_into_new, false, true, nullptr, File::read_destination}},
};
