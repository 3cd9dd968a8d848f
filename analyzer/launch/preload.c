#include "analyzer/launch/preload.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyzer/base/diag.h"

#define LIBRARY_NAME "libslipstream.so"
#define NVTX_VARIABLE "NVTX_INJECTION64_PATH"
#define PRELOAD_SEPARATORS " :"

/* The loader splits LD_PRELOAD at the separators and expands $LIB and its like, with no escape. */
#define UNSAFE_IN_PRELOAD PRELOAD_SEPARATORS "$"

bool preload_find_library(char path[PATH_MAX])
{
    char self[PATH_MAX] = "";

    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0)
        self[0] = '\0';
    snprintf(path, PATH_MAX, "%s/lib/" LIBRARY_NAME, dirname(dirname(self)));
    return access(path, R_OK) == 0;
}

/* The link is to the library's folder, where the library looks for what it bundles. */
static bool link_from(const char *temporary, struct preload *preload)
{
    char folder[PATH_MAX - sizeof "/lib/" LIBRARY_NAME];
    char link[sizeof folder + sizeof "/lib" - 1];
    char real[PATH_MAX];

    if (!temporary || temporary[0] != '/' || strpbrk(temporary, UNSAFE_IN_PRELOAD))
        return false;
    snprintf(folder, sizeof folder, "%s/slipstream-XXXXXX", temporary);
    if (!mkdtemp(folder))
        return false;
    snprintf(link, sizeof link, "%s/lib", folder);
    memcpy(real, preload->library, sizeof real);
    /* A program that changes its user still starts children with this path. */
    if (chmod(folder, 0711) != 0 || symlink(dirname(real), link) != 0) {
        rmdir(folder);
        return false;
    }
    snprintf(preload->link_folder, sizeof preload->link_folder, "%s", folder);
    snprintf(preload->library, sizeof preload->library, "%s/" LIBRARY_NAME, link);
    return true;
}

bool preload_prepare(struct preload *preload)
{
    preload->link_folder[0] = '\0';
    if (!preload_find_library(preload->library)) {
        diag_error("cannot read %s; keep Slipstream's bin/ and lib/ side by side",
                   preload->library);
        return false;
    }
    if (!strpbrk(preload->library, UNSAFE_IN_PRELOAD) || link_from(getenv("TMPDIR"), preload) ||
        link_from("/tmp", preload))
        return true;
    diag_error("LD_PRELOAD cannot hold the path %s, and a link to it cannot be made: %s; set "
               "TMPDIR to a writable folder",
               preload->library, strerror(errno));
    return false;
}

void preload_release(const struct preload *preload)
{
    char library[PATH_MAX];

    if (!preload->link_folder[0])
        return;
    memcpy(library, preload->library, sizeof library);
    unlink(dirname(library));
    rmdir(preload->link_folder);
}

static bool names_shim(const char *path)
{
    const char *slash = strrchr(path, '/');

    return strcmp(slash ? slash + 1 : path, LIBRARY_NAME) == 0;
}

static bool append_to_variable(const char *name, const char *item)
{
    const char *old = getenv(name);
    char *joined;

    if (!old || !*old)
        return setenv(name, item, 1) == 0;
    if (asprintf(&joined, "%s:%s", old, item) < 0)
        return false;
    bool done = setenv(name, joined, 1) == 0;

    free(joined);
    return done;
}

bool preload_remove(void)
{
    const char *nvtx = getenv(NVTX_VARIABLE);
    const char *old = getenv("LD_PRELOAD");

    if (nvtx && names_shim(nvtx))
        unsetenv(NVTX_VARIABLE);
    if (!old || !strstr(old, LIBRARY_NAME))
        return true;
    char *list = strdup(old);
    char *rest = list;
    bool done = list != NULL;

    unsetenv("LD_PRELOAD");
    for (char *item; done && (item = strsep(&rest, PRELOAD_SEPARATORS));) {
        if (*item && !names_shim(item))
            done = append_to_variable("LD_PRELOAD", item);
    }
    free(list);
    return done;
}

bool preload_apply(const struct preload *preload, const struct target *target)
{
    /* AddressSanitizer's shared runtime refuses to start behind any preload. It is safe behind
     * this one, which replaces no allocator. */
    if (target->needs_asan && !append_to_variable("ASAN_OPTIONS", "verify_asan_link_order=0"))
        return false;
    /* Two copies of the shim in one process would each hook the other. */
    return preload_remove() && append_to_variable("LD_PRELOAD", preload->library) &&
           setenv(NVTX_VARIABLE, preload->library, 0) == 0;
}
