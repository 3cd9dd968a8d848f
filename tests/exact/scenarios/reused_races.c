/* Another thread is at work on a buffer, or beside it, during the moment in which it is pinned. */
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/exact/scenarios/reused.h"

#define BYTES MIB
#define OFFSET 100
#define BUFFERS 12
#define DEADLOCK_S 25

struct race {
    void (*act)(uint8_t *source);
    uint8_t *_Atomic source;
    atomic_bool is_over;
};

static void act_until_over(void *data)
{
    struct race *race = data;
    while (!race->is_over)
        race->act(race->source);
}

static uint8_t *new_source(void)
{
    uint8_t *source = map_alone(BYTES + PAGE) + OFFSET;
    pattern_fill(source, BYTES, 1);
    return source;
}

/* A pin may fail for the other thread's sake, so only one of them has to succeed, if any. */
static void pin_beside(void (*act)(uint8_t *source), bool must_succeed)
{
    struct race race = {.act = act, .source = new_source()};
    CUdeviceptr device = device_buffer(BYTES);
    alarm(DEADLOCK_S);
    pthread_t other = start_thread(act_until_over, &race);
    for (int i = 0; i < BUFFERS; i++) {
        race.source = new_source();
        sleep_ns(MILLISECOND_NS);
        OK(cu.MemsetD8Async(device, 0, BYTES, NULL));
        for (int copy = 0; copy < 3; copy++)
            OK(cu.MemcpyHtoD(device, race.source, BYTES - 1));
        CHECK_DEVICE(device, BYTES - 1, 1);
    }
    race.is_over = true;
    join_thread(other);
    if (must_succeed)
        expect("h2d", NULL, BYTES - 1, "in_place");
}

static void read_source(uint8_t *source)
{
    CHECK_HOST(source, BYTES, 1);
}

SCENARIO(reused_source_is_read_while_it_is_pinned)
{
    pin_beside(read_source, true);
}

/* The driver copies between two host buffers with its lock held. */
static void read_in_the_driver(uint8_t *source)
{
    static uint8_t copy[64 * KIB];
    OK(cu.Memcpy((uintptr_t)copy, (uintptr_t)source, sizeof copy));
    OK(cu.StreamSynchronize(NULL));
    CHECK_HOST(copy, sizeof copy, 1);
}

SCENARIO(reused_source_is_read_by_the_driver_while_it_is_pinned)
{
    pin_beside(read_in_the_driver, false);
}

static void read_in_a_system_call(uint8_t *source)
{
    int ends[2];
    CHECK(pipe(ends) == 0 && write(ends[1], source + BYTES / 2, PAGE) == (ssize_t)PAGE);
    close(ends[0]);
    close(ends[1]);
}

SCENARIO(reused_source_is_read_by_a_system_call_while_it_is_pinned)
{
    pin_beside(read_in_a_system_call, false);
}

static void count_in_neighbours(uint8_t *source)
{
    volatile uint8_t *neighbours[] = {source - 1, source + BYTES};
    for (size_t i = 0; i < 2; i++) {
        uint8_t next = (uint8_t)(*neighbours[i] + 1);
        *neighbours[i] = next;
        sleep_ns(20000);
        CHECK(*neighbours[i] == next);
    }
}

SCENARIO(reused_source_s_neighbours_are_written_while_it_is_pinned)
{
    pin_beside(count_in_neighbours, true);
}

static void fork_and_read(uint8_t *source)
{
    int status;
    pid_t child = fork();
    if (child == 0)
        _exit(pattern_mismatch(source, BYTES, 1) != BYTES);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    sleep_ns(MILLISECOND_NS);
}

SCENARIO(reused_source_is_forked_while_it_is_pinned)
{
    pin_beside(fork_and_read, false);
}

static bool is_writable(uint8_t *page)
{
    const int populate_write = 23;
    return madvise(page, PAGE, populate_write) == 0;
}

static void protect_for_a_while(uint8_t *source)
{
    uint8_t *page = source - OFFSET + BYTES / 2;
    sleep_ns(3 * MILLISECOND_NS);
    CHECK(mprotect(page, PAGE, PROT_READ) == 0);
    sleep_ns(3 * MILLISECOND_NS);
    CHECK(!is_writable(page) && mprotect(page, PAGE, READ_WRITE) == 0);
}

SCENARIO(reused_source_is_protected_while_it_is_pinned)
{
    pin_beside(protect_for_a_while, false);
}

static pthread_t copier;
static uint8_t *_Atomic signalled_source;

static void read_in_a_handler(int number)
{
    (void)number;
    if (signalled_source[BYTES / 2] != pattern_byte(1, BYTES / 2))
        _exit(1);
}

static void signal_the_copier(uint8_t *source)
{
    signalled_source = source;
    CHECK(pthread_kill(copier, SIGUSR1) == 0);
    sleep_ns(100000);
}

SCENARIO(reused_source_is_read_by_a_signal_handler_while_it_is_pinned)
{
    struct sigaction handler = {.sa_handler = read_in_a_handler, .sa_flags = SA_RESTART};
    CHECK(sigaction(SIGUSR1, &handler, NULL) == 0);
    copier = pthread_self();
    pin_beside(signal_the_copier, true);
}
