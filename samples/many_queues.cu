// Four independent arrays are each uploaded, transformed and downloaded: all on one stream, where
// asynchronous calls still run one after the other, and on a stream each.
#include "common/options.cuh"
#include "common/parts.cuh"

constexpr int ARRAYS = 4;

static void process(const Parts &arrays, int i, cudaStream_t stream)
{
    CHECK(cudaMemcpyAsync(arrays.on_device(i), arrays.host_input(i), arrays.part_bytes,
                          cudaMemcpyHostToDevice, stream));
    launch(arrays.job(i), stream);
    CHECK(cudaMemcpyAsync(arrays.host_output(i), arrays.on_device(i), arrays.part_bytes,
                          cudaMemcpyDeviceToHost, stream));
}

static void one_stream(const Parts &arrays)
{
    for (int i = 0; i < arrays.count; i++)
        process(arrays, i, arrays.streams[0]);
}

static void stream_each(const Parts &arrays)
{
    for (int i = 0; i < arrays.count; i++)
        process(arrays, i, arrays.streams[i]);
}

int main(int argc, char **argv)
{
    Options options(argc, argv, "Four arrays on one stream, and on a stream each.");
    size_t words = options.size_in_words("--size", "16M", "the size of one array");
    double kernel_ms = options.milliseconds("--kernel-ms", "0.5", "one array's kernel");
    int repeats = options.count("--repeats", "10", "rounds of each kind");
    bool pageable = options.flag("--pageable", "use pageable host memory");
    std::string queues = options.choice("--queues", "all|one-stream|stream-each", "what to run");

    options.done();

    Parts arrays(ARRAYS, words, kernel_ms, !pageable);

    return compare_ways(arrays, {{"one-stream", one_stream}, {"stream-each", stream_each}}, queues,
                        repeats);
}
