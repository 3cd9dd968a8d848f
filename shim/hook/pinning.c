/* The entry points that pin host memory, free it, or give the device an address in it. */
#include "shim/cuda/driver.h"
#include "shim/cuda/pinned.h"
#include "shim/cuda/pointer.h"
#include "shim/events/events.h"
#include "shim/hook/call.h"
#include "shim/watch/gate.h"

/* The subject of these calls. */
struct pinning {
    void *const *start;
    size_t bytes;
    bool is_plain;                       /* see pinned.h */
    CUmemGenericAllocationHandle mapped; /* for cuMemMap */
    bool was_followed;                   /* for a call that frees it */
};

static struct range range_of(const struct call *call)
{
    const struct pinning *pinning = call->info.subject;
    uintptr_t start = (uintptr_t)*pinning->start;

    return (struct range){start, start + pinning->bytes};
}

static void before_pinning(struct call *call)
{
    (void)call;
    pointer_memory_is_shared = true;
}

static void after_pinning(struct call *call, CUresult result)
{
    const struct pinning *pinning = call->info.subject;

    if (result == CUDA_SUCCESS && pinned_is_followed)
        pinned_add(range_of(call), pinning->is_plain);
}

/* The driver pins pages in a way that cannot wait for one that lies aside. */
static void before_registering(struct call *call)
{
    before_pinning(call);
    gate_enter(range_of(call));
    program_raise((struct program_event){.kind = PROGRAM_REMAPS, .range = range_of(call)});
}

static void after_registering(struct call *call, CUresult result)
{
    gate_leave();
    if (result == CUDA_SUCCESS)
        pointer_note_registered(range_of(call).start, range_bytes(range_of(call)));
    after_pinning(call, result);
}

static void after_mapping(struct call *call, CUresult result)
{
    const struct pinning *pinning = call->info.subject;
    CUmemAllocationProp properties;

    if (result != CUDA_SUCCESS || !pinned_is_followed || !pointer_memory_is_shared)
        return;
    if (!driver.cuMemGetAllocationPropertiesFromHandle ||
        driver.cuMemGetAllocationPropertiesFromHandle(&properties, pinning->mapped) !=
            CUDA_SUCCESS ||
        properties.location.type != CU_MEM_LOCATION_TYPE_DEVICE)
        after_pinning(call, result);
}

/* Not afterwards: by then another thread may have been given the same addresses. */
static void before_freeing(struct call *call)
{
    struct pinning *pinning = call->info.subject;

    pinning->was_followed = pinned_is_followed && pinned_remove(range_of(call));
}

static void after_freeing(struct call *call, CUresult result)
{
    const struct pinning *pinning = call->info.subject;

    if (result != CUDA_SUCCESS && pinning->was_followed)
        pinned_lose_track();
}

static void after_unregistering(struct call *call, CUresult result)
{
    if (result == CUDA_SUCCESS)
        pointer_note_unregistered(range_of(call).start);
    after_freeing(call, result);
}

static void after_asking(struct call *call, CUresult result)
{
    if (result == CUDA_SUCCESS && pinned_is_followed)
        pinned_note_asked((uintptr_t)call->info.subject);
}

/* Every kind of resource starts with its address or handle. */
static void after_making_texture(struct call *call, CUresult result)
{
    const CUDA_RESOURCE_DESC *memory = call->info.subject;

    if (result == CUDA_SUCCESS && pinned_is_followed)
        pinned_search(&memory->res, sizeof(CUdeviceptr), true);
}

#define PINNING(...) .subject = (&(struct pinning){__VA_ARGS__})

#define HOST_REGISTER(name)                                                                        \
    HOOK(name, (void *start, size_t bytes, unsigned flags), (start, bytes, flags),                 \
         PINNING(&start, bytes, .is_plain = !(flags & CU_MEMHOSTREGISTER_IOMEMORY)),               \
         .before = before_registering, .after = after_registering)

/* clang-format off */
HOOK(cuMemAllocHost_v2, (void **start, size_t bytes), (start, bytes),
     PINNING(start, bytes, .is_plain = true), .before = before_pinning, .after = after_pinning)
HOOK(cuMemHostAlloc, (void **start, size_t bytes, unsigned flags), (start, bytes, flags),
     PINNING(start, bytes, .is_plain = !(flags & CU_MEMHOSTALLOC_WRITECOMBINED)),
     .before = before_pinning, .after = after_pinning)
HOOK(cuMemFreeHost, (void *start), (start),
     PINNING(&start, .bytes = 1), .before = before_freeing, .after = after_freeing)

HOST_REGISTER(cuMemHostRegister)
HOST_REGISTER(cuMemHostRegister_v2)
HOOK(cuMemHostUnregister, (void *start), (start),
     PINNING(&start, .bytes = 1), .before = before_freeing, .after = after_unregistering)

HOOK(cuMemCreate,
     (CUmemGenericAllocationHandle *handle, size_t bytes, const CUmemAllocationProp *wanted,
      unsigned long long flags),
     (handle, bytes, wanted, flags),
     .before = wanted && wanted->location.type != CU_MEM_LOCATION_TYPE_DEVICE ? before_pinning
                                                                              : NULL)
HOOK(cuMemMap,
     (CUdeviceptr start, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
      unsigned long long flags),
     (start, bytes, offset, handle, flags),
     PINNING(&(void *){(void *)start}, bytes, .mapped = handle), .after = after_mapping)
HOOK(cuMemUnmap, (CUdeviceptr start, size_t bytes), (start, bytes),
     PINNING(&(void *){(void *)start}, .bytes = bytes),
     .before = before_freeing, .after = after_freeing)

HOOK(cuMemHostGetDevicePointer_v2, (CUdeviceptr *address, void *start, unsigned flags),
     (address, start, flags), .subject = start, .after = after_asking)
HOOK(cuTexObjectCreate,
     (CUtexObject *texture, const CUDA_RESOURCE_DESC *memory, const CUDA_TEXTURE_DESC *sampling,
      const CUDA_RESOURCE_VIEW_DESC *view),
     (texture, memory, sampling, view),
     .subject = (void *)(uintptr_t)memory, .after = after_making_texture)
/* clang-format on */
