/* A library that is not the driver, with names that look like the driver's. */
#include <dlfcn.h>

int plugin_answer(void);
int plugin_finds_itself(void);
int plugin_finds_its_own_copy(void);
int cudnnCreate(void);
int cuMemcpyHtoD_v2_mine(void);
int cuMemcpyHtoD_v2(void);

int plugin_answer(void)
{
    return 42;
}

int plugin_finds_itself(void)
{
    int (*answer)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "plugin_answer");

    return answer ? answer() : 0;
}

int plugin_finds_its_own_copy(void)
{
    int (*copy)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "cuMemcpyHtoD_v2");

    return copy ? copy() : 0;
}

int cudnnCreate(void)
{
    return 7;
}

int cuMemcpyHtoD_v2_mine(void)
{
    return 8;
}

int cuMemcpyHtoD_v2(void)
{
    return 9;
}
