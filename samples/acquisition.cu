// An instrument delivers a packet every millisecond into one host buffer, which it keeps
// overwriting. Each packet is appended on the GPU with a blocking copy. After each cycle of packets
// four long kernels run and a small result comes back, which is used a cycle later. Packets that
// fall due while the host is blocked are the backlog, which a real instrument would have to buffer.
#include "common/kernels.cuh"
#include "common/options.cuh"

constexpr int KERNELS_PER_CYCLE = 4;
constexpr int WARM_UP_PACKETS = 70;
constexpr size_t STAMP_STRIDE_WORDS = 256;
constexpr size_t RESULT_WORDS = 4096; // one per packet of a cycle, the rest unused

struct Settings {
    size_t packet_words;
    int packets, cycles;
    double period_ms, kernel_ms;
};

// A real instrument writes by DMA, at no cost to the CPU. To come close, only one word in each KiB
// changes from packet to packet.
__host__ __device__ static Word packet_word(size_t index, Word packet)
{
    return pattern(index, index % STAMP_STRIDE_WORDS == 0 ? packet + 1 : 0);
}

// Adds the number of right words in each packet of [first, last) to that packet's tally.
__global__ static void analyze(const Word *packets, size_t packet_words, int first, int last,
                               Word cycle_start, Word *tallies, double length_ms)
{
    uint64_t start_ns = device_clock_ns();
    size_t stride = (size_t)gridDim.x * blockDim.x;

    for (int packet = first; packet < last; packet++) {
        const Word *words = packets + packet * packet_words;

        for (size_t base = (size_t)blockIdx.x * blockDim.x; base < packet_words; base += stride) {
            size_t i = base + threadIdx.x;
            int right = __syncthreads_count(i < packet_words &&
                                            words[i] == packet_word(i, cycle_start + packet));
            if (threadIdx.x == 0)
                atomicAdd(&tallies[packet], right);
        }
    }
    hold_block_until(start_ns + (uint64_t)(length_ms * 1e6));
}

class Recorder
{
  public:
    explicit Recorder(const Settings &settings)
        : settings(settings), blocks(blocks_to_fill_gpu(analyze)),
          buffer(settings.packet_words, false, 0), result(RESULT_WORDS, false, 0),
          packets(settings.packets * settings.packet_words), tallies(RESULT_WORDS)
    {
        Phase phase("warm-up");

        for (int i = 0; i < WARM_UP_PACKETS; i++)
            append(0);
        analyze<<<blocks, BLOCK_THREADS>>>(packets.data, 0, 0, 0, 0, tallies.data, 0);
        CHECK(cudaDeviceSynchronize());
    }

    double run()
    {
        Phase phase("timed");

        for (int cycle = 0; cycle < settings.cycles; cycle++) {
            Word cycle_start = (Word)cycle * settings.packets;

            for (int i = 0; i < settings.packets; i++) {
                receive(phase, cycle_start + i);
                append(i);
            }
            if (cycle > 0)
                use_result(cycle - 1);
            process(cycle_start);
        }
        use_result(settings.cycles - 1);
        return phase.elapsed_ms();
    }

    int worst_backlog = 0;

  private:
    void receive(const Phase &acquisition, Word packet)
    {
        double periods;

        do
            periods = acquisition.elapsed_ms() / settings.period_ms;
        while (periods < packet);
        worst_backlog = std::max(worst_backlog, (int)(periods - packet));
        for (size_t i = 0; i < settings.packet_words; i += STAMP_STRIDE_WORDS)
            buffer.data[i] = packet_word(i, packet);
    }

    void append(int place)
    {
        CHECK(cudaMemcpy(packets.data + place * settings.packet_words, buffer.data,
                         settings.packet_words * sizeof(Word), cudaMemcpyHostToDevice));
    }

    void process(Word cycle_start)
    {
        Phase phase("process");

        for (int i = 0; i < KERNELS_PER_CYCLE; i++)
            analyze<<<blocks, BLOCK_THREADS>>>(packets.data, settings.packet_words,
                                               settings.packets * i / KERNELS_PER_CYCLE,
                                               settings.packets * (i + 1) / KERNELS_PER_CYCLE,
                                               cycle_start, tallies.data, settings.kernel_ms);
        CHECK(cudaGetLastError());
        CHECK(cudaMemcpy(result.data, tallies.data, RESULT_WORDS * sizeof(Word),
                         cudaMemcpyDeviceToHost));
    }

    // The tallies run on from cycle to cycle, so an old result is a wrong one.
    void use_result(int cycle) const
    {
        for (int i = 0; i < settings.packets; i++)
            expect_no_errors((Word)((cycle + 1) * settings.packet_words - result.data[i]),
                             "a packet");
    }

    const Settings settings;
    const int blocks;
    HostBuffer buffer, result;
    DeviceBuffer packets, tallies;
};

int main(int argc, char **argv)
{
    Options options(argc, argv, "Keep up with an instrument while long kernels run.");
    Settings settings;

    settings.packet_words = options.size_in_words("--size", "4000000", "the size of a packet");
    settings.packets = options.count("--packets", "200", "packets in a cycle");
    settings.cycles = options.count("--cycles", "3", "cycles");
    settings.period_ms = options.milliseconds("--period-ms", "1", "time between packets");
    settings.kernel_ms = options.milliseconds("--kernel-ms", "10", "each of the four kernels");
    options.done();
    if ((size_t)settings.packets > RESULT_WORDS || settings.period_ms < 0.001)
        options.refuse("--packets is at most 4096, and --period-ms at least 0.001");

    Recorder recorder(settings);
    double timed_ms = recorder.run();

    printf("worst backlog: %d packets\n", recorder.worst_backlog);
    return finish(timed_ms);
}
