/* Deferred downloads into a buffer that is pinned in place. The guard moves the pinned pages. */
#include <dirent.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/exact/scenarios/reused.h"

#define LEAD_BYTES 16

static void download_unread(struct reused *reused)
{
    slow_fill(NULL, reused->device, reused->bytes, ++reused->salt);
    OK(cu.MemcpyDtoH(reused->host, reused->device, reused->bytes));
}

static void download_and_read(struct reused *reused)
{
    download_unread(reused);
    OK(gpu_launch(&gpu, KERNEL_IDLE, NULL, (struct kernel_args){0})); /* so the site goes on */
    CHECK_HOST(reused->host, reused->bytes, reused->salt);
}

/* tests/e2e/test_in_place.py counts its DMAs. */
SCENARIO(ahead_reused_destination_keeps_its_pin)
{
    const size_t offsets[] = {0, LEAD_BYTES}, sizes[] = {7 * MIB, 19 * MIB + 77};
    for (size_t i = 0; i < 2; i++) {
        size_t bytes = sizes[i], offset = offsets[i];
        uint8_t *pages = memset(map_pages(bytes + PAGE), 0x5a, bytes + PAGE);
        struct reused reused = {pages + offset, bytes, device_buffer(bytes), 0};
        for (int turn = 0; turn < 3; turn++) {
            download_unread(&reused);
            download_and_read(&reused);
        }
        OK(cu.StreamSynchronize(NULL)); /* behind the last kernel the upload would be deferred */
        reused_upload(&reused);
        for (size_t at = 0; at < PAGE; at++)
            CHECK(pages[at < offset ? at : at + bytes] == 0x5a);
        expect("d2h", reused.host, bytes, runs_ahead() ? "deferred" : "in_place");
        expect("h2d", reused.host, bytes, "in_place");
    }
}

static void discard(uint8_t *page)
{
    CHECK(syscall(SYS_madvise, page, PAGE, (long)MADV_DONTNEED) == 0);
}

static void map_anew(uint8_t *page)
{
    CHECK(mmap(page, PAGE, READ_WRITE, PRIVATE_MEMORY | MAP_FIXED, -1, 0) == page);
}

/* Pages cannot be moved back into several VMAs, so they are copied. */
static void split_mapping_for_a_moment(uint8_t *page)
{
    CHECK(syscall(SYS_mprotect, page, PAGE, (long)PROT_READ) == 0);
    (void)*(volatile uint8_t *)page;
    CHECK(syscall(SYS_mprotect, page, PAGE, (long)READ_WRITE) == 0);
}

static void write_after_a_fork(uint8_t *page)
{
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    ++*page;
    CHECK(waitpid(child, NULL, 0) == child);
}

static void (*const changes[])(uint8_t *) = {discard, map_anew, split_mapping_for_a_moment,
                                             write_after_a_fork};

SCENARIO(ahead_reused_destination_changes_while_it_lies_aside_or_is_back)
{
    for (size_t i = 0; i < 2 * sizeof changes / sizeof *changes; i++) {
        uint8_t *pages = map_alone(BIG + PAGE);
        struct reused reused = reused_pin(pages + LEAD_BYTES, BIG);
        (i % 2 ? download_and_read : download_unread)(&reused);
        changes[i / 2](pages + MIB);
        download_and_read(&reused);
        reused_upload(&reused);
    }
}

/* Its first and last pages are pinned, and go back as copies. */
SCENARIO(ahead_reused_small_destination_loses_its_pin)
{
    struct reused reused = reused_pin(map_alone(MIB), MIB);
    download_and_read(&reused);
    expect("d2h", reused.host, MIB, runs_ahead() ? "deferred" : "in_place");
    reused_exercise(&reused, true);
}

static bool is_filler(const char *task)
{
    char path[300], name[32] = "";
    snprintf(path, sizeof path, "/proc/self/task/%s/comm", task);
    FILE *file = fopen(path, "r");
    bool matches = file && fgets(name, sizeof name, file) && strcmp(name, "slip-filler\n") == 0;
    if (file)
        fclose(file);
    return matches;
}

/* From now on the shim's thread that empties the ring hardly runs while this one does. */
static void starve_filler(void)
{
    DIR *tasks = opendir("/proc/self/task");
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET(sched_getcpu(), &core);
    CHECK(tasks && sched_setaffinity(0, sizeof core, &core) == 0);
    for (const struct dirent *task; (task = readdir(tasks));) {
        pid_t thread = (pid_t)strtol(task->d_name, NULL, 10);
        if (is_filler(task->d_name))
            CHECK(sched_setaffinity(thread, sizeof core, &core) == 0 &&
                  sched_setscheduler(thread, SCHED_IDLE, &(struct sched_param){0}) == 0);
    }
    closedir(tasks);
}

/* The shorter one goes through the ring, to the same pages. */
COLD_SCENARIO(ahead_reused_destination_gets_a_shorter_download_first)
{
    gpu_open(&gpu, 0);
    struct reused reused = reused_pin(map_alone(BIG + PAGE) + LEAD_BYTES, BIG);
    CUdeviceptr later = device_pattern(BIG, 1);
    download_and_read(&reused);
    starve_filler();
    for (int turn = 0; turn < 12; turn++) {
        slow_fill(NULL, reused.device, BIG, 2);
        OK(cu.MemcpyDtoH(reused.host, reused.device, BIG - 1));
        OK(cu.MemcpyDtoH(reused.host, later, BIG));
        OK(gpu_launch(&gpu, KERNEL_IDLE, NULL, (struct kernel_args){0}));
        for (uint64_t end_ns = now_ns() + 2 * slow_ns; now_ns() < end_ns;)
            continue;
        CHECK_HOST(reused.host, BIG, 1);
    }
}

static void *read_soon(void *byte)
{
    sleep_ns(30 * MILLISECOND_NS);
    (void)*(volatile uint8_t *)byte;
    return NULL;
}

/* The simulated driver is slow to take the second download, and meanwhile a neighbour is read. All
 * pages then go back; into an executable mapping, as copies. */
SCENARIO(ahead_reused_destination_is_copied_back_during_the_next_download)
{
    size_t all_bytes = BIG + PAGE;
    uint8_t *pages = map_alone(all_bytes);
    struct reused reused = reused_pin(pages + LEAD_BYTES, BIG);
    download_unread(&reused);
    CHECK(syscall(SYS_mprotect, pages, all_bytes, (long)(READ_WRITE | PROT_EXEC)) == 0);
    OK(cu.CtxSynchronize());
    sleep_ns(slow_ns);
    pthread_t reader;
    CHECK(pthread_create(&reader, NULL, read_soon, pages) == 0);
    download_and_read(&reused);
    CHECK(pthread_join(reader, NULL) == 0);
}

static void take_random_step(struct reused *reused, bool *is_known, uint64_t draw)
{
    uint64_t choice = draw % 32, rest = draw / 32;
    if (choice < 18) {
        OK(gpu_launch(&gpu, KERNEL_FILL, NULL,
                      (struct kernel_args){.dst = reused->device,
                                           .bytes = BIG,
                                           .salt = ++reused->salt,
                                           .delay_ns = rest % (2 * MILLISECOND_NS)}));
        OK(cu.MemcpyDtoH(reused->host, reused->device, BIG));
        OK(gpu_launch(&gpu, KERNEL_IDLE, NULL, (struct kernel_args){0}));
        *is_known = true;
    } else if (choice < 26 && *is_known) {
        CHECK_HOST(reused->host, BIG, reused->salt);
    } else if (choice < 29 && *is_known) {
        OK(cu.MemsetD8Async(reused->device, 0, BIG, NULL));
        OK(cu.MemcpyHtoD(reused->device, reused->host, BIG));
        CHECK_DEVICE(reused->device, BIG, reused->salt);
    } else if (choice == 29) {
        (void)*(volatile uint8_t *)(reused->host - 1);
    } else if (choice >= 30) {
        uintptr_t first_page = (uintptr_t)reused->host | (PAGE - 1);
        changes[rest % 4]((uint8_t *)first_page + 1 + rest / 4 % 3 * PAGE);
        *is_known = false;
    }
}

/* Two of the buffers share a page. */
SCENARIO(ahead_reused_destinations_are_filled_read_and_changed_at_random)
{
    const char *seed = getenv("SIM_SEED");
    uint8_t *pages = map_alone(3 * BIG + 4 * PAGE);
    uint8_t *starts[] = {pages + PAGE, pages + PAGE + BIG, pages + 3 * PAGE + 2 * BIG};
    struct reused all[3];
    bool is_known[3] = {false};
    for (size_t i = 0; i < 3; i++)
        all[i] = (struct reused){starts[i], BIG, device_buffer(BIG), 1000 * i};
    for (uint64_t step = 0; step < 120; step++) {
        uint64_t draw =
            pattern_word(0, pattern_word(step, seed ? strtoull(seed, NULL, 10) : 0)) >> 16;
        take_random_step(&all[draw % 3], &is_known[draw % 3], draw / 3);
    }
    for (size_t i = 0; i < 3; i++)
        if (is_known[i])
            CHECK_HOST(all[i].host, BIG, all[i].salt);
}
