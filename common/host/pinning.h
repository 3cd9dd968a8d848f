/* What this machine allows for pinning a program's buffers in place. For the shim and `doctor`. */
#ifndef COMMON_HOST_PINNING_H
#define COMMON_HOST_PINNING_H

#include <stdbool.h>
#include <stdint.h>

/* From the best to the worst. `auto` pins with the first, and `on` with all but the last. */
enum pinning_support {
    PINNING_UNNOTICED,
    PINNING_UNPRIVILEGED, /* a system call does not wait for pages that lie aside: it fails */
    PINNING_OLD_KERNEL,   /* before Linux 5.19, copy-on-write can replace a pinned page */
    PINNING_KERNELS_REACH_PAGEABLE, /* but not while it is watched. Only the driver tells this */
    PINNING_NO_WATCHER,             /* the kernel would not report freed pages */
};

enum pinning_support pinning_probe(void);

/* Whether the process holds more userfaultfds than `own`. Only one can watch any page. */
bool pinning_finds_other_watchers(unsigned own);

/* The bytes that one process may pin, given the setting, which may be OPTION_AUTO. */
uint64_t pinning_budget_bytes(uint64_t setting);

/* The tightest limit from `group` up to the root of the cgroup tree at `mount`; or UINT64_MAX. */
uint64_t pinning_cgroup_limit_bytes(const char *mount, const char *group);

#endif
