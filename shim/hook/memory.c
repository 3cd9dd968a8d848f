/*
 * The entry points that take, share and free memory. Those that take device memory are hooked so
 * that our landing memory is given back, and the call repeated, when they run out.
 */
#include "shim/base/settings.h"
#include "shim/copy/ahead/ahead.h"
#include "shim/copy/context.h"
#include "shim/cuda/driver.h"
#include "shim/cuda/pointer.h"
#include "shim/hook/call.h"

#define TAKES_MEMORY .is_passive = true
#define SHARES_MEMORY .shares_memory = true

static void count_landing_as_free(struct call *call, CUresult result)
{
    size_t *free_bytes = call->meaning.subject;
    CUdevice device;

    if (result == CUDA_SUCCESS && free_bytes && driver.cuCtxGetDevice(&device) == CUDA_SUCCESS)
        *free_bytes += context_landing_bytes(device);
}

/* A module's variable may be managed, and a pool may be the host's. */
static void note_what_the_host_can_see(struct call *call, CUresult result)
{
    const CUdeviceptr *address = call->meaning.subject;

    if (settings.mode == MODE_AHEAD && result == CUDA_SUCCESS && address && *address &&
        pointer_classify(*address, 1).kind != MEMORY_DEVICE)
        ahead_keep_waits(REASON_SHARED_MEMORY);
}

#define MAY_SHARE(address) .subject = (address), .after = note_what_the_host_can_see

/* The driver pins pages in a way that cannot wait for a guard. */
static void before_registering(struct call *call)
{
    ahead_release_pages((uintptr_t)call->meaning.subject, call->meaning.subject_bytes);
}

static void registered(struct call *call, CUresult result)
{
    if (result == CUDA_SUCCESS)
        pointer_note_registered((uintptr_t)call->meaning.subject, call->meaning.subject_bytes);
}

static void unregistered(struct call *call, CUresult result)
{
    if (result == CUDA_SUCCESS)
        pointer_note_unregistered((uintptr_t)call->meaning.subject);
}

#define HOST_REGISTER(name)                                                                        \
    HOOK(name, (void *start, size_t bytes, unsigned flags), (start, bytes, flags), SHARES_MEMORY,  \
         .subject = start, .subject_bytes = bytes, .before = before_registering,                   \
         .after = registered)

#define IPC_OPEN(name)                                                                             \
    HOOK(name, (CUdeviceptr * address, CUipcMemHandle handle, unsigned flags),                     \
         (address, handle, flags), SHARES_MEMORY)

/* clang-format off */
HOOK(cuMemGetInfo_v2, (size_t *free_bytes, size_t *total_bytes), (free_bytes, total_bytes),
     .is_passive = true, .subject = free_bytes, .after = count_landing_as_free)

HOOK(cuMemAlloc_v2, (CUdeviceptr *address, size_t bytes), (address, bytes), TAKES_MEMORY)
HOOK(cuMemAllocPitch_v2,
     (CUdeviceptr *address, size_t *pitch, size_t width, size_t rows, unsigned element_bytes),
     (address, pitch, width, rows, element_bytes), TAKES_MEMORY)
HOOK_PAIR(cuMemAllocAsync, _ptsz, (CUdeviceptr *address, size_t bytes, CUstream stream),
          (address, bytes, stream), ON_STREAM(stream))
HOOK_PAIR(cuMemAllocFromPoolAsync, _ptsz,
          (CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream),
          (address, bytes, pool, stream), ON_STREAM(stream), MAY_SHARE(address))
HOOK(cuMemCreate,
     (CUmemGenericAllocationHandle *handle, size_t bytes, const CUmemAllocationProp *wanted,
      unsigned long long flags),
     (handle, bytes, wanted, flags), TAKES_MEMORY,
     .shares_memory = wanted && wanted->location.type != CU_MEM_LOCATION_TYPE_DEVICE)
HOOK(cuMemPoolCreate, (CUmemoryPool *pool, const CUmemPoolProps *wanted), (pool, wanted),
     TAKES_MEMORY,
     .shares_memory = wanted && (wanted->location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
                                 wanted->handleTypes != CU_MEM_HANDLE_TYPE_NONE))
HOOK(cuArrayCreate_v2, (CUarray *array, const CUDA_ARRAY_DESCRIPTOR *wanted), (array, wanted),
     TAKES_MEMORY)
HOOK(cuArray3DCreate_v2, (CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *wanted), (array, wanted),
     TAKES_MEMORY)
HOOK(cuMipmappedArrayCreate,
     (CUmipmappedArray *array, const CUDA_ARRAY3D_DESCRIPTOR *wanted, unsigned levels),
     (array, wanted, levels), TAKES_MEMORY)
HOOK(cuCtxSetLimit, (CUlimit limit, size_t value), (limit, value), .observes = true)
HOOK(cuModuleLoad, (CUmodule *module, const char *path), (module, path), TAKES_MEMORY)
HOOK(cuModuleLoadData, (CUmodule *module, const void *image), (module, image), TAKES_MEMORY)
HOOK(cuModuleLoadFatBinary, (CUmodule *module, const void *image), (module, image), TAKES_MEMORY)
HOOK(cuModuleLoadDataEx,
     (CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values),
     (module, image, count, options, values), TAKES_MEMORY)
HOOK(cuModuleGetFunction, (CUfunction *function, CUmodule module, const char *name),
     (function, module, name), TAKES_MEMORY)
HOOK(cuLibraryGetModule, (CUmodule *module, CUlibrary library), (module, library), TAKES_MEMORY)
HOOK(cuKernelGetFunction, (CUfunction *function, CUkernel kernel), (function, kernel), TAKES_MEMORY)
HOOK(cuGraphInstantiateWithFlags, (CUgraphExec *ready, CUgraph graph, unsigned long long flags),
     (ready, graph, flags), TAKES_MEMORY)
HOOK_PAIR(cuGraphInstantiateWithParams, _ptsz,
          (CUgraphExec *ready, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *wanted),
          (ready, graph, wanted), TAKES_MEMORY)
HOOK_PAIR(cuGraphUpload, _ptsz, (CUgraphExec graph, CUstream stream), (graph, stream),
          ON_STREAM(stream))

HOOK(cuMemAllocHost_v2, (void **address, size_t bytes), (address, bytes), SHARES_MEMORY)
HOOK(cuMemHostAlloc, (void **address, size_t bytes, unsigned flags), (address, bytes, flags),
     SHARES_MEMORY)
HOST_REGISTER(cuMemHostRegister)
HOST_REGISTER(cuMemHostRegister_v2)
HOOK(cuMemHostUnregister, (void *start), (start),
     .kind = CALL_FREE, .subject = start, .after = unregistered)
HOOK(cuMemAllocManaged, (CUdeviceptr *address, size_t bytes, unsigned flags),
     (address, bytes, flags), SHARES_MEMORY)
HOOK(cuLibraryGetManaged,
     (CUdeviceptr *address, size_t *bytes, CUlibrary library, const char *name),
     (address, bytes, library, name), SHARES_MEMORY)
HOOK(cuModuleGetGlobal_v2, (CUdeviceptr *address, size_t *bytes, CUmodule module, const char *name),
     (address, bytes, module, name), TAKES_MEMORY, MAY_SHARE(address))
HOOK(cuLibraryGetGlobal,
     (CUdeviceptr *address, size_t *bytes, CUlibrary library, const char *name),
     (address, bytes, library, name), TAKES_MEMORY, MAY_SHARE(address))
HOOK(cuIpcGetMemHandle, (CUipcMemHandle *handle, CUdeviceptr address), (handle, address),
     SHARES_MEMORY)
IPC_OPEN(cuIpcOpenMemHandle)
IPC_OPEN(cuIpcOpenMemHandle_v2)
HOOK(cuMemExportToShareableHandle,
     (void *shared, CUmemGenericAllocationHandle handle, CUmemAllocationHandleType type,
      unsigned long long flags),
     (shared, handle, type, flags), SHARES_MEMORY)
HOOK(cuMemImportFromShareableHandle,
     (CUmemGenericAllocationHandle *handle, void *shared, CUmemAllocationHandleType type),
     (handle, shared, type), SHARES_MEMORY)
HOOK(cuMemPoolImportPointer,
     (CUdeviceptr *address, CUmemoryPool pool, CUmemPoolPtrExportData *shared),
     (address, pool, shared), SHARES_MEMORY)
HOOK(cuImportExternalMemory,
     (CUexternalMemory *memory, const CUDA_EXTERNAL_MEMORY_HANDLE_DESC *source), (memory, source),
     SHARES_MEMORY)
HOOK_PAIR(cuGraphicsMapResources, _ptsz,
          (unsigned count, CUgraphicsResource *resources, CUstream stream),
          (count, resources, stream), SHARES_MEMORY)

HOOK(cuMemFree_v2, (CUdeviceptr address), (address), .kind = CALL_FREE)
HOOK(cuMemFreeHost, (void *address), (address), .kind = CALL_FREE)
HOOK_PAIR(cuMemFreeAsync, _ptsz, (CUdeviceptr address, CUstream stream), (address, stream),
          ON_STREAM(stream))

/* These take away what queued work may still use, without waiting for it. */
HOOK(cuMemUnmap, (CUdeviceptr address, size_t bytes), (address, bytes), .observes = true)
HOOK(cuMemSetAccess,
     (CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access, size_t count),
     (address, bytes, access, count), .observes = true)
HOOK(cuArrayDestroy, (CUarray array), (array), .observes = true)
HOOK(cuMipmappedArrayDestroy, (CUmipmappedArray array), (array), .observes = true)
HOOK(cuTexObjectDestroy, (CUtexObject texture), (texture), .observes = true)
HOOK(cuSurfObjectDestroy, (CUsurfObject surface), (surface), .observes = true)
HOOK(cuModuleUnload, (CUmodule module), (module), .observes = true)
HOOK(cuLibraryUnload, (CUlibrary library), (library), .observes = true)
/* clang-format on */
