// One kernel fills the GPU and stays. The host feeds it tasks with cudaMemcpyAsync on another
// stream: the payload, then a doorbell. Any copy that needs a free SM would wait for ever, so both
// sides give up after a time limit.
#include <deque>

#include "common/kernels.cuh"
#include "common/options.cuh"

constexpr Word SLICES_PER_TASK = 512;
constexpr int HOST_BUFFERS = 4;

struct Mailbox {
    Word tasks_posted; // the doorbell
    Word next_ticket;
    Word slices_done;
};

__device__ static bool wait_for_task(Mailbox *mailbox, Word task, uint64_t deadline_ns)
{
    while (*(volatile Word *)&mailbox->tasks_posted <= task) {
        if (device_clock_ns() > deadline_ns)
            return false;
        __nanosleep(2000);
    }
    __threadfence();
    return true;
}

// Blocks draw tickets for slices, so the work ends even if some of them never become resident.
__global__ static void serve(Mailbox *mailbox, const volatile Word *input, Word *output,
                             size_t words, Word tasks, double limit_ms)
{
    __shared__ Word ticket;
    __shared__ bool has_work;
    uint64_t deadline_ns = device_clock_ns() + (uint64_t)(limit_ms * 1e6);

    for (;;) {
        if (threadIdx.x == 0) {
            ticket = atomicAdd(&mailbox->next_ticket, 1);
            has_work = ticket / SLICES_PER_TASK < tasks &&
                       wait_for_task(mailbox, ticket / SLICES_PER_TASK, deadline_ns);
        }
        __syncthreads();
        if (!has_work)
            return;

        Word task = ticket / SLICES_PER_TASK, slice = ticket % SLICES_PER_TASK;
        size_t last = words * (slice + 1) / SLICES_PER_TASK;

        for (size_t i = words * slice / SLICES_PER_TASK + threadIdx.x; i < last; i += blockDim.x)
            output[i] = input[i] - pattern(i, task % HOST_BUFFERS) + pattern(i, task + 1);
        __threadfence();
        __syncthreads();
        if (threadIdx.x == 0)
            atomicAdd(&mailbox->slices_done, 1);
    }
}

class Server
{
  public:
    Server(size_t words, int tasks, double limit_ms)
        : words(words), mailbox_memory(sizeof(Mailbox) / sizeof(Word)), input(words), output(words),
          result(words, false, 0), mailbox((Mailbox *)mailbox_memory.data)
    {
        for (int i = 0; i < HOST_BUFFERS; i++)
            payloads.emplace_back(words, false, i);
        serve<<<blocks_to_fill_gpu(serve), BLOCK_THREADS, 0, resident>>>(
            mailbox, input.data, output.data, words, tasks, limit_ms);
        CHECK(cudaGetLastError());
        deadline_ms = now_ms() + limit_ms;
    }

    double run(const char *name, Word first_task, Word last_task)
    {
        Phase phase(name);

        for (Word task = first_task; task < last_task; task++) {
            post(task);
            wait_for(task);
            collect(task);
        }
        return phase.elapsed_ms();
    }

  private:
    void post(Word task)
    {
        Word posted = task + 1;

        CHECK(cudaMemcpyAsync(input.data, payloads[task % HOST_BUFFERS].data, words * sizeof(Word),
                              cudaMemcpyHostToDevice, feed));
        CHECK(cudaMemcpyAsync(&mailbox->tasks_posted, &posted, sizeof posted,
                              cudaMemcpyHostToDevice, feed));
    }

    void wait_for(Word task)
    {
        for (Word done = 0; done < (task + 1) * SLICES_PER_TASK;) {
            if (now_ms() > deadline_ms) {
                fprintf(stderr, "result: STUCK at task %u, %u slices done\n", task, done);
                exit(1);
            }
            CHECK(cudaMemcpyAsync(&done, &mailbox->slices_done, sizeof done, cudaMemcpyDeviceToHost,
                                  feed));
            CHECK(cudaStreamSynchronize(feed));
        }
    }

    void collect(Word task)
    {
        CHECK(cudaMemcpyAsync(result.data, output.data, words * sizeof(Word),
                              cudaMemcpyDeviceToHost, feed));
        CHECK(cudaStreamSynchronize(feed));
        expect_no_errors(count_wrong(result.data, words, task + 1), "a task's result");
    }

    size_t words;
    DeviceBuffer mailbox_memory, input, output;
    std::deque<HostBuffer> payloads;
    HostBuffer result;
    Mailbox *mailbox;
    Stream resident, feed;
    double deadline_ms;
};

int main(int argc, char **argv)
{
    Options options(argc, argv, "Feed tasks to a kernel that holds the whole GPU.");
    size_t words = options.size_in_words("--size", "8M", "a task's payload, and its result");
    int tasks = options.count("--tasks", "32", "timed tasks");
    int warm_up = options.count("--warm-up", "16", "tasks before those", 0);
    double limit_ms = options.milliseconds("--limit-ms", "3000", "give up after this long");

    options.done();

    Server server(words, warm_up + tasks, limit_ms);

    server.run("warm-up", 0, warm_up);
    double timed_ms = server.run("timed", warm_up, warm_up + tasks);

    CHECK(cudaDeviceSynchronize());
    printf("per task: %.4f ms\n", timed_ms / tasks);
    return finish(timed_ms);
}
