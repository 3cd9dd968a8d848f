#include "shim/cuda/pinned.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "shim/base/addresses.h"
#include "shim/base/pages.h"
#include "shim/cuda/driver.h"
#include "shim/cuda/pointer.h"

#define SEARCHED_UPLOAD_BYTES (16 * KIB) /* more would slow small uploads down */

/* NVIDIA's libraries ask for the address of one such word for each of their handles. */
#define LIBRARY_FLAG_BYTES 4

/* Memory that the device knows by another address than the host has a block for each. */
struct block {
    struct range range;
    uintptr_t host_start;
    bool is_plain;
    bool is_handed;
};

bool pinned_is_followed;

static struct {
    pthread_mutex_t lock;
    struct block *blocks; /* in order of address; no two overlap */
    atomic_size_t count;
    size_t capacity;
    atomic_size_t handed;
    atomic_uintptr_t lowest; /* these two only ever widen, so they can be read without the lock */
    atomic_uintptr_t highest;
    atomic_bool is_lost;
    atomic_bool may_be_stale;
} pinned = {.lock = PTHREAD_MUTEX_INITIALIZER, .lowest = UINTPTR_MAX};

/* The first block that ends above the address, or `count`. */
static size_t first_above(uintptr_t address)
{
    size_t low = 0;

    for (size_t high = pinned.count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (pinned.blocks[middle].range.end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct block *block_meeting(struct range range)
{
    size_t index = first_above(range.start);

    return index < pinned.count && pinned.blocks[index].range.start < range.end
               ? &pinned.blocks[index]
               : NULL;
}

static bool remove_blocks(struct range host_starts)
{
    size_t count = pinned.count;
    size_t kept = 0;

    for (size_t i = 0; i < count; i++) {
        if (!range_holds(host_starts, pinned.blocks[i].host_start))
            pinned.blocks[kept++] = pinned.blocks[i];
        else if (pinned.blocks[i].is_handed)
            pinned.handed--;
    }
    pinned.count = kept;
    return kept < count;
}

static void insert(struct block added)
{
    if (pinned.count == pinned.capacity) {
        size_t capacity = 2 * pinned.capacity + 16;
        struct block *blocks = realloc(pinned.blocks, capacity * sizeof *blocks);

        if (!blocks) {
            pinned.is_lost = true;
            return;
        }
        pinned.blocks = blocks;
        pinned.capacity = capacity;
    }
    /* Two contexts may each register the same range, and either may end first. */
    if (block_meeting(added.range)) {
        pinned.is_lost = true;
        return;
    }
    size_t index = first_above(added.range.start);

    memmove(&pinned.blocks[index + 1], &pinned.blocks[index],
            (pinned.count - index) * sizeof added);
    pinned.blocks[index] = added;
    pinned.lowest = MIN(pinned.lowest, added.range.start);
    pinned.highest = MAX(pinned.highest, added.range.end);
    pinned.count++;
}

void pinned_add(struct range range, bool is_plain)
{
    CUdeviceptr alias = 0;

    if (range_bytes(range) == 0)
        return;
    if (driver.cuMemHostGetDevicePointer_v2)
        driver.cuMemHostGetDevicePointer_v2(&alias, (void *)range.start, 0);
    pthread_mutex_lock(&pinned.lock);
    insert((struct block){range, range.start, .is_plain = is_plain});
    if (alias && alias != range.start)
        insert((struct block){{alias, alias + range_bytes(range)}, range.start, .is_plain = false});
    pthread_mutex_unlock(&pinned.lock);
}

bool pinned_remove(struct range range)
{
    pthread_mutex_lock(&pinned.lock);
    bool removed = remove_blocks(range);

    pthread_mutex_unlock(&pinned.lock);
    return removed;
}

void pinned_lose_track(void)
{
    pinned.is_lost = true;
}

void pinned_note_ended_context(void)
{
    pinned.may_be_stale = true;
}

void pinned_drop_freed(void)
{
    CUdevice device;

    if (!pinned.may_be_stale || driver.cuCtxGetDevice(&device) != CUDA_SUCCESS)
        return;
    pthread_mutex_lock(&pinned.lock);
    pinned.may_be_stale = false;
    for (size_t i = pinned.count; i-- > 0;) {
        uintptr_t start = i < pinned.count ? pinned.blocks[i].host_start : 0;

        if (start && pointer_ask_if_pageable(start))
            remove_blocks((struct range){start, start + 1});
    }
    pthread_mutex_unlock(&pinned.lock);
}

bool pinned_any_unhanded(void)
{
    return pinned.count > pinned.handed;
}

bool pinned_any_handed(void)
{
    return pinned.handed > 0 || pinned.is_lost;
}

static void hand_over(struct block *block)
{
    pinned.handed += !block->is_handed;
    block->is_handed = true;
}

bool pinned_search(const void *start, size_t bytes, bool hands_over)
{
    struct range bounds = {pinned.lowest, pinned.highest};
    bool is_locked = false;
    bool found = false;
    uintptr_t word;

    for (struct range rest = {(uintptr_t)start, (uintptr_t)start + bytes};
         addresses_take_next(&rest, bounds, &word);) {
        if (!is_locked)
            pthread_mutex_lock(&pinned.lock);
        is_locked = true;
        struct block *block = block_meeting((struct range){word, word + 1});

        found |= block != NULL;
        if (block && hands_over)
            hand_over(block);
    }
    if (is_locked)
        pthread_mutex_unlock(&pinned.lock);
    return found;
}

void pinned_note_asked(uintptr_t address)
{
    pthread_mutex_lock(&pinned.lock);
    struct block *block = block_meeting((struct range){address, address + 1});

    if (block && range_bytes(block->range) > LIBRARY_FLAG_BYTES)
        hand_over(block);
    pthread_mutex_unlock(&pinned.lock);
}

static bool is_in_plain_block(struct range range)
{
    pthread_mutex_lock(&pinned.lock);
    const struct block *block = block_meeting(range);
    bool plain = block && block->is_plain;

    pthread_mutex_unlock(&pinned.lock);
    return plain;
}

void pinned_search_upload(struct range source, bool is_pinned)
{
    if (!is_pinned || is_in_plain_block(source))
        pinned_search((const void *)source.start, MIN(range_bytes(source), SEARCHED_UPLOAD_BYTES),
                      true);
}

bool pinned_meets(struct range range)
{
    if (!ranges_meet(range, (struct range){pinned.lowest, pinned.highest}))
        return pinned.is_lost;
    pthread_mutex_lock(&pinned.lock);
    bool meets = block_meeting(range) || pinned.is_lost;

    pthread_mutex_unlock(&pinned.lock);
    return meets;
}

/* The kernel reads it, since the program may have unmapped what it had registered. */
static uint64_t add_to_checksum(uint64_t sum, struct range range)
{
    static uint64_t words[8 * KIB];

    for (size_t bytes; (bytes = MIN(range_bytes(range), sizeof words)) > 0; range.start += bytes) {
        size_t count = divide_up(bytes, sizeof *words);

        words[count - 1] = 0;
        if (!pages_copy_rows((char *)range.start, bytes, 1, bytes, (char *)words, true))
            break;
        for (size_t i = 0; i < count; i++)
            sum = ((sum << 29 | sum >> 35) ^ words[i]) * 0x9e3779b97f4a7c15U;
    }
    return sum;
}

uint64_t pinned_checksum(void)
{
    uint64_t sum = 0;

    pthread_mutex_lock(&pinned.lock);
    for (size_t i = 0; i < pinned.count; i++) {
        if (pinned.blocks[i].is_plain)
            sum = add_to_checksum(sum, pinned.blocks[i].range);
    }
    pthread_mutex_unlock(&pinned.lock);
    return sum;
}
