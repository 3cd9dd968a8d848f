/* Finds this process's cgroups, and reads their files. Allocates nothing; any thread. */
#ifndef COMMON_HOST_CGROUP_H
#define COMMON_HOST_CGROUP_H

#include <stdbool.h>

#define CGROUP_TEXT_BYTES 1024

/* Starts as zeros, but for `v1_mount`. */
struct own_cgroups {
    /* Where a line of version 1, "NUMBER:CONTROLLERS:GROUP", is mounted; NULL to skip it. */
    const char *(*v1_mount)(const char *line);
    const char *mount; /* these two are the current one's */
    const char *group;
    char *rest;
    char lines[4096];
};

/* Moves to the next of the process's cgroups. Returns false after the last. */
bool cgroup_next_own(struct own_cgroups *own);

/* Turns a group's folder into its parent's. Returns false at the root, which is `mount`. */
bool cgroup_to_parent(char *folder, const char *mount);

/* Returns false if the file is empty or cannot be read. */
bool cgroup_read(const char *folder, const char *name, char text[CGROUP_TEXT_BYTES]);

#endif
