#include "common/host/cgroup.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "common/host/small_file.h"

bool cgroup_next_own(struct own_cgroups *own)
{
    char *start = own->rest ? NULL : own->lines;

    if (start)
        small_file_read("/proc/self/cgroup", start, sizeof own->lines);
    for (const char *line; (line = strtok_r(start, "\n", &own->rest)); start = NULL) {
        const char *group = strstr(line, ":/");

        /* Version 2 names no controller. */
        own->mount = strncmp(line, "0::", 3) == 0 ? "/sys/fs/cgroup" : own->v1_mount(line);
        if (group && own->mount) {
            own->group = group + 1;
            return true;
        }
    }
    return false;
}

bool cgroup_to_parent(char *folder, const char *mount)
{
    char *slash = strrchr(folder + strlen(mount), '/');

    if (slash)
        *slash = '\0';
    return slash != NULL;
}

bool cgroup_read(const char *folder, const char *name, char text[CGROUP_TEXT_BYTES])
{
    char path[PATH_MAX + 32];

    snprintf(path, sizeof path, "%s/%s", folder, name);
    return small_file_read(path, text, CGROUP_TEXT_BYTES) > 0;
}
