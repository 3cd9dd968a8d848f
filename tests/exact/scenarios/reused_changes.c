/* The program changes the pages of a buffer that is pinned in place, between its copies. */
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/exact/scenarios/reused.h"

#define BYTES MIB
#define GUARD_INSTALL 102 /* older headers lack these */
#define GUARD_REMOVE 103

/* With each direction first, to the whole buffer and to one page in its middle. */
static void change_in_turn(void (*change)(uint8_t *start, size_t bytes))
{
    for (size_t turn = 0; turn < 4; turn++) {
        uint8_t *pages = map_alone(BYTES + PAGE);
        struct reused reused = reused_pin(pages + 16, BYTES);
        if (turn / 2)
            change(pages + BYTES / 2, PAGE);
        else
            change(pages, BYTES + PAGE);
        reused_exercise(&reused, turn % 2);
    }
}

static void map_at(uint8_t *start, size_t bytes)
{
    CHECK(syscall(SYS_mmap, start, bytes, (long)READ_WRITE, (long)(PRIVATE_MEMORY | MAP_FIXED), -1L,
                  0L) == (long)start);
}

SCENARIO(reused_buffer_is_mapped_anew)
{
    change_in_turn(map_at);
}

static void discard(uint8_t *start, size_t bytes)
{
    CHECK(syscall(SYS_madvise, start, bytes, (long)MADV_DONTNEED) == 0);
    /* A system call must be able to fill the empty pages. */
    int zeros = open("/dev/zero", O_RDONLY | O_CLOEXEC);
    CHECK(is_zero(start, 1) && read(zeros, start, bytes) == (ssize_t)bytes && close(zeros) == 0);
}

SCENARIO(reused_buffer_is_discarded)
{
    change_in_turn(discard);
}

static void free_lazily(uint8_t *start, size_t bytes)
{
    CHECK(madvise(start, bytes, MADV_FREE) == 0);
    madvise(start, bytes, MADV_PAGEOUT);
}

SCENARIO(reused_buffer_is_freed_lazily)
{
    change_in_turn(free_lazily);
}

static struct {
    uint8_t *start;
    size_t bytes;
} moved[4];
static size_t moved_count;

static void move_away(uint8_t *start, size_t bytes)
{
    uint8_t *to = map_alone(bytes);
    CHECK(syscall(SYS_mremap, start, bytes, bytes,
                  (long)(MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP), to) == (long)to);
    pattern_fill(to, bytes, 9);
    moved[moved_count].start = to;
    moved[moved_count++].bytes = bytes;
}

SCENARIO(reused_buffer_is_moved_away)
{
    moved_count = 0;
    change_in_turn(move_away);
    for (size_t i = 0; i < moved_count; i++)
        CHECK_HOST(moved[i].start, moved[i].bytes, 9);
}

static void guard_and_unguard(uint8_t *start, size_t bytes)
{
    if (madvise(start, bytes, GUARD_INSTALL) == 0)
        CHECK(madvise(start, bytes, GUARD_REMOVE) == 0);
}

SCENARIO(reused_buffer_is_a_guard_region_for_a_while)
{
    change_in_turn(guard_and_unguard);
}

static void attach_segment(uint8_t *start, size_t bytes)
{
    int segment = shmget(IPC_PRIVATE, bytes, 0600);
    CHECK(shmat(segment, start, SHM_REMAP) == start && shmctl(segment, IPC_RMID, NULL) == 0);
}

SCENARIO(reused_buffer_is_covered_by_a_shared_segment)
{
    change_in_turn(attach_segment);
}

SCENARIO(reused_buffers_are_freed_and_reallocated)
{
    CHECK(mallopt(M_MMAP_THRESHOLD, 512 * KIB) && mallopt(M_TRIM_THRESHOLD, 128 * KIB));
    for (size_t bytes = 256 * KIB; bytes <= MIB; bytes *= 4) {
        struct reused reused = reused_pin(malloc(bytes), bytes);
        for (int turn = 0; turn < 4; turn++) {
            free(reused.host);
            malloc_trim(0);
            reused.host = malloc(bytes);
            reused_exercise(&reused, turn % 2);
            reused.host = realloc(reused.host, 3 * bytes);
            CHECK_HOST(reused.host, bytes, reused.salt);
            reused_exercise(&reused, turn % 2);
        }
        free(reused.host);
    }
}

/* The kernel moves and grows only what is one VMA. */
SCENARIO(reused_buffer_s_mapping_can_still_grow)
{
    size_t bytes = 20 * MIB;
    uint8_t *pages = map_alone(bytes);
    for (int turn = 0; turn < 2; turn++, bytes += MIB) {
        struct reused reused = reused_pin(pages + MIB + 16, 17 * MIB);
        pages = (uint8_t *)syscall(SYS_mremap, pages, bytes, bytes + MIB, (long)MREMAP_MAYMOVE);
        CHECK(pages != MAP_FAILED);
        CHECK_HOST(pages + MIB + 16, reused.bytes, reused.salt);
    }
}

SCENARIO(reused_buffer_s_mapping_is_extended_and_moved_whole)
{
    uint8_t *pages = map_alone(2 * BYTES), *to = map_alone(3 * BYTES);
    CHECK(mprotect(pages + BYTES, BYTES, PROT_NONE) == 0);
    struct reused reused = reused_pin(pages, BYTES);
    map_at(pages + BYTES, BYTES);
    CHECK(mremap(pages, 2 * BYTES, 3 * BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to);
    CHECK_HOST(to, BYTES, reused.salt);
}

/* As NumPy asks for huge pages. From Linux 6.17 on, the two VMAs can be moved together. */
SCENARIO(reused_buffer_s_first_page_is_another_vma)
{
    uint8_t *pages = map_alone(BYTES + PAGE), *to = map_alone(BYTES + PAGE);
    CHECK(madvise(pages + PAGE, BYTES, MADV_DONTDUMP) == 0);
    struct reused reused = reused_pin(pages + 16, BYTES);
    reused_download(&reused);
    expect("d2h", reused.host, BYTES, "in_place");
    note("moved: %d",
         mremap(pages, BYTES + PAGE, BYTES + PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to);
}

static uint8_t *tracked_page;
static volatile sig_atomic_t faults;

static void open_tracked_page(int number)
{
    (void)number;
    faults++;
    syscall(SYS_mprotect, tracked_page, PAGE, (long)READ_WRITE);
}

SCENARIO(reused_buffer_is_protected_by_a_bare_system_call)
{
    struct sigaction before;
    CHECK(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = open_tracked_page}, &before) == 0);
    for (int is_upload = 0; is_upload < 2; is_upload++) {
        struct reused reused = reused_pin(map_alone(BYTES), BYTES);
        tracked_page = reused.host + BYTES / 2;
        faults = 0;
        CHECK(syscall(SYS_mprotect, tracked_page, PAGE, is_upload ? PROT_NONE : PROT_READ) == 0);
        OK(is_upload ? cu.MemcpyHtoD(reused.device, reused.host, BYTES)
                     : cu.MemcpyDtoH(reused.host, reused.device, BYTES));
        OK(cu.CtxSynchronize());
        CHECK(faults == 1);
        reused_exercise(&reused, is_upload);
    }
    CHECK(sigaction(SIGSEGV, &before, NULL) == 0);
}

static void drop_the_key_of_one_page(int number, siginfo_t *fault, void *context)
{
    (void)number;
    (void)context;
    faults++;
    pkey_mprotect((void *)((uintptr_t)fault->si_addr / PAGE * PAGE), PAGE, READ_WRITE, 0);
}

SCENARIO(reused_buffer_gets_a_protection_key)
{
    struct sigaction before,
        handler = {.sa_sigaction = drop_the_key_of_one_page, .sa_flags = SA_SIGINFO};
    int key = pkey_alloc(0, PKEY_DISABLE_WRITE);
    if (key < 0) {
        skip("this CPU has no protection keys");
        return;
    }
    struct reused reused = reused_pin(map_alone(BYTES), BYTES);
    CHECK(sigaction(SIGSEGV, &handler, &before) == 0);
    CHECK(pkey_mprotect(reused.host, BYTES, READ_WRITE, key) == 0);
    faults = 0;
    reused_download(&reused);
    CHECK(faults == BYTES / PAGE);
    CHECK(sigaction(SIGSEGV, &before, NULL) == 0 && pkey_free(key) == 0);
}

SCENARIO(reused_buffer_and_forked_children_keep_their_own_bytes)
{
    for (int turn = 0; turn < 4; turn++) {
        struct reused reused = reused_pin(host_buffer(BYTES), BYTES);
        int parent_is_done[2], status;
        CHECK(pipe(parent_is_done) == 0);
        /* A bare clone runs no fork handlers, so the pin stays. */
        pid_t child = turn / 2 ? (pid_t)syscall(SYS_clone, (long)SIGCHLD, 0L, 0L, 0L, 0L) : fork();
        if (child == 0) {
            close(parent_is_done[1]);
            bool is_right = read(parent_is_done[0], &status, 1) == 0 &&
                            pattern_mismatch(reused.host, BYTES, reused.salt) == BYTES;
            memset(reused.host, 0, BYTES);
            syscall(SYS_exit_group, (long)!is_right);
        }
        reused_exercise(&reused, turn % 2);
        close(parent_is_done[0]);
        close(parent_is_done[1]);
        CHECK(waitpid(child, &status, 0) == child && status == 0);
        CHECK_HOST(reused.host, BYTES, reused.salt);
    }
}

static long locked_kib(void)
{
    char status[4096] = "";
    int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    CHECK(read(file, status, sizeof status - 1) > 0 && close(file) == 0);
    const char *field = strstr(status, "VmLck:");
    CHECK(field != NULL);
    return strtol(field + strlen("VmLck:"), NULL, 10);
}

/* Linux 6.18 counts locked pages again each time that they are moved; 7.3 does not. */
SCENARIO(reused_buffer_stays_locked)
{
    long before_kib = locked_kib();
    uint8_t *pages = map_alone(BYTES);
    if (mlock(pages, BYTES) != 0) {
        skip("this user may not lock 1 MiB");
        return;
    }
    struct reused reused = {pages, BYTES, device_buffer(BYTES), 0};
    for (int i = 0; i < 4; i++)
        reused_upload(&reused);
    reused.bytes -= PAGE;
    reused_upload(&reused);
    expect("h2d", pages, reused.bytes, "passed|staged|landed|deferred");
    /* That is refused for locked pages. */
    for (size_t at = 0; at < BYTES; at += BYTES / 4)
        CHECK(msync(pages + at, PAGE, MS_INVALIDATE) != 0);
    CHECK(munlock(pages, BYTES) == 0 && locked_kib() == before_kib);
}

static bool is_userfaultfd(int fd)
{
    char path[32], target[32] = "";
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return readlink(path, target, sizeof target - 1) > 0 && strstr(target, "[userfaultfd]");
}

static void close_watcher(void)
{
    for (int fd = 3; fd < 1024; fd++)
        if (is_userfaultfd(fd))
            close(fd);
}

COLD_SCENARIO(reused_buffer_is_discarded_after_the_watcher_was_closed)
{
    gpu_open(&gpu, 0);
    struct reused reused = reused_pin(map_alone(BYTES), BYTES);
    close_watcher();
    discard(reused.host, BYTES);
    reused_exercise(&reused, true);
}

/* A download through the old pin would reach the pages at their new place. */
COLD_SCENARIO(reused_buffer_is_moved_after_the_watcher_was_closed)
{
    const size_t bytes = 7 * MIB;
    gpu_open(&gpu, 0);
    struct reused reused = reused_pin(map_alone(bytes), bytes);
    uint8_t *away = map_alone(bytes);
    CHECK_HOST(download_behind_a_kernel(BIG, 1, "deferred"), BIG, 1); /* starts run-ahead */
    close_watcher();
    CHECK(syscall(SYS_mremap, reused.host, bytes, bytes,
                  (long)(MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP), away) == (long)away);
    slow_fill(NULL, reused.device, bytes, 2);
    OK(cu.MemcpyDtoH(reused.host, reused.device, bytes));
    CHECK_HOST(reused.host, bytes, 2);
    CHECK_HOST(away, bytes, reused.salt);
}
