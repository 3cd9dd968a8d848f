/* The entry points for memory whose arguments or results the shim reads. pinning.c has those for
 * pinned memory. */
#include "shim/copy/device/context.h"
#include "shim/cuda/driver.h"
#include "shim/cuda/pointer.h"
#include "shim/events/events.h"
#include "shim/hook/call.h"

static void count_landing_as_free(struct call *call, CUresult result)
{
    size_t *free_bytes = call->info.subject;
    CUdevice device;

    if (result == CUDA_SUCCESS && free_bytes && driver.cuCtxGetDevice(&device) == CUDA_SUCCESS)
        *free_bytes += context_landing_bytes(device);
}

/* A module's variable may be managed, and a pool may be the host's. */
static void check_address_for_sharing(struct call *call, CUresult result)
{
    const CUdeviceptr *address = call->info.subject;

    if (program_has_listeners() && result == CUDA_SUCCESS && address && *address &&
        pointer_classify(*address, 1).kind != MEMORY_DEVICE)
        program_raise(
            (struct program_event){.kind = PROGRAM_SHARES, .cause = REASON_SHARED_MEMORY});
}

#define MAY_SHARE(address) .subject = (address), .after = check_address_for_sharing

/* Typed because the handle is a structure. */
#define IPC_OPEN(name)                                                                             \
    HOOK(name, (CUdeviceptr * address, CUipcMemHandle handle, unsigned flags),                     \
         (address, handle, flags), .subject = address)

/* clang-format off */
HOOK(cuMemGetInfo_v2, (size_t *free_bytes, size_t *total_bytes), (free_bytes, total_bytes),
     .subject = free_bytes, .after = count_landing_as_free)

HOOK_PAIR(cuMemAllocFromPoolAsync, _ptsz,
          (CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream),
          (address, bytes, pool, stream), .handle = stream, MAY_SHARE(address))
HOOK(cuModuleGetGlobal_v2, (CUdeviceptr *address, size_t *bytes, CUmodule module, const char *name),
     (address, bytes, module, name), MAY_SHARE(address))
HOOK(cuLibraryGetGlobal,
     (CUdeviceptr *address, size_t *bytes, CUlibrary library, const char *name),
     (address, bytes, library, name), MAY_SHARE(address))
/* A library asks for that when another device is going to read the context's memory. */
HOOK(cuCtxSetFlags, (unsigned flags), (flags), .shares_memory = flags & CU_CTX_SYNC_MEMOPS)
HOOK(cuMemPoolCreate, (CUmemoryPool *pool, const CUmemPoolProps *wanted), (pool, wanted),
     .shares_memory = wanted && (wanted->location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
                                 wanted->handleTypes != CU_MEM_HANDLE_TYPE_NONE))

IPC_OPEN(cuIpcOpenMemHandle)
IPC_OPEN(cuIpcOpenMemHandle_v2)
/* clang-format on */
