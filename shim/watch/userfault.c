#include "shim/watch/userfault.h"

#include <errno.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/ioctl.h>

#include "common/host/userfault.h"

static atomic_int fd = -1;
static bool is_privileged;

bool userfault_start(void)
{
    fd = userfault_open();
    is_privileged = fd >= 0;
    if (!is_privileged)
        fd = userfault_open_unprivileged();
    return fd >= 0;
}

bool userfault_is_open(void)
{
    return fd >= 0;
}

bool userfault_is_privileged(void)
{
    return is_privileged;
}

void userfault_close(void)
{
    if (fd >= 0)
        close(fd);
    fd = -1;
}

static struct uffdio_range in_kernel_form(struct range range)
{
    return (struct uffdio_range){range.start, range_bytes(range)};
}

static bool register_as(struct range range, uint64_t mode)
{
    struct uffdio_register request = {.range = in_kernel_form(range), .mode = mode};

    return ioctl(fd, UFFDIO_REGISTER, &request) == 0;
}

bool userfault_register(struct range range)
{
    return register_as(range, UFFDIO_REGISTER_MODE_MISSING);
}

/* No page is ever write-protected, so nothing faults. */
bool userfault_register_for_changes(struct range range)
{
    return register_as(range, USERFAULT_MODE_WRITE_PROTECT);
}

void userfault_wake(struct range range)
{
    struct uffdio_range request = in_kernel_form(range);

    ioctl(fd, UFFDIO_WAKE, &request);
}

void userfault_unregister(struct range range)
{
    struct uffdio_range request = in_kernel_form(range);

    ioctl(fd, UFFDIO_UNREGISTER, &request);
}

bool userfault_await_event(void)
{
    struct pollfd wanted = {.fd = fd, .events = POLLIN};

    return poll(&wanted, 1, -1) < 0 || (wanted.revents & POLLIN);
}

bool userfault_read_event(struct watch_event *event)
{
    struct uffd_msg message;

    if (read(fd, &message, sizeof message) != sizeof message)
        return false;
    if (message.event == UFFD_EVENT_PAGEFAULT) {
        uintptr_t page = round_down(message.arg.pagefault.address, page_bytes());

        *event = (struct watch_event){.kind = WATCH_FAULT, .range = {page, page + page_bytes()}};
    } else if (message.event == UFFD_EVENT_REMAP) {
        uintptr_t from = message.arg.remap.from;

        *event = (struct watch_event){.kind = WATCH_MOVED,
                                      .range = {from, from + message.arg.remap.len},
                                      .moved_to = message.arg.remap.to};
    } else {
        *event = (struct watch_event){.kind = message.event == UFFD_EVENT_UNMAP ? WATCH_UNMAPPED
                                                                                : WATCH_DISCARDED,
                                      .range = {message.arg.remove.start, message.arg.remove.end}};
    }
    return true;
}

enum userfault_state userfault_state(void)
{
    uintptr_t unregistered = round_down((uintptr_t)userfault_state, page_bytes());
    struct uffdio_zeropage request = {.range = {unregistered, page_bytes()}};

    /* The kernel tests for a change first, and only then finds that code is never registered. */
    if (ioctl(fd, UFFDIO_ZEROPAGE, &request) != 0 && (errno == EAGAIN || errno == ENOENT))
        return errno == EAGAIN ? USERFAULT_CHANGING : USERFAULT_SETTLED;
    return USERFAULT_LOST;
}

long userfault_supply(struct range range, uintptr_t from)
{
    struct uffdio_copy request = {.dst = range.start,
                                  .src = from,
                                  .len = range_bytes(range),
                                  .mode = UFFDIO_COPY_MODE_DONTWAKE};

    return ioctl(fd, UFFDIO_COPY, &request) == 0 || request.copy > 0 ? request.copy : -errno;
}

void userfault_supply_zeros(struct range page)
{
    struct uffdio_zeropage request = {.range = in_kernel_form(page)};

    if (ioctl(fd, UFFDIO_ZEROPAGE, &request) != 0)
        userfault_wake(page);
}
