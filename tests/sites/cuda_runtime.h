/* Stands in for the toolkit's header of this name, with its inline wrappers. */
#ifndef TESTS_SITES_CUDA_RUNTIME_H
#define TESTS_SITES_CUDA_RUNTIME_H

/* Prints the stack: one offset into the program for each return address. */
int cudaMemcpy(void);

__attribute__((always_inline)) static inline int cudaMemcpyToSymbol(void)
{
    return cudaMemcpy();
}

#endif
