/*
 * Preloaded beside the shim, this fails one of the shim's own requests for memory or a thread.
 *
 *   FAIL_KIND   heap, map or thread
 *   FAIL_CALL   the Nth request of that kind fails, or
 *   FAIL_SITE   the first request from the Nth place in the code to make one; with neither, all do
 */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t nmemb, size_t size);
void *__libc_realloc(void *ptr, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

enum {
    MAX_SITES = 1024
};

static uintptr_t shim_start, shim_end;
static const char *failing_kind;
static unsigned long failing_call, failing_site;

static int find_shim(struct dl_phdr_info *object, size_t bytes, void *unused)
{
    (void)bytes;
    (void)unused;
    for (int i = 0; i < object->dlpi_phnum && strstr(object->dlpi_name, "libslipstream.so"); i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            shim_start = object->dlpi_addr + segment->p_vaddr;
            shim_end = shim_start + segment->p_memsz;
        }
    }
    return 0;
}

static unsigned long number(const char *variable)
{
    const char *text = getenv(variable);
    return text ? strtoul(text, NULL, 10) : 0;
}

__attribute__((constructor)) static void start(void)
{
    failing_kind = getenv("FAIL_KIND");
    failing_call = number("FAIL_CALL");
    failing_site = number("FAIL_SITE");
    if (failing_kind)
        dl_iterate_phdr(find_shim, NULL);
}

static bool is_chosen(const void *site)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static const void *sites[MAX_SITES];
    static unsigned long calls, site_count;
    pthread_mutex_lock(&lock);
    unsigned long i = 0;
    while (i < site_count && sites[i] != site)
        i++;
    bool is_new = i == site_count && site_count < MAX_SITES;
    if (is_new)
        sites[site_count++] = site;
    bool chosen = ++calls == failing_call || (is_new && site_count == failing_site);
    pthread_mutex_unlock(&lock);
    return chosen;
}

static bool should_fail(const char *kind, const void *site)
{
    static const char line[] = "injected a failure\n";
    if ((uintptr_t)site - shim_start >= shim_end - shim_start || strcmp(kind, failing_kind) != 0)
        return false;
    if (failing_call || failing_site) {
        if (!is_chosen(site) || write(STDERR_FILENO, line, sizeof line - 1) < 0)
            return false;
    }
    errno = ENOMEM;
    return true;
}

#define FAILS(kind) should_fail(kind, __builtin_return_address(0))

void *malloc(size_t size)
{
    return FAILS("heap") ? NULL : __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
    return FAILS("heap") ? NULL : __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    return FAILS("heap") ? NULL : __libc_realloc(ptr, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return FAILS("heap") ? NULL : __libc_memalign(alignment, size);
}

char *strdup(const char *s)
{
    size_t bytes = strlen(s) + 1;
    char *copy = FAILS("heap") ? NULL : __libc_malloc(bytes);
    return copy ? memcpy(copy, s, bytes) : NULL;
}

void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    if (FAILS("map"))
        return MAP_FAILED;
    return (void *)syscall(SYS_mmap, addr, len, (long)prot, (long)flags, (long)fd, offset);
}

int pthread_create(pthread_t *newthread, const pthread_attr_t *attr, void *(*start_routine)(void *),
                   void *arg)
{
    if (FAILS("thread"))
        return EAGAIN;
    __typeof__(&pthread_create) next = dlsym(RTLD_NEXT, "pthread_create");
    return next(newthread, attr, start_routine, arg);
}
