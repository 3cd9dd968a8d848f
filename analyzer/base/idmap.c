#include "analyzer/base/idmap.h"

#include <stdlib.h>

#include "analyzer/base/alloc.h"

#define FIRST_CAPACITY 16

struct idmap_slot {
    uint64_t key;
    uint32_t index_plus_one;
};

static uint64_t scatter(uint64_t key)
{
    key = (key ^ key >> 32) * 0x9e3779b97f4a7c15U;
    key = (key ^ key >> 29) * 0xd6e8feb86659fd93U;
    return key ^ key >> 32;
}

uint64_t idmap_combine(uint64_t first, uint64_t second)
{
    return scatter(first + 1) + second;
}

static struct idmap_slot *find_slot(const struct idmap *map, uint64_t key)
{
    size_t at = scatter(key) & (map->capacity - 1);

    while (map->slots[at].index_plus_one && map->slots[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->slots[at];
}

static void grow(struct idmap *map)
{
    struct idmap old = *map;

    map->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
    map->slots = alloc_zeroed(map->capacity, sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].index_plus_one)
            *find_slot(map, old.slots[i].key) = old.slots[i];
    }
    free(old.slots);
}

uint32_t idmap_get(const struct idmap *map, uint64_t key)
{
    return map->capacity ? find_slot(map, key)->index_plus_one - 1 : NO_INDEX;
}

void idmap_put(struct idmap *map, uint64_t key, uint32_t index)
{
    if (4 * map->count >= 3 * map->capacity)
        grow(map);
    struct idmap_slot *slot = find_slot(map, key);

    map->count += !slot->index_plus_one;
    *slot = (struct idmap_slot){key, index + 1};
}

void idmap_free(struct idmap *map)
{
    free(map->slots);
    *map = (struct idmap){0};
}
