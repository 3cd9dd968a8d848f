/* What a program's other threads and streams do while one runs ahead. These hold in every mode. */
#include "tests/exact/scenarios/scenario.h"

#include <semaphore.h>

/* A thread that stays alive, and does what it is told. */
struct helper {
    pthread_t thread;
    sem_t told, done;
    void (*task)(void *);
    void *data;
};

static void serve(void *argument)
{
    struct helper *helper = argument;
    while (sem_wait(&helper->told) == 0 && helper->task) {
        helper->task(helper->data);
        sem_post(&helper->done);
    }
}

/* While there are other threads, a kernel's first launch keeps the wait. */
static void start_helper(struct helper *helper)
{
    device_pattern(8, 0);
    sem_init(&helper->told, 0, 0);
    sem_init(&helper->done, 0, 0);
    helper->thread = start_thread(serve, helper);
}

static void have_it_do(struct helper *helper, void (*task)(void *), void *data)
{
    helper->task = task;
    helper->data = data;
    sem_post(&helper->told);
    if (task)
        sem_wait(&helper->done);
    else
        join_thread(helper->thread);
}

struct reading {
    CUstream stream;
    CUdeviceptr uploaded;
    uint64_t salt;
};

static void read_back(void *argument)
{
    const struct reading *reading = argument;
    uint8_t result[999];
    OK(cu.MemcpyDtoHAsync(result, reading->uploaded, sizeof result, reading->stream));
    CHECK_HOST(result, sizeof result, reading->salt);
}

/* From the third delay on, the waits are kept for a while. Copies in between that keep their waits
 * do not make the shim forget a delay. */
COLD_SCENARIO(ahead_another_thread_reads_what_was_uploaded)
{
    struct helper helper;
    gpu_open(&gpu, 0);
    struct reading reading = {new_stream(CU_STREAM_NON_BLOCKING), 0, 0};
    start_helper(&helper);
    for (reading.salt = 1; reading.salt <= 4; reading.salt++) {
        reading.uploaded =
            upload_behind_a_kernel(reading.salt, reading.salt <= 3 ? "deferred" : "landed/threads");
        have_it_do(&helper, read_back, &reading);
        for (int i = 0; i < 100 && reading.salt < 3; i++)
            read_back(&reading);
    }
    have_it_do(&helper, NULL, NULL);
    sleep_ns(slow_ns);
    CHECK_DEVICE(upload_behind_a_kernel(5, "deferred"), BIG, 5);
}

struct step {
    CUstream side;
    CUevent old, ready, reduced;
    CUdeviceptr input, gradients;
};

/* As a backward pass with its all-reduce, and the watchdog of that. */
static void go_backward(void *argument)
{
    const struct step *step = argument;
    struct kernel_args args = {.dst = step->gradients, .src = step->input, .bytes = BIG};
    OK(cu.EventQuery(step->old));
    OK(cu.EventRecord(step->ready, NULL));
    OK(cu.StreamWaitEvent(step->side, step->ready, 0));
    OK(gpu_launch(&gpu, KERNEL_COPY, step->side, args));
    OK(cu.EventRecord(step->reduced, step->side));
    OK(cu.StreamWaitEvent(NULL, step->reduced, 0));
}

SCENARIO(ahead_backward_pass_runs_on_another_thread)
{
    enum {
        STEPS = 6
    };
    struct helper helper;
    struct step step = {new_stream(CU_STREAM_NON_BLOCKING), .input = device_buffer(BIG)};
    CUdeviceptr gradients = device_buffer(STEPS * BIG);
    uint8_t *sources[STEPS];
    for (size_t i = 0; i < STEPS; i++)
        sources[i] = host_pattern(BIG, i);
    OK(cu.EventCreate(&step.old, 0));
    OK(cu.EventCreate(&step.ready, 0));
    OK(cu.EventCreate(&step.reduced, 0));
    OK(cu.EventRecord(step.old, NULL));
    slow_copy(NULL, gradients, step.input, 8);
    start_helper(&helper);
    for (size_t i = 0; i < STEPS; i++) {
        step.gradients = gradients + i * BIG;
        if (i < 3)
            slow_fill(NULL, step.input, BIG, 99);
        OK(cu.MemcpyHtoD(step.input, sources[i], BIG));
        have_it_do(&helper, go_backward, &step);
    }
    have_it_do(&helper, NULL, NULL);
    for (size_t i = 0; i < STEPS; i++) {
        CHECK_DEVICE(gradients + i * BIG, BIG, i);
        expect_ahead("h2d", sources[i], BIG, "deferred");
    }
}

static void find_finished(void *event)
{
    OK(cu.EventQuery(event));
}

SCENARIO(ahead_another_thread_finds_the_earlier_work_finished)
{
    struct helper helper;
    CUdeviceptr buffer = device_buffer(BIG);
    uint8_t *source = host_pattern(BIG, 1);
    CUevent event;
    OK(cu.EventCreate(&event, 0));
    start_helper(&helper);
    slow_fill(NULL, buffer, BIG, 0);
    OK(cu.EventRecord(event, NULL));
    OK(cu.MemcpyHtoD(buffer, source, BIG));
    have_it_do(&helper, find_finished, event);
    have_it_do(&helper, NULL, NULL);
    expect_ahead("h2d", source, BIG, "deferred");
}

/* The words through which a thread releases a kernel, in the device's memory. */
struct release {
    CUcontext context;
    CUstream stream;
    CUdeviceptr words; /* a struct gate */
};

static struct release new_release(void)
{
    struct release release = {gpu.context, new_stream(CU_STREAM_NON_BLOCKING),
                              device_buffer(sizeof(struct gate))};
    OK(cu.MemsetD8Async(release.words, 0, sizeof(struct gate), NULL));
    OK(cu.CtxSynchronize());
    return release;
}

static struct kernel_args release_args(const struct release *release)
{
    return gate_args((struct gate *)release->words);
}

static void open_gate(const struct release *release)
{
    OK(cu.MemcpyHtoDAsync(release_args(release).gate, &(uint32_t){1}, 4, release->stream));
}

static void check_released(const struct release *release)
{
    struct gate gate;
    OK(cu.CtxSynchronize());
    OK(cu.MemcpyDtoH(&gate, release->words, sizeof gate));
    CHECK(!gate.timed_out);
}

static void *release_later(void *argument)
{
    const struct release *release = argument;
    sleep_ns(3 * slow_ns);
    OK(cu.CtxSetCurrent(release->context));
    open_gate(release);
    return NULL;
}

/* The second time the kernel is not new, but the threads have been seen to work side by side. */
COLD_SCENARIO(ahead_kernel_waits_for_a_new_thread_s_first_call)
{
    gpu_open(&gpu, 0);
    CHECK_DEVICE(upload_behind_a_kernel(1, "deferred"), BIG, 1);
    for (uint64_t round = 0; round < 2; round++) {
        struct release release = new_release();
        struct kernel_args args = release_args(&release);
        uint8_t *result = host_buffer(BIG);
        pthread_t thread;
        args.src = device_pattern(BIG, round);
        args.dst = device_buffer(BIG);
        args.bytes = BIG;
        CHECK(pthread_create(&thread, NULL, release_later, &release) == 0);
        OK(gpu_launch(&gpu, KERNEL_COPY, NULL, args));
        /* While the real driver waits inside a pageable copy, it lets no other one begin. */
        if (!is_simulated() || round == 1) {
            OK(cu.MemcpyHtoDAsync(args.src, &(uint8_t){0}, 1, NULL));
            OK(cu.StreamSynchronize(NULL));
        }
        OK(cu.MemcpyDtoH(result, args.dst, BIG));
        CHECK_HOST(result, BIG, round);
        join_thread(thread);
        check_released(&release);
    }
}

static void fill_the_gpu(const struct release *release, CUstream stream)
{
    int sms, sm_threads;
    OK(cu.DeviceGetAttribute(&sms, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
    OK(cu.DeviceGetAttribute(&sm_threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 0));
    struct kernel_args args = release_args(release);
    OK(cu.LaunchKernel(gpu.kernels[KERNEL_IDLE], (unsigned)(sms * sm_threads) / 512, 1, 1, 512, 1,
                       1, 0, stream, (void *[]){&args}, NULL));
}

static void fill_the_gpu_soon(void *release)
{
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    sleep_ns(2 * slow_ns);
    fill_the_gpu(release, stream);
}

/* A commit that was queued now would wait for that kernel, and the kernel for the commit. */
COLD_SCENARIO(ahead_kernel_fills_the_gpu_while_an_upload_lands)
{
    gpu_open(&gpu, 0);
    slow_idle(NULL);
    round_trip(&gpu, MIB, 0, NULL);
    struct release release = new_release();
    CUdeviceptr buffer = device_buffer(BIG);
    uint8_t *source = host_pattern(BIG, 1);
    pthread_t thread = start_thread(fill_the_gpu_soon, &release);
    slow_idle(NULL);
    OK(cu.MemcpyHtoD(buffer, source, BIG));
    join_thread(thread);
    open_gate(&release);
    check_released(&release);
    CHECK_DEVICE(buffer, BIG, 1);
}

/* The event lies before that kernel; or it lay behind it, and a new event has got its handle. */
COLD_SCENARIO(ahead_kernel_fills_the_gpu_behind_an_awaited_event)
{
    gpu_open(&gpu, 0);
    round_trip(&gpu, BIG, 0, NULL);
    CUstream other = new_stream(CU_STREAM_NON_BLOCKING);
    for (uint64_t is_replaced = 0; is_replaced <= 1; is_replaced++) {
        struct release release = new_release();
        CUdeviceptr buffer = device_pattern(BIG, is_replaced);
        uint8_t *result = host_buffer(BIG);
        CUevent event;
        OK(cu.EventCreate(&event, 0));
        slow_idle(other);
        OK(cu.EventRecord(event, other));
        fill_the_gpu(&release, other);
        if (is_replaced) {
            OK(cu.EventRecord(event, other));
            OK(cu.EventDestroy(event));
            OK(cu.EventCreate(&event, 0));
        }
        OK(cu.StreamWaitEvent(NULL, event, 0));
        sleep_ns(2 * slow_ns);
        OK(cu.MemcpyDtoH(result, buffer, BIG));
        open_gate(&release);
        check_released(&release);
        CHECK_HOST(result, BIG, is_replaced);
    }
}
