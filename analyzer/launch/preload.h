/* Finds libslipstream.so beside this command and puts it into a child's environment. */
#ifndef ANALYZER_LAUNCH_PRELOAD_H
#define ANALYZER_LAUNCH_PRELOAD_H

#include <limits.h>
#include <stdbool.h>

#include "analyzer/launch/target.h"

struct preload {
    char library[PATH_MAX];     /* a path that LD_PRELOAD can hold */
    char link_folder[PATH_MAX]; /* temporary; empty unless the real path needed a link */
};

/* Writes where the library belongs, and returns whether it is there. Prints nothing. */
bool preload_find_library(char path[PATH_MAX]);

/* Prints the reason when it fails. Release in either case; a zeroed preload may be released. */
bool preload_prepare(struct preload *preload);
void preload_release(const struct preload *preload);

/* Both change this process's environment, so call them between fork and exec. Other preloads
 * stay, and stay first. They fail only for lack of memory. */
bool preload_apply(const struct preload *preload, const struct target *target);
bool preload_remove(void);

#endif
