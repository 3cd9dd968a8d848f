/* Looks symbols up in the ways that other interposers have broken, and prints what it sees. */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void show_error(const char *after)
{
    const char *error = dlerror();

    printf("%s: %s\n", after, error ? error : "no error");
}

static void show_owner(const char *name, void *address)
{
    Dl_info where;

    printf("%s: %s\n", name,
           address && dladdr(address, &where) ? basename(where.dli_fname) : "NULL");
}

static void show_errors(void *library)
{
    show_error("start");
    show_owner("absent", dlsym(library, "absent"));
    show_error("absent");
    show_error("read twice");
    printf("found %d\n", dlsym(library, "cuMemcpyDtoH_v2") != NULL);
    show_error("a hooked name that only a driver has");
    show_owner("absent", dlsym(RTLD_DEFAULT, "absent"));
    show_error("absent everywhere");
    errno = EDOM;
    void *found = dlsym(library, "cuMemcpyHtoD_v2");
    int error = errno;

    printf("found %d, errno %d\n", found != NULL, error);
    show_error("a hooked name that is present");
}

static int call(void *library, const char *name)
{
    int (*function)(void) = (int (*)(void))dlsym(library, name);

    return function ? function() : -1;
}

/* lookups local|global|deep|isolated|none LIBRARY, then any of: errors, uid, call=NAME,
 * own=NAME (through the library's handle), default=NAME, next=NAME. */
int main(int argc, char **argv)
{
    void *library = NULL;

    if (argc < 3)
        return 2;
    if (strcmp(argv[1], "isolated") == 0)
        library = dlmopen(LM_ID_NEWLM, argv[2], RTLD_NOW);
    else if (strcmp(argv[1], "none") != 0)
        library = dlopen(argv[2], RTLD_NOW | (strcmp(argv[1], "global") == 0 ? RTLD_GLOBAL : 0) |
                                      (strcmp(argv[1], "deep") == 0 ? RTLD_DEEPBIND : 0));
    if (!library && strcmp(argv[1], "none") != 0) {
        show_error("dlopen");
        return 1;
    }
    for (char **word = argv + 3; *word; word++) {
        char *name = *word;
        const char *verb = strsep(&name, "=");

        if (strcmp(verb, "errors") == 0)
            show_errors(library);
        else if (strcmp(verb, "uid") == 0)
            printf("uid: %u\n", getuid());
        else if (!name)
            return 2;
        else if (strcmp(verb, "call") == 0)
            printf("%s: %d\n", name, call(library, name));
        else if (strcmp(verb, "own") == 0)
            show_owner(name, dlsym(library, name));
        else
            show_owner(name, dlsym(strcmp(verb, "next") == 0 ? RTLD_NEXT : RTLD_DEFAULT, name));
    }
    return 0;
}
