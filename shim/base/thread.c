#include "shim/base/thread.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/host/cores.h"
#include "shim/base/clock.h"

#define SPIN_NS (20 * MICROSECOND_NS)
#define LONG_SPIN_NS MILLISECOND_NS
#define YIELD_NS (2 * MILLISECOND_NS)
#define SLEEP_NS (50 * MICROSECOND_NS)
#define MAX_TIMED_THREADS 2048

_Thread_local bool inside_hook;

static struct {
    _Atomic clockid_t clock; /* 0 until it is set */
    atomic_ulong used_ns;    /* as last read; it stands once the thread has ended */
} timed[MAX_TIMED_THREADS];
static atomic_uint timed_count;

static void time_thread(pthread_t thread)
{
    unsigned index = timed_count++;
    clockid_t clock;

    if (index < MAX_TIMED_THREADS && pthread_getcpuclockid(thread, &clock) == 0)
        timed[index].clock = clock;
}

uint64_t thread_cpu_total_ns(void)
{
    uint64_t total_ns = 0;
    struct timespec used;

    for (unsigned i = 0; i < timed_count && i < MAX_TIMED_THREADS; i++) {
        if (timed[i].clock && clock_gettime(timed[i].clock, &used) == 0)
            timed[i].used_ns = (uint64_t)used.tv_sec * SECOND_NS + (uint64_t)used.tv_nsec;
        total_ns += timed[i].used_ns;
    }
    return total_ns;
}

/* A real-time thread that polls would keep the program's own threads from its core. */
static void leave_real_time(pthread_t thread)
{
    struct sched_param priority;
    int policy;

    if (pthread_getschedparam(thread, &policy, &priority) == 0 && priority.sched_priority > 0)
        pthread_setschedparam(thread, SCHED_OTHER, &(struct sched_param){0});
}

bool thread_start(const char *name, void *(*run)(void *), void *argument, pthread_t *started)
{
    /* A fault in the program's memory must reach the program's handler, as it would have. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
    sigset_t blocked;
    sigset_t before;
    cpu_set_t cores;
    pthread_t thread;

    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int error = pthread_create(&thread, NULL, run, argument);

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        return false;
    pthread_setname_np(thread, name);
    if (cores_read_affinity(&cores))
        pthread_setaffinity_np(thread, sizeof cores, &cores);
    leave_real_time(thread);
    if (started)
        *started = thread;
    time_thread(thread);
    pthread_detach(thread);
    return true;
}

struct start {
    void *(*run)(void *);
    void *argument;
    atomic_bool has_begun;
};

static void *begin(void *argument)
{
    struct start *start = argument;
    void *(*run)(void *) = start->run;
    void *run_argument = start->argument;

    start->has_begun = true;
    return run(run_argument);
}

bool thread_start_and_wait(const char *name, void *(*run)(void *), void *argument)
{
    struct start start = {.run = run, .argument = argument};
    bool started = thread_start(name, begin, &start, NULL);

    for (struct backoff backoff = {0}; started && !start.has_begun;)
        backoff_pause(&backoff);
    return started;
}

struct thread_name thread_rename(const char *name)
{
    struct thread_name before = {""};

    if (prctl(PR_GET_NAME, before.text) == 0)
        prctl(PR_SET_NAME, name);
    return before;
}

void thread_restore_name(struct thread_name name)
{
    if (name.text[0])
        prctl(PR_SET_NAME, name.text);
}

void thread_sleep(uint64_t ns)
{
    atomic_uint never = 0;

    futex_wait(&never, 0, ns);
}

int thread_id(void)
{
    static _Thread_local int id;

    if (!id)
        id = gettid();
    return id;
}

void futex_wait(atomic_uint *word, unsigned value, uint64_t timeout_ns)
{
    struct timespec timeout = clock_timespec(timeout_ns);

    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value,
            timeout_ns == WAIT_FOREVER ? NULL : &timeout);
}

void futex_wake(atomic_uint *word, int threads)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, threads);
}

bool cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, uint64_t deadline_ns)
{
    struct timespec deadline = clock_timespec(deadline_ns);
    int cancel_state;

    /* A thread cancelled here would end holding our mutex. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    int error = pthread_cond_clockwait(cond, mutex, CLOCK_MONOTONIC, &deadline);

    pthread_setcancelstate(cancel_state, NULL);
    return error != ETIMEDOUT;
}

static void relax_core(void)
{
    for (int i = 0; i < 4; i++) {
#if defined(__x86_64__)
        __builtin_ia32_pause();
#elif defined(__aarch64__)
        __asm__ volatile("yield");
#endif
    }
}

void backoff_pause(struct backoff *backoff)
{
    uint64_t now_ns = clock_now_ns();

    if (!backoff->since_ns)
        backoff->since_ns = now_ns;
    if (now_ns - backoff->since_ns < (backoff->keeps_core ? LONG_SPIN_NS : SPIN_NS)) {
        relax_core();
    } else if (now_ns - backoff->since_ns < YIELD_NS && !backoff->keeps_core) {
        sched_yield();
    } else {
        thread_sleep(SLEEP_NS);
    }
}
