// The same uploads, kernels and downloads, issued in three orders. Which of the last two overlaps
// depends on how many copy engines the GPU has.
#include "common/options.cuh"
#include "common/parts.cuh"

static void sequential(const Parts &parts)
{
    size_t bytes = parts.count * parts.part_bytes;

    CHECK(cudaMemcpy(parts.on_device(0), parts.host_input(0), bytes, cudaMemcpyHostToDevice));
    for (int i = 0; i < parts.count; i++)
        launch(parts.job(i));
    CHECK(cudaMemcpy(parts.host_output(0), parts.on_device(0), bytes, cudaMemcpyDeviceToHost));
}

static void depth_first(const Parts &parts)
{
    for (int i = 0; i < parts.count; i++) {
        CHECK(cudaMemcpyAsync(parts.on_device(i), parts.host_input(i), parts.part_bytes,
                              cudaMemcpyHostToDevice, parts.streams[i]));
        launch(parts.job(i), parts.streams[i]);
        CHECK(cudaMemcpyAsync(parts.host_output(i), parts.on_device(i), parts.part_bytes,
                              cudaMemcpyDeviceToHost, parts.streams[i]));
    }
}

static void breadth_first(const Parts &parts)
{
    for (int i = 0; i < parts.count; i++)
        CHECK(cudaMemcpyAsync(parts.on_device(i), parts.host_input(i), parts.part_bytes,
                              cudaMemcpyHostToDevice, parts.streams[i]));
    for (int i = 0; i < parts.count; i++)
        launch(parts.job(i), parts.streams[i]);
    for (int i = 0; i < parts.count; i++)
        CHECK(cudaMemcpyAsync(parts.host_output(i), parts.on_device(i), parts.part_bytes,
                              cudaMemcpyDeviceToHost, parts.streams[i]));
}

int main(int argc, char **argv)
{
    Options options(argc, argv, "Upload, kernel and download over N streams, in three orders.");
    size_t words = options.size_in_words("--size", "64M", "bytes each way, all streams together");
    int streams = options.count("--streams", "4", "streams, each with an equal part");
    double kernel_ms = options.milliseconds("--kernel-ms", "1.25", "all kernels together");
    int repeats = options.count("--repeats", "10", "rounds of each order");
    bool pageable = options.flag("--pageable", "use pageable host memory");
    std::string order =
        options.choice("--order", "all|sequential|depth-first|breadth-first", "what to run");

    options.done();
    if (words < (size_t)streams)
        options.refuse("--size leaves less than 4 bytes for each stream");

    Parts parts(streams, words / streams, kernel_ms / streams, !pageable);

    return compare_ways(parts,
                        {{"sequential", sequential},
                         {"depth-first", depth_first},
                         {"breadth-first", breadth_first}},
                        order, repeats);
}
