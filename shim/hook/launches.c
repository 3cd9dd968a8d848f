/* The usual ways to launch a kernel. These hooks are typed so that their fast path is inline. */
#include "shim/hook/call.h"

#define GRID_PARAMETERS                                                                            \
    CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,        \
        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream
#define GRID_ARGUMENTS                                                                             \
    kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream

/* clang-format off */
HOOK_PAIR(cuLaunchKernel, _ptsz, (GRID_PARAMETERS, void **values, void **extra),
          (GRID_ARGUMENTS, values, extra), .handle = stream, .launch = {kernel, values, extra})
HOOK_PAIR(cuLaunchCooperativeKernel, _ptsz, (GRID_PARAMETERS, void **values),
          (GRID_ARGUMENTS, values), .handle = stream, .launch = {kernel, values, NULL})
HOOK_PAIR(cuLaunchKernelEx, _ptsz,
          (const CUlaunchConfig *config, CUfunction kernel, void **values, void **extra),
          (config, kernel, values, extra), .handle = config ? config->hStream : NULL,
          .launch = {kernel, values, extra})
/* clang-format on */
