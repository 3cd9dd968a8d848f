/* How many cores this process may keep busy. Any thread may ask; what cannot be read is no limit.
 */
#ifndef COMMON_HOST_CORES_H
#define COMMON_HOST_CORES_H

#include <sched.h>
#include <stdbool.h>

struct core_limits {
    unsigned online;      /* cores of the machine */
    unsigned affinity;    /* cores that some thread of the process may run on */
    unsigned cpuset;      /* cores in the cgroup's cpuset, which its ranks share; 0 for none */
    unsigned quota;       /* the cgroup's CPU quota in whole cores; 0 for none */
    unsigned local_ranks; /* ranks of this job on this machine; at least 1 */
};

struct core_limits cores_read_limits(void);

/* Reads again what can change while the process runs. Does not look at the environment. */
void cores_update_limits(struct core_limits *limits);

/* The cores of all the process's threads: one thread's binding does not confine the others. */
bool cores_read_affinity(cpu_set_t *cores);

/* This process's fair share, at least 1. Pure. */
unsigned cores_usable(struct core_limits limits);

/* Tightens the quota and the cpuset by each group from `group` up to the root, at `mount`. */
void cores_apply_cgroup(const char *mount, const char *group, struct core_limits *limits);

/* Parses a list such as "0-3,8". Returns false if it holds no core. Pure. */
bool cores_parse_list(const char *list, cpu_set_t *cores);

#endif
