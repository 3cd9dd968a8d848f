#include "shim/cuda/pointer.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <utlist.h>

#include "shim/cuda/driver.h"
#include "shim/watch/mappings.h"

struct registration {
    uintptr_t start;
    size_t bytes;
    bool knows_file; /* looked up when first needed, since that is slow */
    uint64_t file;
    struct registration *next;
};

atomic_bool pointer_memory_is_shared;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct registration *registrations;
static atomic_bool ever_registered;
static atomic_bool registration_lost; /* out of memory: any range might hold one */
static atomic_bool ever_imported;

void pointer_note_imported(void)
{
    ever_imported = true;
}

void pointer_note_registered(uintptr_t start, size_t bytes)
{
    struct registration *added = malloc(sizeof *added);

    if (!added) {
        registration_lost = true;
        return;
    }
    *added = (struct registration){.start = start, .bytes = bytes};
    pthread_mutex_lock(&lock);
    LL_PREPEND(registrations, added);
    pthread_mutex_unlock(&lock);
    ever_registered = true;
}

void pointer_note_unregistered(uintptr_t start)
{
    struct registration *found;

    pthread_mutex_lock(&lock);
    LL_SEARCH_SCALAR(registrations, found, start, start);
    if (found)
        LL_DELETE(registrations, found);
    pthread_mutex_unlock(&lock);
    free(found);
}

static struct pointer ask_driver(CUdeviceptr address)
{
    struct pointer pointer = {.device = -1};
    unsigned type = 0;
    unsigned managed = 0;
    unsigned synchronous = 0;
    CUpointer_attribute attributes[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,    CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,    CU_POINTER_ATTRIBUTE_CONTEXT,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
        CU_POINTER_ATTRIBUTE_RANGE_SIZE,
    };
    void *values[] = {&type,
                      &managed,
                      &synchronous,
                      &pointer.context,
                      &pointer.device,
                      &pointer.range_start,
                      &pointer.range_bytes};

    if (driver.cuPointerGetAttributes(sizeof values / sizeof *values, attributes, values,
                                      address) != CUDA_SUCCESS)
        return (struct pointer){.device = -1};
    if (managed)
        pointer.kind = MEMORY_MANAGED;
    else if (type == CU_MEMORYTYPE_HOST)
        pointer.kind = MEMORY_PINNED;
    else if (type == CU_MEMORYTYPE_DEVICE)
        pointer.kind = MEMORY_DEVICE;
    else if (type == 0 && pointer.range_bytes == 0) /* a range is a hole in a reservation */
        pointer.kind = MEMORY_PAGEABLE;
    pointer.always_synchronous = synchronous != 0;
    return pointer;
}

bool pointer_ask_if_pinned(CUdeviceptr address)
{
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    unsigned type = 0;
    void *value = &type;

    return driver.cuPointerGetAttributes(1, &attribute, &value, address) != CUDA_SUCCESS ||
           type == CU_MEMORYTYPE_HOST;
}

bool pointer_ask_if_pageable(CUdeviceptr address)
{
    return ask_driver(address).kind == MEMORY_PAGEABLE;
}

static bool may_map_file(struct registration *registration, uint64_t file)
{
    uintptr_t start = registration->start;

    if (!registration->knows_file)
        registration->file = mappings_file((struct range){start, start + registration->bytes});
    registration->knows_file = true;
    return registration->file != FILE_NONE &&
           (registration->file == file || registration->file == FILE_UNKNOWN ||
            file == FILE_UNKNOWN);
}

bool pointer_may_have_aliases(void)
{
    return ever_imported || ever_registered;
}

/* Only a file's pages, or shared memory's, can be mapped twice. */
bool pointer_may_alias_pinned(struct range range)
{
    bool may_alias = ever_imported;

    if (!pointer_may_have_aliases())
        return false;
    uint64_t file = mappings_file(range);

    if (file == FILE_NONE)
        return false;
    pthread_mutex_lock(&lock);
    for (struct registration *r = registrations; r && !may_alias; r = r->next)
        may_alias = may_map_file(r, file);
    pthread_mutex_unlock(&lock);
    return may_alias;
}

/* The start of a registration inside the range, or 0. */
static uintptr_t registration_within(uintptr_t start, size_t bytes)
{
    uintptr_t found = 0;

    pthread_mutex_lock(&lock);
    for (const struct registration *r = registrations; r && !found; r = r->next) {
        if (r->start - start < bytes)
            found = r->start;
    }
    pthread_mutex_unlock(&lock);
    return found;
}

struct pointer pointer_classify(CUdeviceptr address, size_t bytes)
{
    struct pointer pointer = ask_driver(address);
    uintptr_t inside;

    if (pointer.kind != MEMORY_PAGEABLE)
        return pointer;
    if (registration_lost)
        pointer.kind = MEMORY_PINNED;
    while (ever_registered && (inside = registration_within(address, bytes))) {
        if (!pointer_ask_if_pageable(inside)) {
            pointer.kind = MEMORY_PINNED;
            break;
        }
        pointer_note_unregistered(inside); /* it ended with its context */
    }
    return pointer;
}

/* A reservation may have holes, and mappings that grant no access. */
static bool mapped_throughout(CUdeviceptr address, CUdeviceptr end)
{
    while (address < end) {
        CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_ACCESS_FLAGS;
        unsigned access = 0;
        void *value = &access;
        CUdeviceptr start;
        size_t bytes;

        if (driver.cuPointerGetAttributes(1, &attribute, &value, address) != CUDA_SUCCESS ||
            access != CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE ||
            driver.cuMemGetAddressRange_v2(&start, &bytes, address) != CUDA_SUCCESS ||
            start + bytes <= address)
            return false;
        address = start + bytes;
    }
    return true;
}

bool pointer_covers(const struct pointer *pointer, CUdeviceptr address, size_t bytes)
{
    size_t offset = address - pointer->range_start;

    if (offset > pointer->range_bytes || bytes > pointer->range_bytes - offset)
        return false;
    return pointer->context || mapped_throughout(address, address + bytes);
}
