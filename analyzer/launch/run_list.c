#include "analyzer/launch/run_list.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analyzer/base/diag.h"

static bool create_in(const char *folder, struct run_list *list)
{
    char absolute[PATH_MAX];

    if (!folder || !realpath(folder, absolute) ||
        snprintf(list->path, sizeof list->path, "%s/.slipstream-run-XXXXXX", absolute) >= PATH_MAX)
        return false;
    list->fd = mkostemp(list->path, O_CLOEXEC);
    return list->fd >= 0;
}

void run_list_create(const char *folder, struct run_list *list)
{
    if (create_in(folder, list) || create_in(getenv("TMPDIR"), list) || create_in("/tmp", list) ||
        create_in(".", list))
        return;
    list->path[0] = '\0';
    diag_warning("cannot create a temporary file (%s), so traces will go unnoticed; set TMPDIR",
                 strerror(errno));
}

/* Rank 2 comes before rank 10. */
static int compare_paths(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

static bool add_counters(const char *entry, struct run_counters *sum)
{
    struct counters part;

    if (!counters_from_text(entry, &part))
        return false;
    sum->processes++;
    sum->saved_ns += counters_saved_ns(&part);
    sum->cpu_ns += part.cpu_ns;
    sum->lacked_userfaultfd += part.lacked_userfaultfd;
    sum->in_place_pins += part.in_place_pins;
    for (enum direction direction = 0; direction < direction_count; direction++) {
        struct copy_count rewritten = counters_rewritten(&part, direction);

        copy_count_add(&sum->rewritten, &rewritten);
    }
    for (int reason = 0; reason < reason_count; reason++)
        copy_count_add(&sum->passed_for[reason], &part.passed_for[reason]);
    return true;
}

bool run_list_read(const struct run_list *list, char ***traces, size_t *count,
                   struct run_counters *counters)
{
    /* Opening by name makes NFS show what other machines wrote. The descriptor serves when the
     * program has emptied the temporary folder. */
    FILE *file = list->path[0] ? fopen(list->path, "re") : NULL;
    char *entry = NULL;
    size_t entry_bytes = 0;
    bool has_entry = false;

    *traces = NULL;
    *count = 0;
    if (!file && list->path[0])
        file = fdopen(dup(list->fd), "r");
    if (!file)
        return false;
    while (getdelim(&entry, &entry_bytes, '\0', file) > 0) {
        has_entry = true;
        if (add_counters(entry, counters) || access(entry, F_OK) != 0)
            continue;
        char **grown = reallocarray(*traces, *count + 1, sizeof *grown);

        if (!grown)
            break;
        *traces = grown;
        grown[(*count)++] = entry;
        entry = NULL;
    }
    free(entry);
    fclose(file);
    if (*count > 1)
        qsort(*traces, *count, sizeof **traces, compare_paths);
    return has_entry;
}

void run_list_remove(struct run_list *list)
{
    if (!list->path[0])
        return;
    unlink(list->path);
    close(list->fd);
    list->path[0] = '\0';
}
