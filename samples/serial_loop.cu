// The commonest CUDA program: upload, kernel, download, again and again. The kernel checks every
// upload; the host checks the results. --pipelined is the same work as an expert would write it.
#include <deque>

#include "common/kernels.cuh"
#include "common/options.cuh"

// Iterations take turns with this many host buffers, which keeps the data out of the CPU's cache.
constexpr int HOST_BUFFERS = 4;
constexpr int PIPELINE_DEPTH = 3;
constexpr size_t UNALIGNED_WORDS = 309;
constexpr size_t GLANCE_STRIDE_WORDS = 1 << 18;

struct Settings {
    size_t words;
    int iterations, warm_up, repeats;
    double kernel_ms;
    bool pinned, pipelined, upload_only, unaligned, read_each, async, infer_direction, calibrate;
};

struct Loop {
    explicit Loop(const Settings &settings) : settings(settings), errors(1)
    {
        size_t offset = settings.unaligned ? UNALIGNED_WORDS : 0;

        for (int i = 0; i < HOST_BUFFERS; i++) {
            inputs.emplace_back(settings.words, settings.pinned, i, offset);
            if (!settings.upload_only)
                outputs.emplace_back(settings.words, settings.pinned, 0, offset);
        }
        for (int i = 0; i < (settings.pipelined ? PIPELINE_DEPTH : 1); i++) {
            device_inputs.emplace_back(settings.words);
            device_outputs.emplace_back(settings.words);
        }
    }

    const Settings settings;
    std::deque<HostBuffer> inputs, outputs;
    std::deque<DeviceBuffer> device_inputs, device_outputs;
    DeviceBuffer errors;
};

static Word output_seed(int iteration)
{
    return HOST_BUFFERS + iteration;
}

static Job job_for(const Loop &loop, int iteration, int slot)
{
    return {loop.device_inputs[slot].data,
            loop.device_outputs[slot].data,
            loop.settings.words,
            0,
            (Word)(iteration % HOST_BUFFERS),
            output_seed(iteration),
            loop.errors.data,
            loop.settings.kernel_ms};
}

// Reads a word per MiB and the last one: enough to need the result, too little to cost time.
static void glance_at_result(const Loop &loop, int iteration)
{
    const Word *result = loop.outputs[iteration % HOST_BUFFERS].data;
    size_t last = loop.settings.words - 1;
    size_t wrong = result[last] != pattern(last, output_seed(iteration));

    for (size_t i = 0; i < last; i += GLANCE_STRIDE_WORDS)
        wrong += result[i] != pattern(i, output_seed(iteration));
    expect_no_errors(wrong, "a result");
}

static void run_serial(const Loop &loop, int first, int last)
{
    const Settings &settings = loop.settings;
    size_t bytes = settings.words * sizeof(Word);
    cudaMemcpyKind up = settings.infer_direction ? cudaMemcpyDefault : cudaMemcpyHostToDevice;
    cudaMemcpyKind down = settings.infer_direction ? cudaMemcpyDefault : cudaMemcpyDeviceToHost;
    Word *device_input = loop.device_inputs[0].data, *device_output = loop.device_outputs[0].data;

    for (int i = first; i < last; i++) {
        const Word *input = loop.inputs[i % HOST_BUFFERS].data;

        if (settings.async)
            CHECK(cudaMemcpyAsync(device_input, input, bytes, up));
        else
            CHECK(cudaMemcpy(device_input, input, bytes, up));
        launch(job_for(loop, i, 0));
        if (settings.upload_only)
            continue;

        Word *output = loop.outputs[i % HOST_BUFFERS].data;

        if (settings.async) {
            CHECK(cudaMemcpyAsync(output, device_output, bytes, down));
            CHECK(cudaStreamSynchronize(0));
        } else {
            CHECK(cudaMemcpy(output, device_output, bytes, down));
        }
        if (settings.read_each)
            glance_at_result(loop, i);
    }
}

static void run_pipelined(const Loop &loop, int first, int last)
{
    size_t bytes = loop.settings.words * sizeof(Word);
    Stream upload, compute, download;
    cudaEvent_t handed_on, slot_free[PIPELINE_DEPTH];

    CHECK(cudaEventCreateWithFlags(&handed_on, cudaEventDisableTiming));
    for (cudaEvent_t &event : slot_free)
        CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    for (int i = first; i < last; i++) {
        int slot = i % PIPELINE_DEPTH;

        CHECK(cudaStreamWaitEvent(upload, slot_free[slot]));
        CHECK(cudaMemcpyAsync(loop.device_inputs[slot].data, loop.inputs[i % HOST_BUFFERS].data,
                              bytes, cudaMemcpyHostToDevice, upload));
        CHECK(cudaEventRecord(handed_on, upload));
        CHECK(cudaStreamWaitEvent(compute, handed_on));
        launch(job_for(loop, i, slot), compute);
        CHECK(cudaEventRecord(handed_on, compute));
        CHECK(cudaStreamWaitEvent(download, handed_on));
        if (!loop.settings.upload_only)
            CHECK(cudaMemcpyAsync(loop.outputs[i % HOST_BUFFERS].data,
                                  loop.device_outputs[slot].data, bytes, cudaMemcpyDeviceToHost,
                                  download));
        CHECK(cudaEventRecord(slot_free[slot], download));
    }
    CHECK(cudaEventDestroy(handed_on));
    for (cudaEvent_t event : slot_free)
        CHECK(cudaEventDestroy(event));
}

static double run_phase(const Loop &loop, const char *name, int first, int last)
{
    Phase phase(name);

    (loop.settings.pipelined ? run_pipelined : run_serial)(loop, first, last);
    CHECK(cudaDeviceSynchronize());
    if (!loop.settings.upload_only && first < last)
        glance_at_result(loop, last - 1);
    return phase.elapsed_ms();
}

static void check_results(const Loop &loop, int iterations)
{
    Phase phase("check");

    expect_no_errors(loop.errors.first_word(), "the uploads");
    for (int i = std::max(0, iterations - (int)loop.outputs.size()); i < iterations; i++) {
        const Word *result = loop.outputs[i % HOST_BUFFERS].data;
        expect_no_errors(count_wrong(result, loop.settings.words, output_seed(i)), "a result");
    }
}

static int print_pinned_copy_time(size_t words)
{
    HostBuffer host(words, true, 0);
    DeviceBuffer device(words);
    std::vector<double> times_ms;

    for (int i = 0; i < 9; i++) {
        Phase phase("pinned copy");
        CHECK(cudaMemcpy(device.data, host.data, words * sizeof(Word), cudaMemcpyHostToDevice));
        times_ms.push_back(phase.elapsed_ms());
    }
    printf("pinned copy: %.4f ms\n", median(times_ms));
    return 0;
}

static Settings read_settings(int argc, char **argv)
{
    Options options(argc, argv, "Upload, kernel, download, in a loop.");
    Settings settings;

    settings.words = options.size_in_words("--size", "64M", "bytes each way");
    settings.iterations = options.count("--iterations", "20", "timed iterations");
    settings.warm_up = options.count("--warm-up", "4", "iterations before those", 0);
    settings.repeats = options.count("--repeats", "1", "how often the timed iterations are run");
    settings.kernel_ms = options.milliseconds("--kernel-ms", "1.25", "the kernel's length");
    settings.calibrate = options.flag("--calibrate", "only print the time of one pinned upload");
    settings.pipelined = options.flag("--pipelined", "pinned memory, three streams and events");
    settings.pinned = options.flag("--pinned", "use pinned host memory") || settings.pipelined;
    settings.upload_only = options.flag("--upload-only", "leave out the download");
    settings.unaligned = options.flag("--unaligned", "begin the host buffers inside a page");
    settings.read_each = options.choice("--read", "end|each", "when results are read") == "each";
    settings.async = options.flag("--async", "copy with cudaMemcpyAsync");
    settings.infer_direction = options.flag("--infer-direction", "copy with cudaMemcpyDefault");
    options.done();
    if (settings.read_each && (settings.pipelined || settings.upload_only))
        options.refuse("--read each goes with neither --pipelined nor --upload-only");
    if ((long long)settings.repeats * settings.iterations > 1000000000)
        options.refuse("--repeats times --iterations is more than a billion");
    return settings;
}

int main(int argc, char **argv)
{
    Settings settings = read_settings(argc, argv);

    if (settings.calibrate)
        return print_pinned_copy_time(settings.words);

    Loop loop(settings);
    int done = settings.warm_up;
    double timed_ms = 0;

    run_phase(loop, "warm-up", 0, done);
    for (int i = 0; i < settings.repeats; i++, done += settings.iterations) {
        double repeat_ms = run_phase(loop, "timed", done, done + settings.iterations);

        printf("per iteration: %.4f ms\n", repeat_ms / settings.iterations);
        timed_ms += repeat_ms;
    }
    check_results(loop, done);
    return finish(timed_ms);
}
