/*
 * Registered memory keeps its pages when the program unmaps or discards their address.
 *
 * A userfaultfd, which protects no page, reports such changes however they are made. A pipe holds
 * references to the pages, and gives up their bytes then. From there on the device uses that copy
 * for any range that meets the change. Without userfaultfd the device follows the address; what
 * does not fit the largest pipe that this user may have becomes zeros.
 */
#include "tests/sim/sim.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>
#include <utlist.h>

#ifndef UFFD_USER_MODE_ONLY /* headers before Linux 5.11 */
#define UFFD_USER_MODE_ONLY 1
#endif

#define PAGEMAP_FILE_OR_SHARED (1ull << 61)

struct pin {
    struct pin *next;
    struct uffdio_range pages;
    bool is_shared; /* a discarded page then comes back */
    int pipe;
    uint8_t *kept;
    uintptr_t changed_start, changed_end;
};

/* A thread that unmaps may hold any other lock while it waits for the watcher. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pin *pins;
static int changes = -1;

static void keep_pages(struct pin *pin, uintptr_t start, uintptr_t end)
{
    if (!pin->kept) {
        pin->kept = reserve_addresses(pin->pages.len, PROT_READ | PROT_WRITE);
        for (ssize_t done = 0, bytes = 1; bytes > 0; done += bytes)
            bytes = read(pin->pipe, pin->kept + done, pin->pages.len - (size_t)done);
    }
    pin->changed_start = MIN(pin->changed_start, start);
    pin->changed_end = MAX(pin->changed_end, end);
}

/* Reading releases the thread that made the change, so the lock is taken first. */
static void *watch(void *unused)
{
    while (poll(&(struct pollfd){.fd = changes, .events = POLLIN}, 1, -1) < 0 ||
           fcntl(changes, F_GETFD) >= 0) {
        struct uffd_msg change;
        pthread_mutex_lock(&lock);
        while (read(changes, &change, sizeof change) == sizeof change) {
            uintptr_t start = change.arg.remove.start, end = change.arg.remove.end;
            for (struct pin *pin = pins; pin; pin = pin->next)
                if (start < pin->pages.start + pin->pages.len && pin->pages.start < end &&
                    (change.event == UFFD_EVENT_UNMAP || !pin->is_shared))
                    keep_pages(pin, start, end);
        }
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

void pins_start(void)
{
    struct uffdio_api api = {.api = UFFD_API,
                             .features = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE};
    changes = (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY);
    if (changes >= 0 && ioctl(changes, UFFDIO_API, &api) == 0)
        start_thread(watch, "cuda-sim-pins");
}

static bool is_shared(uintptr_t address)
{
    uint64_t entry = 0;
    int map = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    bool known = pread(map, &entry, sizeof entry,
                       (off_t)(address / (size_t)getpagesize() * sizeof entry)) > 0;
    close(map);
    return known && (entry & PAGEMAP_FILE_OR_SHARED);
}

static int hold_pages(struct uffdio_range pages)
{
    int ends[2] = {-1, -1};
    /* Until a page is written, its address shows a page of zeros that everyone shares. */
    madvise((void *)pages.start, pages.len, MADV_POPULATE_WRITE);
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return -1;
    size_t room_bytes = MIN(pages.len, (size_t)1 << 30);
    while (room_bytes && fcntl(ends[1], F_SETPIPE_SZ, room_bytes) < 0)
        room_bytes /= 2;
    vmsplice(ends[1], &(struct iovec){(void *)pages.start, pages.len}, 1, SPLICE_F_NONBLOCK);
    close(ends[1]);
    return ends[0];
}

struct pin *pin_create(uintptr_t start, size_t bytes)
{
    size_t page_bytes = (size_t)getpagesize(), lead_bytes = start % page_bytes;
    struct uffdio_register wanted = {
        .range = {start - lead_bytes, roundup(lead_bytes + bytes, page_bytes)},
        .mode = UFFDIO_REGISTER_MODE_WP};
    if (ioctl(changes, UFFDIO_REGISTER, &wanted) != 0)
        return NULL;
    struct pin *pin = allocate(sizeof *pin);
    *pin = (struct pin){.pages = wanted.range, .changed_start = UINTPTR_MAX};
    pin->pipe = hold_pages(pin->pages);
    pin->is_shared = is_shared(start);
    pthread_mutex_lock(&lock);
    LL_PREPEND(pins, pin);
    pthread_mutex_unlock(&lock);
    return pin;
}

uint8_t *pin_bytes(const struct pin *pin, uintptr_t address, size_t bytes)
{
    pthread_mutex_lock(&lock);
    bool changed = address < pin->changed_end && pin->changed_start < address + bytes;
    uint8_t *found = changed ? pin->kept + (address - pin->pages.start) : (uint8_t *)address;
    pthread_mutex_unlock(&lock);
    return found;
}

void pin_destroy(struct pin *pin)
{
    pthread_mutex_lock(&lock);
    LL_DELETE(pins, pin);
    pthread_mutex_unlock(&lock);
    /* After a change the address may be under someone else's userfaultfd. */
    if (pin->kept)
        munmap(pin->kept, pin->pages.len);
    else
        ioctl(changes, UFFDIO_UNREGISTER, &pin->pages);
    close(pin->pipe);
    deallocate(pin);
}
