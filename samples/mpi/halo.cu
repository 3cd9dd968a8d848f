// A stencil on a grid that is cut into slabs, one for each rank, in a ring. At every step a rank
// downloads its two boundary planes, exchanges them by MPI and uploads its neighbours', as codes do
// whose MPI knows nothing of the GPU.
#include <mpi.h>

#include "../common/buffers.cuh"
#include "../common/options.cuh"

// A cell stays its column's pattern times a factor for its plane, so every cell can be checked.
__host__ __device__ static Word stencil(Word below, Word centre, Word above)
{
    return 3 * below + 7 * centre + 5 * above;
}

static Word first_factor(int plane)
{
    return pattern(plane, 1) | 1;
}

__global__ static void start_plane(Word *plane, size_t words, Word factor)
{
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < words; i += gridDim.x * blockDim.x)
        plane[i] = pattern(i, 0) * factor;
}

// Planes 0 and `planes` + 1 are the halos.
__global__ static void relax(Word *to, const Word *from, size_t words, int planes)
{
    for (size_t i = words + blockIdx.x * blockDim.x + threadIdx.x; i < words * (planes + 1);
         i += gridDim.x * blockDim.x)
        to[i] = stencil(from[i - words], from[i], from[i + words]);
}

class Slab
{
  public:
    Slab(size_t words, int planes, bool pinned, int rank, int ranks)
        : words(words), planes(planes), rank(rank), ranks(ranks), first(words * (planes + 2)),
          second(words * (planes + 2)), now(first.data), next(second.data),
          // Four words past a page boundary, where malloc puts a large array.
          sent{{words, pinned, 0, 4}, {words, pinned, 0, 4}}, received{{words, pinned, 0, 4},
                                                                       {words, pinned, 0, 4}}
    {
        for (int i = 0; i < planes; i++)
            start_plane<<<256, 256>>>(plane(i + 1), words, first_factor(rank * planes + i));
    }

    void step()
    {
        size_t bytes = words * sizeof(Word);
        int neighbours[] = {(rank + ranks - 1) % ranks, (rank + 1) % ranks};

        CHECK(cudaMemcpy(sent[0].data, plane(1), bytes, cudaMemcpyDeviceToHost));
        CHECK(cudaMemcpy(sent[1].data, plane(planes), bytes, cudaMemcpyDeviceToHost));
        for (int side = 0; side < 2; side++)
            MPI_Sendrecv(sent[side].data, (int)words, MPI_UINT32_T, neighbours[side], side,
                         received[!side].data, (int)words, MPI_UINT32_T, neighbours[!side], side,
                         MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(cudaMemcpy(plane(0), received[0].data, bytes, cudaMemcpyHostToDevice));
        CHECK(cudaMemcpy(plane(planes + 1), received[1].data, bytes, cudaMemcpyHostToDevice));
        relax<<<1024, 256>>>(next, now, words, planes);
        std::swap(now, next);
    }

    size_t count_wrong_after(int steps)
    {
        int all = planes * ranks;
        std::vector<Word> factors(all), before(all), cells(words * planes);
        size_t wrong = 0;

        for (int i = 0; i < all; i++)
            factors[i] = first_factor(i);
        for (int step = 0; step < steps; step++) {
            factors.swap(before);
            for (int i = 0; i < all; i++)
                factors[i] = stencil(before[(i + all - 1) % all], before[i], before[(i + 1) % all]);
        }
        CHECK(cudaMemcpy(cells.data(), plane(1), cells.size() * sizeof(Word),
                         cudaMemcpyDeviceToHost));
        for (size_t i = 0; i < cells.size(); i++)
            wrong += cells[i] != pattern(i % words, 0) * factors[rank * planes + i / words];
        return wrong;
    }

  private:
    Word *plane(int index) const
    {
        return now + index * words;
    }

    size_t words;
    int planes, rank, ranks;
    DeviceBuffer first, second;
    Word *now, *next;
    HostBuffer sent[2], received[2];
};

static double run_steps(Slab &slab, int steps, const char *name)
{
    MPI_Barrier(MPI_COMM_WORLD);
    Phase phase(name);

    for (int i = 0; i < steps; i++)
        slab.step();
    CHECK(cudaDeviceSynchronize());
    MPI_Barrier(MPI_COMM_WORLD);
    return phase.elapsed_ms();
}

int main(int argc, char **argv)
{
    Options options(argc, argv,
                    "An MPI halo exchange that stages its boundaries through the host.");
    size_t words = options.size_in_words("--size", "2M", "bytes in a plane");
    int planes = options.count("--planes", "16", "planes for each rank");
    int warm_up_steps = options.count("--warm-up", "50", "steps that are not timed", 0);
    int steps = options.count("--steps", "300", "steps that are timed");
    bool pinned = options.flag("--pinned", "pin the boundaries by hand");
    int rank, ranks, devices;

    options.done();
    if (words > 1 << 28)
        options.refuse("--size takes at most 1G");
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    CHECK(cudaGetDeviceCount(&devices));
    CHECK(cudaSetDevice(rank % devices));

    Slab slab(words, planes, pinned, rank, ranks);

    run_steps(slab, warm_up_steps, "warm-up");
    double timed_ms = run_steps(slab, steps, "timed");

    expect_no_errors(slab.count_wrong_after(warm_up_steps + steps), "the slab");
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return rank == 0 ? finish(timed_ms) : 0;
}
