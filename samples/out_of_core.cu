// A data set larger than the device buffer streams through it tile by tile. At each step kernels
// work on the tiles that are resident while the oldest one is replaced. The program knows that the
// two never touch the same bytes; the driver does not, and runs them one after the other.
#include "common/kernels.cuh"
#include "common/options.cuh"

struct Settings {
    size_t tile_words;
    int tiles, slots, passes;
    double kernel_ms;
    bool pinned, copy_stream;
};

class Window
{
  public:
    explicit Window(const Settings &settings)
        : settings(settings), data_set(settings.tiles * settings.tile_words, settings.pinned, 0),
          resident(settings.slots * settings.tile_words), errors(1)
    {
    }

    // Step s brings in tile s, counted round the data set, under the work on the tiles before it.
    double run(const char *name, int first_step, int last_step)
    {
        Phase phase(name);

        for (int step = first_step; step < last_step; step++) {
            work_on_tiles_before(step);
            replace_oldest_tile(step);
        }
        CHECK(cudaDeviceSynchronize());
        return phase.elapsed_ms();
    }

    void check(int steps)
    {
        Phase phase("check");

        work_on_tiles_before(steps);
        CHECK(cudaDeviceSynchronize());
        expect_no_errors(errors.first_word(), "the resident tiles");
    }

  private:
    Word *slot_of(int step) const
    {
        return resident.data + step % settings.slots * settings.tile_words;
    }

    size_t origin_of(int step) const
    {
        return step % settings.tiles * settings.tile_words;
    }

    void work_on_tiles_before(int step)
    {
        int others = settings.slots - 1;

        for (int earlier = std::max(0, step - others); earlier < step; earlier++)
            launch({slot_of(earlier), nullptr, settings.tile_words, origin_of(earlier), 0, 0,
                    errors.data, settings.kernel_ms / others});
    }

    void replace_oldest_tile(int step)
    {
        const Word *tile = data_set.data + origin_of(step);
        size_t bytes = settings.tile_words * sizeof(Word);

        if (settings.copy_stream) {
            CHECK(cudaMemcpyAsync(slot_of(step), tile, bytes, cudaMemcpyHostToDevice, uploads));
            CHECK(cudaDeviceSynchronize());
        } else {
            CHECK(cudaMemcpy(slot_of(step), tile, bytes, cudaMemcpyHostToDevice));
        }
    }

    const Settings settings;
    HostBuffer data_set;
    DeviceBuffer resident, errors;
    Stream uploads;
};

int main(int argc, char **argv)
{
    Options options(argc, argv, "Stream a data set through a smaller device buffer.");
    Settings settings;

    settings.tile_words = options.size_in_words("--tile-size", "32M", "the size of a tile");
    settings.tiles = options.count("--tiles", "11", "tiles in the data set");
    settings.slots = options.count("--slots", "4", "tiles that fit on the device", 2);
    settings.passes = options.count("--passes", "3", "timed passes, after one to warm up");
    settings.kernel_ms = options.milliseconds("--kernel-ms", "1", "kernel time per step");
    settings.pinned = options.flag("--pinned", "use pinned host memory");
    settings.copy_stream = options.flag("--copy-stream", "upload on a stream of its own");
    options.done();
    if ((settings.passes + 1LL) * settings.tiles > 1000000000)
        options.refuse("--passes times --tiles is more than a billion steps");

    Window window(settings);
    int steps = (settings.passes + 1) * settings.tiles;

    window.run("warm-up", 0, settings.tiles);
    double timed_ms = window.run("timed", settings.tiles, steps);

    window.check(steps);
    printf("per step: %.4f ms\n", timed_ms / (steps - settings.tiles));
    return finish(timed_ms);
}
