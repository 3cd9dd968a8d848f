/* A hash map from 64-bit keys to array indices. A zeroed map is empty. */
#ifndef ANALYZER_BASE_IDMAP_H
#define ANALYZER_BASE_IDMAP_H

#include <stddef.h>
#include <stdint.h>

#define NO_INDEX UINT32_MAX

struct idmap {
    struct idmap_slot *slots;
    size_t capacity;
    size_t count;
};

/* NO_INDEX for a key that was never put. */
uint32_t idmap_get(const struct idmap *map, uint64_t key);

/* Adds or replaces. `index` is not NO_INDEX. */
void idmap_put(struct idmap *map, uint64_t key, uint32_t index);

void idmap_free(struct idmap *map);

/* One key from two, with a chance of collision of about 2^-64 for a pair of pairs. */
uint64_t idmap_combine(uint64_t first, uint64_t second);

#endif
