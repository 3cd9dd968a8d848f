/*
 * What a launch's parameters give away, and which kernels the program has launched before. Only
 * run-ahead needs this. Any thread.
 */
#ifndef SHIM_CUDA_KERNELS_H
#define SHIM_CUDA_KERNELS_H

#include "shim/cuda/api.h"

/* As cuLaunchKernel takes them. All are NULL for a launch whose hook does not read them. */
struct launch {
    CUfunction kernel;
    void **values;
    void **extra;
};

/* Before the launch. Returns its further effects, and hands over the pinned memory that it names.
 */
unsigned kernels_examine(struct launch launch);

/* Before code is unloaded, since the driver uses its handles again. */
void kernels_forget(void);

#endif
