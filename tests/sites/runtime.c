/* Stands in for the static CUDA runtime: its names, its order of functions and its mark. It is
 * built without debugging information, as the real one is. */
#include <dlfcn.h>
#include <execinfo.h>
#include <stdio.h>

#include "tests/sites/cuda_runtime.h"

#define MAX_FRAMES 16

const char runtime_mark[] = "/cudart.shm.%x";

static int libcudart_static_0123abcd(void)
{
    void *frames[MAX_FRAMES];
    int count = backtrace(frames, MAX_FRAMES);
    Dl_info program;
    Dl_info module;

    dladdr(runtime_mark, &program);
    for (int i = 0; i < count; i++) {
        if (dladdr(frames[i], &module) && module.dli_fbase == program.dli_fbase)
            printf("%td ", (char *)frames[i] - (char *)program.dli_fbase);
    }
    return putchar('\n') == EOF;
}

static int __cudart512(void)
{
    return libcudart_static_0123abcd();
}

int cudaMemcpy(void)
{
    return __cudart512();
}
