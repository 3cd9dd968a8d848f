#include "shim/trace/catalog.h"

#include <stdlib.h>

#include "shim/base/bytes.h"
#include "shim/base/hash.h"
#include "shim/trace/modules.h"

/* Names made up at run time, such as "step 1234", would grow the table without end. */
#define MAX_REMEMBERED_BYTES (16 * MIB)

enum shelf {
    STRINGS,
    STACKS,
    MODULES,
    STREAMS,
    SHELF_COUNT,
};

struct item {
    uint64_t id;
    UT_hash_handle hh;
    char key[];
};

static struct {
    struct item *items;
    uint64_t last_id;
    size_t bytes;
} shelves[SHELF_COUNT];

static void clear(enum shelf shelf)
{
    struct item *item = shelves[shelf].items;

    HASH_CLEAR(hh, shelves[shelf].items);
    while (item) {
        struct item *next = item->hh.next;

        free(item);
        item = next;
    }
    shelves[shelf].bytes = 0;
}

void catalog_forget(void)
{
    for (enum shelf shelf = 0; shelf < SHELF_COUNT; shelf++)
        clear(shelf);
}

/* Returns true if the id is new, and the caller must store its row. */
static bool identify(enum shelf shelf, const void *key, size_t key_bytes, uint64_t *id)
{
    struct item *item;

    HASH_FIND(hh, shelves[shelf].items, key, (unsigned)key_bytes, item);
    *id = item ? item->id : ++shelves[shelf].last_id;
    if (item)
        return false;
    if (shelves[shelf].bytes > MAX_REMEMBERED_BYTES)
        clear(shelf);
    item = malloc(sizeof *item + key_bytes);
    if (item) {
        item->id = *id;
        memcpy(item->key, key, key_bytes);
        HASH_ADD_KEYPTR(hh, shelves[shelf].items, item->key, (unsigned)key_bytes, item);
        shelves[shelf].bytes += sizeof *item + key_bytes;
        if (!item->hh.tbl)
            free(item);
    }
    return true;
}

uint64_t catalog_string(struct store *store, const char *string)
{
    uint64_t id = 0;

    if (string && identify(STRINGS, string, strlen(string) + 1, &id))
        STORE_PUT(store, PUT_STRING, number(id), {VALUE_TEXT, 0, string});
    return id;
}

static uint64_t catalog_module(struct store *store, uintptr_t address)
{
    struct module module;
    uint64_t id = 0;

    if (modules_find(address, &module) &&
        identify(MODULES, &module, offsetof(struct module, path) + strlen(module.path), &id))
        STORE_PUT(store, PUT_MODULE, number(id), {VALUE_TEXT, 0, module.path},
                  number(module.load_address), text(module.build_id));
    return id;
}

uint64_t catalog_stack(struct store *store, const uintptr_t *addresses, size_t depth)
{
    uint64_t id = 0;

    if (depth == 0 || !identify(STACKS, addresses, depth * sizeof *addresses, &id))
        return id;
    for (size_t i = 0; i < depth; i++)
        STORE_PUT(store, PUT_FRAME, number(id), number(i), number(addresses[i]),
                  known(catalog_module(store, addresses[i])));
    return id;
}

void catalog_stream(struct store *store, uint64_t stream_id, uint32_t device)
{
    uint64_t unused;

    if (identify(STREAMS, &stream_id, sizeof stream_id, &unused))
        STORE_PUT(store, PUT_UNSEEN_STREAM, number(stream_id), number(device));
}
