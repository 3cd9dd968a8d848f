/* Another interposer: wraps getuid through RTLD_NEXT, and adds 1000 to it. */
#include <dlfcn.h>
#include <unistd.h>

#define FOUND_ITSELF 99

uid_t getuid(void)
{
    static int depth;
    uid_t (*next)(void) = (uid_t(*)(void))dlsym(RTLD_NEXT, "getuid");

    if (depth++ > 0)
        _exit(FOUND_ITSELF);
    uid_t uid = next() + 1000;

    depth--;
    return uid;
}
