/*
 * The scheduler. All pending work is in one list, in the order of submission, and only CUDA's
 * ordering rules tie it. Each op lets a seeded number of chances pass before it runs. Chances come
 * from the threads that call, query or wait; a thread of our own steps in when they stop coming.
 */
#include "tests/sim/sim.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#include <utlist.h>

enum {
    MAX_PENDING = 1024, /* beyond this, submitting runs work, as a full hardware queue would */
    TICK_NS = 1000000,
    IDLE_TICKS = 100,
    NAP_NS = 200000,
    DEADLOCK_STATUS = 97,
};

static struct op *pending;
static size_t pending_count;
static uint64_t last_id, steps, finished, random_state;
static bool device_asleep;
static struct op *host_op;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static pthread_cond_t device_wake = PTHREAD_COND_INITIALIZER;
static pthread_cond_t host_wake = PTHREAD_COND_INITIALIZER;

static unsigned random_below(unsigned limit)
{
    return (unsigned)(pattern_word(settings.seed, random_state++) >> 32) % limit;
}

static unsigned random_patience(void)
{
    unsigned draw = random_below(10);
    return draw < 4 ? 0 : random_below(draw < 8 ? 5 : 40);
}

static bool streams_are_ordered(const struct CUstream_st *a, const struct CUstream_st *b)
{
    if (a->id == b->id)
        return true;
    return a->context == b->context && (a->kind == STREAM_LEGACY || b->kind == STREAM_LEGACY) &&
           a->kind != STREAM_NON_BLOCKING && b->kind != STREAM_NON_BLOCKING;
}

static bool sms_are_held(CUdevice device)
{
    const struct op *op;
    DL_FOREACH (pending, op)
        if (op->running && op->fills_gpu && op->stream.context->device == device)
            return true;
    return false;
}

static bool is_ready(const struct op *op)
{
    for (const struct op *earlier = op; earlier != pending;) {
        earlier = earlier->prev;
        if (earlier->id == op->after_id || streams_are_ordered(&earlier->stream, &op->stream))
            return false;
    }
    return !op->needs_sms || !sms_are_held(op->stream.context->device);
}

static void begin(struct op *op)
{
    op->running = true;
    op->activity.start_ns = now_ns();
}

void queue_finish(struct op *op)
{
    const struct sim_profiler *attached = profiler;
    if (attached && op->activity.kind && !op->stream.context->error) {
        uint64_t end_ns = now_ns();
        op->activity.end_ns = end_ns > op->activity.start_ns ? end_ns : op->activity.start_ns + 1;
        attached->activity(&op->activity);
    }
    DL_DELETE(pending, op);
    deallocate(op->owned);
    deallocate(op);
    pending_count--;
    finished++;
    pthread_cond_broadcast(&progress);
}

void op_fault(struct op *op)
{
    fprintf(stderr, "sim: %s in stream %u met an illegal address\n", op->name, op->stream.id);
    op->stream.context->error = CUDA_ERROR_ILLEGAL_ADDRESS;
}

/* Returns whether another chance could get further with no help from the host or the clock. */
static bool give_chance(struct op *op)
{
    if (op->runner == BY_CALLER || (op->runner == BY_HOST_THREAD && host_op))
        return false;
    if (!op->running && !is_ready(op))
        return false;
    if (op->patience) {
        op->patience--;
        return true;
    }
    if (!op->running)
        begin(op);
    if (op->runner == BY_HOST_THREAD) {
        host_op = op;
        pthread_cond_signal(&host_wake);
        return false;
    }
    if (op->run && !op->stream.context->error && !op->run(op))
        return false;
    queue_finish(op);
    return true;
}

/* Going from the newest op to the oldest, no stream advances by more than one op. */
static bool step(void)
{
    bool moving = false;
    steps++;
    for (struct op *op = pending ? pending->prev : NULL, *earlier; op; op = earlier) {
        earlier = op == pending ? NULL : op->prev;
        moving |= give_chance(op);
    }
    return moving;
}

/* A poller that lost its core for a while must not need as many polls as one that kept it. */
void queue_step(void)
{
    static uint64_t last_ns;
    uint64_t start_ns = now_ns();
    for (uint64_t extra = (start_ns - last_ns) / NAP_NS; step() && extra; extra--) {
    }
    last_ns = now_ns();
}

void queue_step_sometimes(void)
{
    if (pending && random_below(8) == 0)
        step();
}

static void sleep_on(pthread_cond_t *condition, uint64_t duration_ns)
{
    uint64_t until_ns = now_ns() + duration_ns;
    struct timespec until = {(time_t)(until_ns / 1000000000), (long)(until_ns % 1000000000)};
    pthread_cond_timedwait(condition, &sim_lock, &until);
}

static void step_or_nap(void)
{
    if (!step())
        sleep_on(&progress, NAP_NS);
}

struct op *queue_add(CUstream stream, const struct op *op)
{
    while (pending_count > MAX_PENDING && step()) {
    }
    struct op *added = allocate(sizeof *added);
    *added = *op;
    added->id = ++last_id;
    added->stream = *stream;
    added->patience = random_patience();
    added->activity.device = (uint32_t)stream->context->device;
    added->activity.context = stream->context->id;
    added->activity.stream = stream->id;
    added->activity.correlation = call.correlation;
    DL_APPEND(pending, added);
    pending_count++;
    if (device_asleep)
        pthread_cond_signal(&device_wake);
    return added;
}

CUresult queue_submit(CUstream handle, const struct op *op)
{
    CUstream stream;
    CUresult result = stream_use(handle, &stream);
    if (result)
        return result;
    if (stream->capture)
        return capture_add(stream->capture, op);
    queue_add(stream, op);
    return CUDA_SUCCESS;
}

bool queue_is_pending(uint64_t id)
{
    for (const struct op *op = pending; op && op->id <= id; op = op->next)
        if (op->id == id)
            return true;
    return false;
}

/* The legacy stream answers for the blocking streams too, but not the other way round. */
static bool stream_has_work(const struct CUstream_st *stream, uint64_t up_to_id)
{
    for (const struct op *op = pending; op && op->id <= up_to_id; op = op->next)
        if (stream->kind == STREAM_LEGACY ? streams_are_ordered(&op->stream, stream)
                                          : op->stream.id == stream->id)
            return true;
    return false;
}

static bool context_has_work(CUcontext context, uint64_t up_to_id)
{
    for (const struct op *op = pending; op && op->id <= up_to_id; op = op->next)
        if (op->stream.context == context || op->stream.context->primary == context)
            return true;
    return false;
}

bool queue_context_is_busy(CUcontext context)
{
    return context_has_work(context, last_id);
}

bool queue_stream_is_busy(CUstream stream)
{
    return stream_has_work(stream, last_id);
}

void queue_wait_op(uint64_t id)
{
    while (queue_is_pending(id))
        step_or_nap();
}

void queue_wait_turn(struct op *op)
{
    while (!is_ready(op))
        step_or_nap();
    begin(op);
}

void queue_wait_stream(CUstream stream)
{
    struct CUstream_st waited = *stream;
    for (uint64_t id = last_id; stream_has_work(&waited, id);)
        step_or_nap();
}

void queue_wait_context(CUcontext context)
{
    for (uint64_t id = last_id; context_has_work(context, id);)
        step_or_nap();
}

static void report_deadlock(void)
{
    const struct op *op;
    fprintf(stderr, "sim: deadlock: the host waits, and none of this can end:\n");
    DL_FOREACH (pending, op)
        fprintf(stderr, "sim:   %s in stream %u%s\n", op->name, op->stream.id,
                op->running ? " (running)" : "");
    _exit(DEADLOCK_STATUS);
}

static void *run_device(void *unused)
{
    uint64_t idle_ticks = 0, stuck_ticks = 0;
    pthread_mutex_lock(&sim_lock);
    for (;;) {
        uint64_t steps_before = steps, finished_before = finished;
        idle_ticks = pending ? 0 : idle_ticks + 1;
        device_asleep = idle_ticks > IDLE_TICKS;
        if (device_asleep)
            pthread_cond_wait(&device_wake, &sim_lock);
        device_asleep = false;
        sleep_on(&device_wake, TICK_NS);

        bool host_waits = steps != steps_before;
        while (finished == finished_before && step()) {
        }
        bool stuck = pending && finished == finished_before;
        stuck_ticks = stuck ? stuck_ticks + host_waits : 0;
        if (stuck_ticks * TICK_NS > settings.deadlock_ns)
            report_deadlock();
    }
    return unused;
}

static void *run_host_functions(void *unused)
{
    call.in_host_function = true;
    pthread_mutex_lock(&sim_lock);
    for (;;) {
        while (!host_op)
            pthread_cond_wait(&host_wake, &sim_lock);
        struct op *op = host_op;
        CUresult status = op->stream.context->error;
        pthread_mutex_unlock(&sim_lock);
        if (op->host.callback)
            op->host.callback(op->host.handle, status, op->host.data);
        else if (!status)
            op->host.function(op->host.data);
        pthread_mutex_lock(&sim_lock);
        host_op = NULL;
        queue_finish(op);
    }
    return unused;
}

void start_thread(void *(*body)(void *), const char *name)
{
    pthread_t thread;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, body, NULL) != 0)
        abort();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_setname_np(thread, name);
    pthread_detach(thread);
}

void queue_start(void)
{
    start_thread(run_device, "cuda-sim-device");
    start_thread(run_host_functions, "cuda-sim-host");
}
