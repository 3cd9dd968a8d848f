/* Loops in which pinning in place pays, or does not. tests/e2e/test_in_place.py runs them with the
 * default settings too, and counts the pins. */
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/exact/scenarios/reused.h"

static void upload_often(const struct reused *reused, int count)
{
    for (int i = 0; i < count; i++)
        OK(cu.MemcpyHtoD(reused->device, reused->host, reused->bytes));
}

SCENARIO(reused_loop_copies_one_small_buffer)
{
    struct reused reused = {host_buffer(256 * KIB), 256 * KIB, device_buffer(256 * KIB), 0};
    upload_often(&reused, 400);
    reused_exercise(&reused, true);
    expect("d2h", reused.host, reused.bytes, "in_place");
}

SCENARIO(reused_loop_gets_new_pages_every_time)
{
    struct reused reused = {map_alone(2 * MIB), 2 * MIB, device_buffer(2 * MIB), 0};
    for (int i = 0; i < 100; i++) {
        CHECK(mmap(reused.host, reused.bytes, READ_WRITE, PRIVATE_MEMORY | MAP_FIXED, -1, 0) ==
              reused.host);
        upload_often(&reused, 1);
    }
    reused_upload(&reused);
}

/* As an allocator may, in the mapping that holds the buffer. */
SCENARIO(reused_loop_keeps_discarding_a_neighbour)
{
    struct reused reused = {map_alone(2 * MIB), MIB, device_buffer(MIB), 0};
    upload_often(&reused, 30);
    for (int i = 0; i < 20000; i++)
        CHECK(madvise(reused.host + MIB, PAGE, MADV_DONTNEED) == 0);
    reused_download(&reused);
}

/* Each epoch is just long enough for a pin, and too short to earn it back. */
SCENARIO(reused_loop_forks_every_few_copies)
{
    struct reused reused = {host_buffer(2 * MIB), 2 * MIB, device_buffer(2 * MIB), 0};
    for (int epoch = 0; epoch < 16; epoch++) {
        upload_often(&reused, 18);
        pid_t child = fork();
        if (child == 0)
            _exit(0);
        CHECK(waitpid(child, NULL, 0) == child);
    }
    reused_exercise(&reused, true);
}

/* Short, because tests/e2e/test_faults.py fails each of its calls in turn. */
SCENARIO(reused_loop_pins_lands_and_releases_once)
{
    struct reused reused = {host_buffer(3 * MIB), 3 * MIB, device_buffer(3 * MIB), 0};
    for (uint64_t salt = 1; salt <= 3; salt++) {
        pattern_fill(reused.host, reused.bytes, salt);
        slow_idle(NULL);
        OK(cu.MemcpyHtoD(reused.device, reused.host, reused.bytes));
        reused.host[reused.bytes / 2]++;
        OK(cu.MemcpyDtoH(reused.host, reused.device, reused.bytes));
        CHECK_HOST(reused.host, reused.bytes, salt);
    }
    CHECK(madvise(reused.host - (uintptr_t)reused.host % PAGE, MIB, MADV_DONTNEED) == 0);
    sleep_ns(slow_ns);
    OK(cu.MemcpyDtoH(reused.host, reused.device, reused.bytes));
    CHECK_HOST(reused.host, reused.bytes, 3);
}
