#include "common/host/pinning.h"

#include <dirent.h>
#include <linux/userfaultfd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/host/cgroup.h"
#include "common/host/rank.h"
#include "common/host/userfault.h"
#include "common/options.h"

static bool kernel_is_at_least(unsigned long major, unsigned long minor)
{
    struct utsname system;
    char *rest;

    if (uname(&system) != 0)
        return false;
    unsigned long found = strtoul(system.release, &rest, 10);

    return found > major || (found == major && *rest && strtoul(rest + 1, NULL, 10) >= minor);
}

/* Closes the descriptor. */
static bool can_follow_pages(int fd)
{
    size_t bytes = (size_t)getpagesize();
    void *page = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct uffdio_register request = {.range = {(uintptr_t)page, bytes},
                                      .mode = USERFAULT_MODE_WRITE_PROTECT};
    bool can = page != MAP_FAILED && ioctl(fd, UFFDIO_REGISTER, &request) == 0;

    /* Unmapping a registered page would wait for a reader of the event. */
    if (page != MAP_FAILED && (!can || ioctl(fd, UFFDIO_UNREGISTER, &request.range) == 0))
        munmap(page, bytes);
    close(fd);
    return can;
}

enum pinning_support pinning_probe(void)
{
    int fd = userfault_open();
    bool is_privileged = fd >= 0;

    if (!is_privileged)
        fd = userfault_open_unprivileged();
    /* Linux 5.14 brought the means to ask whether a page can be read or written. */
    if (fd < 0 || !can_follow_pages(fd) || !kernel_is_at_least(5, 14))
        return PINNING_NO_WATCHER;
    if (!kernel_is_at_least(5, 19))
        return PINNING_OLD_KERNEL;
    return is_privileged ? PINNING_UNNOTICED : PINNING_UNPRIVILEGED;
}

bool pinning_finds_other_watchers(unsigned own)
{
    DIR *descriptors = opendir("/proc/self/fd");
    unsigned found = 0;

    if (!descriptors)
        return true;
    for (const struct dirent *each; (each = readdir(descriptors));) {
        char target[32] = "";

        if (readlinkat(dirfd(descriptors), each->d_name, target, sizeof target - 1) > 0)
            found += strcmp(target, "anon_inode:[userfaultfd]") == 0;
    }
    closedir(descriptors);
    return found > own;
}

static uint64_t read_limit_bytes(const char *folder, const char *name)
{
    char text[CGROUP_TEXT_BYTES];

    return cgroup_read(folder, name, text) && text[0] >= '0' && text[0] <= '9'
               ? strtoull(text, NULL, 10)
               : UINT64_MAX;
}

uint64_t pinning_cgroup_limit_bytes(const char *mount, const char *group)
{
    static const char *const names[] = {"memory.max", "memory.high", "memory.limit_in_bytes"};
    uint64_t least_bytes = UINT64_MAX;
    char folder[PATH_MAX];

    snprintf(folder, sizeof folder, "%s%s", mount, group);
    do {
        for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
            uint64_t bytes = read_limit_bytes(folder, names[i]);

            least_bytes = MIN(least_bytes, bytes);
        }
    } while (cgroup_to_parent(folder, mount));
    return least_bytes;
}

static const char *memory_mount(const char *line)
{
    return strstr(line, ":memory:") ? "/sys/fs/cgroup/memory" : NULL;
}

uint64_t pinning_budget_bytes(uint64_t setting)
{
    if (setting != OPTION_AUTO)
        return setting;
    uint64_t usable_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();

    for (struct own_cgroups own = {.v1_mount = memory_mount}; cgroup_next_own(&own);) {
        uint64_t bytes = pinning_cgroup_limit_bytes(own.mount, own.group);

        usable_bytes = MIN(usable_bytes, bytes);
    }
    return usable_bytes / IN_PLACE_MEMORY_SHARE / (uint64_t)host_local_rank_count();
}
