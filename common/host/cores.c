#include "common/host/cores.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/host/cgroup.h"
#include "common/host/rank.h"

static unsigned tighter(unsigned a, unsigned b)
{
    return a && b ? MIN(a, b) : a + b;
}

static unsigned group_quota(const char *folder)
{
    char text[CGROUP_TEXT_BYTES];
    char *rest = text;
    long quota_us = 0;
    long period_us = 0;

    if (cgroup_read(folder, "cpu.max", text)) {
        quota_us = strtol(text, &rest, 10); /* "max" reads as 0 */
        period_us = strtol(rest, NULL, 10);
    } else if (cgroup_read(folder, "cpu.cfs_quota_us", text)) {
        quota_us = strtol(text, NULL, 10);
        if (cgroup_read(folder, "cpu.cfs_period_us", text))
            period_us = strtol(text, NULL, 10);
    }
    return quota_us > 0 && period_us > 0 ? (unsigned)MAX(1, quota_us / period_us) : 0;
}

static unsigned group_cpuset(const char *folder)
{
    char text[CGROUP_TEXT_BYTES];
    cpu_set_t cores;
    bool has_list = cgroup_read(folder, "cpuset.cpus.effective", text) ||
                    cgroup_read(folder, "cpuset.effective_cpus", text);

    return has_list && cores_parse_list(text, &cores) ? (unsigned)CPU_COUNT(&cores) : 0;
}

void cores_apply_cgroup(const char *mount, const char *group, struct core_limits *limits)
{
    char folder[PATH_MAX];

    snprintf(folder, sizeof folder, "%s%s", mount, group);
    do {
        limits->quota = tighter(limits->quota, group_quota(folder));
        limits->cpuset = tighter(limits->cpuset, group_cpuset(folder));
    } while (cgroup_to_parent(folder, mount));
}

static const char *cpu_mount(const char *line)
{
    if (strstr(line, ":cpu,") || strstr(line, ":cpu:") || strstr(line, ",cpu:"))
        return "/sys/fs/cgroup/cpu";
    return strstr(line, ":cpuset:") ? "/sys/fs/cgroup/cpuset" : NULL;
}

bool cores_read_affinity(cpu_set_t *cores)
{
    if (sched_getaffinity(0, sizeof *cores, cores) != 0)
        return false;
    DIR *threads = opendir("/proc/self/task");

    for (const struct dirent *each; threads && (each = readdir(threads));) {
        pid_t thread = (pid_t)strtol(each->d_name, NULL, 10); /* "." reads as 0: this thread */
        cpu_set_t its_cores;

        if (sched_getaffinity(thread, sizeof its_cores, &its_cores) == 0)
            CPU_OR(cores, cores, &its_cores);
    }
    if (threads)
        closedir(threads);
    return true;
}

struct core_limits cores_read_limits(void)
{
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    struct core_limits limits = {.online = (unsigned)MAX(1, online),
                                 .local_ranks = (unsigned)host_local_rank_count()};

    cores_update_limits(&limits);
    return limits;
}

void cores_update_limits(struct core_limits *limits)
{
    cpu_set_t allowed;

    limits->quota = limits->cpuset = 0;
    for (struct own_cgroups own = {.v1_mount = cpu_mount}; cgroup_next_own(&own);)
        cores_apply_cgroup(own.mount, own.group, limits);
    limits->affinity =
        cores_read_affinity(&allowed) ? (unsigned)CPU_COUNT(&allowed) : limits->online;
}

unsigned cores_usable(struct core_limits limits)
{
    /* Where a launcher has bound each rank to cores of its own, the affinity mask is already this
     * rank's share. */
    unsigned shared =
        tighter(limits.online, tighter(limits.cpuset, limits.quota)) / limits.local_ranks;

    return MAX(1, MIN(limits.affinity, shared));
}

bool cores_parse_list(const char *list, cpu_set_t *cores)
{
    CPU_ZERO(cores);
    while (*list >= '0' && *list <= '9') {
        char *end;
        unsigned long first = strtoul(list, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;

        for (; first <= last && first < CPU_SETSIZE; first++)
            CPU_SET(first, cores);
        list = end + (*end == ',');
    }
    return CPU_COUNT(cores) > 0;
}
