/* Finds a program as the shell would, and reads from its file whether a preload can reach it. */
#ifndef ANALYZER_LAUNCH_TARGET_H
#define ANALYZER_LAUNCH_TARGET_H

#include <limits.h>
#include <stdbool.h>

enum target_obstacle {
    OBSTACLE_NONE,
    OBSTACLE_STATIC,
    OBSTACLE_PRIVILEGED,
    OBSTACLE_FOREIGN,
};

struct target {
    char path[PATH_MAX];
    enum target_obstacle obstacle; /* of a script, that of its interpreter */
    bool needs_asan;
};

/* Returns 0, or prints why the program cannot run and returns an enum launch_failure. */
int target_find(const char *name, struct target *target);

/* Completes "the program ...". */
const char *target_obstacle_cause(enum target_obstacle obstacle);
const char *target_obstacle_remedy(enum target_obstacle obstacle);

#endif
