// Copy bandwidth against size, in both directions, from pageable and from pinned memory.
#include <deque>

#include "common/kernels.cuh"
#include "common/options.cuh"

constexpr int WARM_UP_COPIES = 4;

struct Row {
    size_t bytes;
    const char *memory;
    double upload_gb_per_s, download_gb_per_s;
};

// Each size moves different words through different places, so no copy can pass on the strength
// of an earlier one.
class Sweep
{
  public:
    Sweep(size_t capacity_words, bool pinned)
        : capacity_words(capacity_words), memory(pinned ? "pinned" : "pageable"),
          source(capacity_words, pinned, 0), destination(capacity_words, pinned, 0),
          device(capacity_words), errors(1)
    {
        Phase phase("warm-up");

        for (int i = 0; i < WARM_UP_COPIES; i++)
            upload_ms(0, capacity_words);
        launch({device.data, device.data, capacity_words, 0, 0, ++seed, errors.data, 0});
        CHECK(cudaDeviceSynchronize());
    }

    Row measure(size_t words, int repeats)
    {
        Phase phase(memory);
        std::vector<double> uploads_ms, downloads_ms;
        size_t bytes = words * sizeof(Word), origin = 0;

        for (int i = 0; i < repeats; i++) {
            origin = i % (capacity_words / words) * words;
            uploads_ms.push_back(upload_ms(origin, words));
            Word *uploaded = device.data + origin;
            launch({uploaded, uploaded, words, origin, 0, ++seed, errors.data, 0});
            CHECK(cudaDeviceSynchronize());
            downloads_ms.push_back(download_ms(origin, words));
        }
        expect_no_errors(errors.first_word(), "the uploads");
        expect_no_errors(count_wrong(destination.data + origin, words, seed, origin), "a download");
        return {bytes, memory, bytes / median(uploads_ms) / 1e6,
                bytes / median(downloads_ms) / 1e6};
    }

  private:
    double upload_ms(size_t origin, size_t words)
    {
        double start_ms = now_ms();

        CHECK(cudaMemcpy(device.data + origin, source.data + origin, words * sizeof(Word),
                         cudaMemcpyHostToDevice));
        // A pageable upload may return before its last bytes have reached the device.
        CHECK(cudaDeviceSynchronize());
        return now_ms() - start_ms;
    }

    double download_ms(size_t origin, size_t words)
    {
        double start_ms = now_ms();

        CHECK(cudaMemcpy(destination.data + origin, device.data + origin, words * sizeof(Word),
                         cudaMemcpyDeviceToHost));
        return now_ms() - start_ms;
    }

    size_t capacity_words;
    const char *memory;
    HostBuffer source, destination;
    DeviceBuffer device, errors;
    Word seed = 0;
};

int main(int argc, char **argv)
{
    Options options(argc, argv, "Copy bandwidth against size, pageable and pinned.");
    size_t min_words = options.size_in_words("--min-size", "64K", "the first size");
    size_t max_words = options.size_in_words("--max-size", "64M", "sizes grow fourfold up to this");
    int repeats = options.count("--repeats", "7", "copies of each size and direction");
    std::string memory = options.choice("--memory", "both|pageable|pinned", "the host memory");

    options.done();
    if (min_words > max_words)
        options.refuse("--min-size is larger than --max-size");

    std::deque<Sweep> sweeps;
    std::vector<Row> rows;
    double timed_ms;

    if (memory != "pinned")
        sweeps.emplace_back(max_words, false);
    if (memory != "pageable")
        sweeps.emplace_back(max_words, true);
    {
        Phase phase("timed");

        for (Sweep &sweep : sweeps)
            for (size_t words = min_words; words <= max_words; words *= 4)
                rows.push_back(sweep.measure(words, repeats));
        timed_ms = phase.elapsed_ms();
    }
    printf("%-9s %12s %12s %14s\n", "memory", "bytes", "upload GB/s", "download GB/s");
    for (const Row &row : rows)
        printf("%-9s %12zu %12.2f %14.2f\n", row.memory, row.bytes, row.upload_gb_per_s,
               row.download_gb_per_s);
    return finish(timed_ms);
}
