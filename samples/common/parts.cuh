// A data set in equal parts, each of which is uploaded, transformed and downloaded, and the loop
// that times several ways of issuing that work.
#pragma once

#include <string>

#include "kernels.cuh"

struct Parts {
    Parts(int count, size_t part_words, double part_kernel_ms, bool pinned)
        : count(count), part_words(part_words), part_bytes(part_words * sizeof(Word)),
          part_kernel_ms(part_kernel_ms), input(count * part_words, pinned, 0),
          output(count * part_words, pinned, 0), device(count * part_words), errors(1),
          streams(count)
    {
    }

    const Word *host_input(int part) const
    {
        return input.data + part * part_words;
    }
    Word *host_output(int part) const
    {
        return output.data + part * part_words;
    }
    Word *on_device(int part) const
    {
        return device.data + part * part_words;
    }
    Job job(int part) const
    {
        return {on_device(part), on_device(part), part_words,    part * part_words, 0,
                round,           errors.data,     part_kernel_ms};
    }

    const int count;
    const size_t part_words, part_bytes;
    const double part_kernel_ms;
    HostBuffer input, output;
    DeviceBuffer device, errors;
    std::vector<Stream> streams;
    Word round = 0; // the seed of the output, new each time
};

struct Way {
    const char *name;
    void (*issue)(const Parts &);
};

inline double median_round_ms(Parts &parts, const Way &way, int repeats)
{
    std::vector<double> times_ms;

    for (int i = 0; i < repeats; i++) {
        Phase phase(way.name);

        parts.round++;
        way.issue(parts);
        CHECK(cudaDeviceSynchronize());
        times_ms.push_back(phase.elapsed_ms());
    }
    expect_no_errors(count_wrong(parts.output.data, parts.count * parts.part_words, parts.round),
                     way.name);
    return median(times_ms);
}

// Runs the way called `wanted`, or each one for "all", and returns the exit status.
inline int compare_ways(Parts &parts, std::vector<Way> ways, const std::string &wanted, int repeats)
{
    auto unwanted = [&](const Way &way) { return wanted != "all" && wanted != way.name; };
    double timed_ms;

    ways.erase(std::remove_if(ways.begin(), ways.end(), unwanted), ways.end());
    median_round_ms(parts, {"warm-up", ways.back().issue}, 2);
    {
        Phase phase("timed");

        for (const Way &way : ways)
            printf("%s: %.4f ms\n", way.name, median_round_ms(parts, way, repeats));
        timed_ms = phase.elapsed_ms();
    }
    expect_no_errors(parts.errors.first_word(), "the uploads");
    return finish(timed_ms);
}
