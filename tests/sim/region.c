/* The address ranges that the driver knows, and what it tells about a pointer. */
#include "tests/sim/entry.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <utlist.h>

/* Keeps allocations apart, so that a range which runs past one ends in nothing. */
enum {
    GAP_BYTES = 4096
};

static struct region *regions;

void *reserve_addresses(size_t bytes, int protection)
{
    void *start = mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        abort();
    return start;
}

static bool is_on_device(enum memory memory)
{
    return memory == MEMORY_DEVICE || memory == MEMORY_ARRAY;
}

struct region *region_add(struct region region)
{
    struct region *added = allocate(sizeof *added);
    *added = region;
    DL_PREPEND(regions, added);
    return added;
}

CUresult region_allocate(enum memory memory, size_t bytes, struct region **out)
{
    if (!bytes)
        return CUDA_ERROR_INVALID_VALUE;
    if (bytes > settings.memory_bytes && is_on_device(memory))
        return CUDA_ERROR_OUT_OF_MEMORY;
    regions_trim_pool();
    if (is_on_device(memory) && !device_take_memory(call.context->device, bytes))
        return CUDA_ERROR_OUT_OF_MEMORY;
    uint8_t *backing = reserve_addresses(bytes + GAP_BYTES, PROT_READ | PROT_WRITE);
    void *start = is_on_device(memory) ? reserve_addresses(bytes + GAP_BYTES, PROT_NONE) : backing;
    *out = region_add((struct region){
        .address = (uintptr_t)start,
        .bytes = bytes,
        .backing = backing,
        .memory = memory,
        .context = context_owner(call.context),
        .device = call.context->device,
        .access = CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
    });
    return CUDA_SUCCESS;
}

void region_remove(struct region *region)
{
    if (region->origin == ORIGIN_ALLOCATED || region->origin == ORIGIN_POOL) {
        munmap(region->backing, region->bytes + GAP_BYTES);
        if (is_on_device(region->memory)) {
            munmap((void *)region->address, region->bytes + GAP_BYTES);
            device_return_memory(region->device, region->bytes);
        }
    }
    if (region->pin)
        pin_destroy(region->pin);
    if (region->origin == ORIGIN_REGISTERED && settings.pins_pages)
        page_pin_destroy(region->backing);
    DL_DELETE(regions, region);
    deallocate(region);
}

struct region *region_overlapping(CUdeviceptr address, size_t bytes)
{
    struct region *region;
    DL_FOREACH (regions, region)
        if (address < region->address + region->bytes && region->address < address + bytes)
            return region;
    return NULL;
}

struct region *region_at(CUdeviceptr address)
{
    return region_overlapping(address, 1);
}

struct region *region_reusable(uint32_t stream_id, size_t bytes)
{
    struct region *region;
    DL_FOREACH (regions, region)
        if (region->freed_in_stream == stream_id && region->bytes == bytes)
            return region;
    return NULL;
}

uint8_t *region_bytes(CUdeviceptr address, size_t bytes)
{
    const struct region *first = region_at(address);
    for (const struct region *last = first; last && last->access;) {
        CUdeviceptr end = last->address + last->bytes;
        if (bytes <= end - address)
            return first->pin ? pin_bytes(first->pin, address, bytes)
                              : first->backing + (address - first->address);
        /* Only the mappings of one reservation join up. */
        const struct region *next = last->origin == ORIGIN_MAPPED ? region_at(end) : NULL;
        last = next && next->backing == last->backing + last->bytes ? next : NULL;
    }
    return NULL;
}

void regions_trim_pool(void)
{
    struct region *region, *next;
    DL_FOREACH_SAFE (regions, region, next)
        if (region->freed_in_stream && !queue_is_pending(region->freed_by_op))
            region_remove(region);
}

void regions_drop(CUcontext context)
{
    struct region *region, *next;
    DL_FOREACH_SAFE (regions, region, next)
        if (region->context == context)
            region_remove(region);
}

static CUmemorytype memory_type(const struct region *region)
{
    if (region->memory == MEMORY_PAGEABLE)
        return 0;
    return region->memory == MEMORY_PINNED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
}

static CUresult describe(const struct region *region, CUdeviceptr address,
                         CUpointer_attribute attribute, void *out)
{
    static char pool;
    bool known = region->memory != MEMORY_PAGEABLE;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        *(CUcontext *)out = region->origin == ORIGIN_POOL ? NULL : region->context;
        break;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *(unsigned *)out = memory_type(region);
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        *(CUdeviceptr *)out = known ? address : 0;
        break;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        *(void **)out = is_on_device(region->memory) ? NULL : (void *)address;
        break;
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
        *(unsigned *)out = region->sync_memops;
        break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        *(unsigned *)out = region->memory == MEMORY_MANAGED;
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        *(int *)out = region->device;
        break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        if (known)
            *(CUdeviceptr *)out = region->reservation ? region->reservation : region->address;
        break;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        if (known)
            *(size_t *)out = region->reservation ? region->reservation_bytes : region->bytes;
        break;
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
        *(unsigned *)out = region->access;
        break;
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        *(void **)out = region->origin == ORIGIN_POOL ? &pool : NULL;
        break;
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

ENTRY(cuPointerGetAttributes, , 7000, NEEDS_INIT,
      (unsigned count, CUpointer_attribute *attributes, void **out, CUdeviceptr address),
      (count, attributes, out, address))
{
    static const struct region unknown = {.device = CU_DEVICE_INVALID};
    const struct region *region = region_at(address);
    CUresult result = CUDA_SUCCESS;
    for (unsigned i = 0; i < count && !result; i++)
        result = describe(region ? region : &unknown, address, attributes[i], out[i]);
    return result;
}

ENTRY(cuPointerGetAttribute, , 4000, NEEDS_INIT,
      (void *out, CUpointer_attribute attribute, CUdeviceptr address), (out, attribute, address))
{
    const struct region *region = region_at(address);
    return region ? describe(region, address, attribute, out) : CUDA_ERROR_INVALID_VALUE;
}

ENTRY(cuPointerSetAttribute, , 6000, NEEDS_INIT,
      (const void *value, CUpointer_attribute attribute, CUdeviceptr address),
      (value, attribute, address))
{
    struct region *region = region_at(address);
    if (!region || attribute != CU_POINTER_ATTRIBUTE_SYNC_MEMOPS)
        return CUDA_ERROR_INVALID_VALUE;
    region->sync_memops = *(const unsigned *)value;
    return CUDA_SUCCESS;
}

ENTRY(cuMemGetAddressRange, _v2, 3020, NEEDS_CONTEXT,
      (CUdeviceptr * start, size_t *bytes, CUdeviceptr address), (start, bytes, address))
{
    const struct region *region = region_at(address);
    if (!region)
        return CUDA_ERROR_NOT_FOUND;
    if (start)
        *start = region->address;
    if (bytes)
        *bytes = region->bytes;
    return CUDA_SUCCESS;
}
