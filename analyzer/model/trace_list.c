#include "analyzer/model/trace_list.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "analyzer/base/alloc.h"
#include "analyzer/base/diag.h"
#include "analyzer/base/idmap.h"
#include "analyzer/base/text.h"

#define SQLITE_MAGIC "SQLite format 3"

static bool looks_like_trace(const char *path)
{
    static const char *const endings[] = {".db", ".sqlite", ".json", ".json.gz", ".nsys-rep"};
    char head[sizeof SQLITE_MAGIC] = "";
    struct stat status;

    if (*text_base_name(path) == '.' || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        if (text_ends_with(path, endings[i]))
            return true;
    }
    FILE *file = fopen(path, "re");
    bool is_read = file && fread(head, sizeof head, 1, file) == 1;

    if (file)
        fclose(file);
    return is_read && memcmp(head, SQLITE_MAGIC, sizeof head) == 0;
}

static void add_once(struct trace_list *list, struct idmap *seen, const char *path)
{
    struct stat status;

    if (stat(path, &status) == 0) {
        uint64_t key = idmap_combine(status.st_dev, status.st_ino);

        if (idmap_get(seen, key) != NO_INDEX)
            return;
        idmap_put(seen, key, 0);
    }
    *ARRAY_APPEND(list->paths, list->count) = alloc_string(path);
}

static bool add_folder(struct trace_list *list, struct idmap *seen, const char *folder)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, versionsort);
    bool has_trace = false;

    if (count < 0) {
        diag_error("cannot list %s: %s; check its permissions", folder, strerror(errno));
        return false;
    }
    for (int i = 0; i < count; i++) {
        char *path = alloc_printf("%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/",
                                  entries[i]->d_name);

        if (looks_like_trace(path)) {
            add_once(list, seen, path);
            has_trace = true;
        }
        free(path);
        free(entries[i]);
    }
    free(entries);
    if (!has_trace)
        diag_error("%s holds no trace; name the folder that the traces were written to", folder);
    return has_trace;
}

bool trace_list_expand(struct trace_list *list, char *const *arguments, size_t argument_count)
{
    struct idmap seen = {0};
    struct stat status;
    bool is_good = true;

    *list = (struct trace_list){0};
    for (size_t i = 0; i < argument_count && is_good; i++) {
        if (stat(arguments[i], &status) == 0 && S_ISDIR(status.st_mode)) {
            list->has_folder = true;
            is_good = add_folder(list, &seen, arguments[i]);
        } else {
            add_once(list, &seen, arguments[i]);
        }
    }
    idmap_free(&seen);
    if (!is_good) {
        free_strings(list->paths, list->count);
        *list = (struct trace_list){0};
    }
    return is_good;
}
