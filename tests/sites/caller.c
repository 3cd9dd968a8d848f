/* Calls the runtime from three kinds of place. The test finds each by its comment. */
#include "tests/sites/cuda_runtime.h"

static volatile int failures;

__attribute__((always_inline)) static inline void inlined_upload(void)
{
    failures += cudaMemcpyToSymbol(); /* site: inlined_upload */
}

__attribute__((noinline)) static void cudaMemcpyChecked(void)
{
    failures += cudaMemcpy(); /* site: cudaMemcpyChecked */
}

int main(void)
{
    failures += cudaMemcpy(); /* site: main */
    inlined_upload();
    cudaMemcpyChecked();
    return failures;
}
