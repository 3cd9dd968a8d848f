// The benchmark's subject for buffers that are reused, or only seem to be. The commands:
//   same upload|download pageable|registered|pinned BYTES COUNT   one buffer again and again
//   freed BYTES COUNT     a buffer that is mapped, filled, sent up and down, and freed each time
//   sliding BYTES COUNT   uploads from an address that never comes again
//   stalls BYTES          a buffer is reused and then freed while another thread launches
// The answer is milliseconds and milliseconds of CPU for each of COUNT; for `stalls` it is the
// longest launch before and after the free. Every command checks its bytes.
#include <malloc.h>

#include <map>
#include <memory>

#include "commands.cuh"

static const size_t MALLOC_OFFSET_WORDS = 4;
static const size_t SLIDING_WORDS = 1 << 20;

__global__ static void nothing()
{
}

template <typename Step> static Answer time_steps(int count, Step step)
{
    double start_ms = now_ms(), cpu_start_ms = cpu_ms();

    for (int i = 0; i < count; i++)
        step();
    CHECK(cudaDeviceSynchronize());
    return {(now_ms() - start_ms) / count, (cpu_ms() - cpu_start_ms) / count};
}

static void upload(Word *device, const Word *host, size_t words)
{
    CHECK(cudaMemcpy(device, host, words * sizeof(Word), cudaMemcpyHostToDevice));
}

static void download(Word *host, const Word *device, size_t words)
{
    CHECK(cudaMemcpy(host, device, words * sizeof(Word), cudaMemcpyDeviceToHost));
}

class Subject
{
  public:
    Answer same(bool is_upload, const std::string &memory, size_t words, int count)
    {
        Word *host = host_buffer(words, memory), *device = device_buffer(words);

        // The first copy is not timed: it finds the new pattern in the CPU's caches.
        seed++;
        if (is_upload) {
            fill(host, words, seed);
            upload(device, host, words);
        } else {
            write_pattern<<<256, 256>>>(device, 0, words, seed);
            download(host, device, words);
        }
        Answer times = time_steps(count, [&] {
            is_upload ? upload(device, host, words) : download(host, device, words);
        });

        expect_no_errors(is_upload ? count_wrong_on_device(device, words, seed)
                                   : count_wrong(host, words, seed),
                         "a reused buffer");
        return times;
    }

    Answer freed(size_t words, int count)
    {
        Word *device = device_buffer(words);

        return time_steps(count, [&] {
            Word *host = (Word *)malloc(words * sizeof(Word));

            std::fill(host, host + words, ++seed);
            upload(device, host, words);
            host[words / 2] = 0;
            download(host, device, words);
            expect_no_errors(host[words / 2] != seed, "a new buffer");
            free(host);
        });
    }

    Answer sliding(size_t words, int count)
    {
        Word *host = host_buffer(words + SLIDING_WORDS, "pageable"), *device = device_buffer(words);
        Answer times = time_steps(
            count, [&] { upload(device, host + (offset = (offset + 16) % SLIDING_WORDS), words); });

        expect_no_errors(count_wrong_on_device(device, words, 0, offset), "a part of a buffer");
        return times;
    }

    Answer stalls(size_t words)
    {
        auto host = std::make_unique<HostBuffer>(words, false, ++seed);
        Word *device = device_buffer(words);
        std::atomic<double> longest_ms{0};
        std::atomic<bool> is_over{false};
        Stream stream;

        nothing<<<1, 1, 0, stream>>>();
        std::thread launcher([&] {
            for (CHECK(cudaFree(nullptr)); !is_over; sleep_ms(0.1)) {
                double start_ms = now_ms();

                nothing<<<1, 1, 0, stream>>>();
                longest_ms = std::max<double>(longest_ms, now_ms() - start_ms);
                CHECK(cudaStreamSynchronize(stream));
            }
        });
        // The second upload pins. The first may be the driver's, whose stalls are not a pin's.
        upload(device, host->data, words);
        sleep_ms(5);
        longest_ms = 0;
        for (int i = 0; i < 2; i++)
            upload(device, host->data, words);
        double pinning_ms = longest_ms.exchange(0);

        host.reset();
        sleep_ms(100);
        is_over = true;
        launcher.join();
        expect_no_errors(count_wrong_on_device(device, words, seed), "a large buffer");
        return {pinning_ms, longest_ms};
    }

  private:
    // It lasts as long as the process, and so does its registration.
    Word *host_buffer(size_t words, const std::string &memory)
    {
        auto &buffer = on_host[{words, memory}];
        bool pinned = memory == "pinned";

        if (buffer)
            return buffer->data;
        buffer = std::make_unique<HostBuffer>(words, pinned, 0, pinned ? 0 : MALLOC_OFFSET_WORDS);
        if (memory == "registered")
            CHECK(cudaHostRegister(buffer->data, words * sizeof(Word), cudaHostRegisterDefault));
        return buffer->data;
    }

    Word *device_buffer(size_t words)
    {
        auto &buffer = on_device[words];

        if (!buffer)
            buffer = std::make_unique<DeviceBuffer>(words);
        return buffer->data;
    }

    size_t count_wrong_on_device(const Word *device, size_t words, Word expected, size_t origin = 0)
    {
        Word *copy = host_buffer(words + 1, "pinned");

        download(copy, device, words);
        return count_wrong(copy, words, expected, origin);
    }

    std::map<std::pair<size_t, std::string>, std::unique_ptr<HostBuffer>> on_host;
    std::map<size_t, std::unique_ptr<DeviceBuffer>> on_device;
    Word seed = 0;
    size_t offset = 0;
};

int main()
{
    Subject subject;

    // Otherwise glibc would soon keep freed buffers, and they would be reused after all.
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
    CHECK(cudaFree(nullptr));
    serve([&](const std::string &command, Arguments &arguments) {
        bool is_same = command == "same";
        bool is_upload = is_same && next<std::string>(arguments) == "upload";
        std::string memory = is_same ? next<std::string>(arguments) : "";
        size_t words = next<size_t>(arguments) / sizeof(Word);

        if (command == "stalls")
            return subject.stalls(words);
        int count = next<int>(arguments);

        if (is_same)
            return subject.same(is_upload, memory, words, count);
        if (command == "freed")
            return subject.freed(words, count);
        if (command != "sliding")
            refuse(arguments);
        return subject.sliding(words, count);
    });
}
