/*
 * With SIM_PIN_PAGES, a registration pins its pages in the kernel, as the real driver's does, and a
 * DMA reaches those pages wherever they are mapped by now, if anywhere. They are an io_uring's
 * fixed buffers, and the bytes go through a pipe.
 */
#include "tests/sim/sim.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#if __has_include(<linux/io_uring.h>)
#include <linux/io_uring.h>
#endif

static _Noreturn void give_up(const char *step)
{
    fprintf(stderr, "sim: SIM_PIN_PAGES: %s failed with errno %d\n", step, errno);
    abort();
}

#ifdef IORING_RSRC_REGISTER_SPARSE /* Linux 5.19 */

enum {
    MAX_PINS = 4096,
    PIPE_BYTES = 64 << 10,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct iovec pins[MAX_PINS];
static int used_pins;
static int pipe_ends[2];
static char *queues;
static struct io_uring_sqe *request;
static struct {
    struct io_uring_params layout;
    int fd;
} * ring;

static void *map_shared(size_t bytes, int flags, int fd, off_t offset)
{
    void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | flags, fd, offset);
    if (start == MAP_FAILED)
        give_up("mmap");
    return start;
}

/* A child creates the ring, so that the pins count as its own: the driver's are not in VmPin. */
void page_pins_start(void)
{
    ring = map_shared(sizeof *ring, MAP_ANONYMOUS, -1, 0);
    pid_t child = (pid_t)syscall(SYS_clone, (long)CLONE_FILES, 0L, 0L, 0L, 0L);
    if (child == 0) {
        ring->fd = (int)syscall(SYS_io_uring_setup, 1, &ring->layout);
        syscall(SYS_exit, 0);
    }
    struct io_uring_rsrc_register table = {.nr = MAX_PINS, .flags = IORING_RSRC_REGISTER_SPARSE};
    if (waitpid(child, NULL, __WALL) != child || pipe2(pipe_ends, O_CLOEXEC) != 0 ||
        syscall(SYS_io_uring_register, ring->fd, IORING_REGISTER_BUFFERS2, &table, sizeof table))
        give_up("setting up io_uring");
    queues = map_shared((size_t)getpagesize(), 0, ring->fd, IORING_OFF_SQ_RING);
    request = map_shared(sizeof *request, 0, ring->fd, IORING_OFF_SQES);
}

static bool set_pin(int slot, struct iovec pages)
{
    struct io_uring_rsrc_update2 update = {
        .offset = (unsigned)slot, .data = (uintptr_t)&pages, .nr = 1};
    return syscall(SYS_io_uring_register, ring->fd, IORING_REGISTER_BUFFERS_UPDATE, &update,
                   sizeof update) == 1;
}

static int find_pin(const void *address)
{
    for (int slot = 0; slot < used_pins; slot++)
        if ((uintptr_t)address - (uintptr_t)pins[slot].iov_base < pins[slot].iov_len)
            return slot;
    return -1;
}

/* Pinning may wait for a page fault, so the lock is not held. */
bool page_pin_create(void *start, size_t bytes)
{
    int slot = 0;
    pthread_mutex_lock(&lock);
    while (slot < MAX_PINS && pins[slot].iov_len)
        slot++;
    if (slot == MAX_PINS)
        give_up("finding a free slot");
    pins[slot] = (struct iovec){start, bytes};
    used_pins = MAX(used_pins, slot + 1);
    pthread_mutex_unlock(&lock);
    if (set_pin(slot, (struct iovec){start, bytes}))
        return true;
    page_pin_destroy(start);
    return false;
}

void page_pin_destroy(void *start)
{
    pthread_mutex_lock(&lock);
    int slot = find_pin(start);
    if (slot >= 0) {
        set_pin(slot, (struct iovec){0});
        pins[slot] = (struct iovec){0};
    }
    pthread_mutex_unlock(&lock);
}

static unsigned *queue_word(unsigned offset)
{
    return (unsigned *)(void *)(queues + offset);
}

/* Between the pipe and an address, which lies in the pin `slot` or, with -1, in none. */
static ssize_t exchange(bool fills_pipe, const uint8_t *address, size_t bytes, int slot)
{
    int end = pipe_ends[fills_pipe];
    if (slot < 0)
        return fills_pipe ? write(end, address, bytes)
                          : read(end, (void *)(uintptr_t)address, bytes);
    *request =
        (struct io_uring_sqe){.opcode = fills_pipe ? IORING_OP_WRITE_FIXED : IORING_OP_READ_FIXED,
                              .fd = end,
                              .addr = (uintptr_t)address,
                              .len = (unsigned)bytes,
                              .buf_index = (uint16_t)slot};
    ++*queue_word(ring->layout.sq_off.tail);
    unsigned *head = queue_word(ring->layout.cq_off.head);
    for (long count = 1; *head == *queue_word(ring->layout.cq_off.tail); count = 0)
        syscall(SYS_io_uring_enter, ring->fd, count, 1L, (long)IORING_ENTER_GETEVENTS, NULL, 0L);
    const struct io_uring_cqe *answers = (void *)queue_word(ring->layout.cq_off.cqes);
    ssize_t result = answers[*head % ring->layout.cq_entries].res;
    ++*head;
    return result;
}

bool page_pins_move(uint8_t *dst, const uint8_t *src, size_t bytes)
{
    pthread_mutex_lock(&lock);
    int dst_slot = find_pin(dst), src_slot = find_pin(src);
    bool is_ours = dst_slot >= 0 || src_slot >= 0;
    size_t most_bytes = is_ours ? (size_t)MIN(PIPE_BYTES, fcntl(pipe_ends[0], F_GETPIPE_SZ)) : 0;
    for (size_t done = 0; is_ours && done < bytes; done += most_bytes) {
        size_t step_bytes = MIN(bytes - done, most_bytes);
        if (exchange(true, src + done, step_bytes, src_slot) != (ssize_t)step_bytes ||
            exchange(false, dst + done, step_bytes, dst_slot) != (ssize_t)step_bytes)
            give_up("a DMA");
    }
    pthread_mutex_unlock(&lock);
    return is_ours;
}

#else

void page_pins_start(void)
{
    errno = ENOSYS;
    give_up("building with the headers of Linux 5.19");
}

bool page_pin_create(void *start, size_t bytes)
{
    return !start && !bytes;
}

void page_pin_destroy(void *start)
{
    (void)start;
}

bool page_pins_move(uint8_t *dst, const uint8_t *src, size_t bytes)
{
    return !dst && !src && !bytes;
}

#endif
