#include "shim/base/addresses.h"

#include <string.h>

#define BLOCK_BYTES ((size_t)256)

typedef uintptr_t word_pair __attribute__((vector_size(16), aligned(1), may_alias));

/* Whether a word lies less than 2 to the `bits` above `lowest`. With no branch, since nearly none
 * does; and with no comparison, which SSE2 lacks for 8 bytes. */
static bool block_has_near_word(const word_pair *block, uintptr_t lowest, int bits)
{
    word_pair borrows = {0};

#pragma GCC unroll 16
    for (size_t i = 0; i < BLOCK_BYTES / sizeof *block; i++)
        borrows |= ((block[i] - lowest) >> bits) - 1;
    return (borrows[0] | borrows[1]) >> 63;
}

bool addresses_take_next(struct range *rest, struct range bounds, uintptr_t *address)
{
    /* Bounds that are wider than any address space leave no block out. */
    int bits = 64 - __builtin_clzl(range_bytes(bounds) | 1);

    while (range_bytes(*rest) >= sizeof *address) {
        if (bits < 64 && range_bytes(*rest) >= BLOCK_BYTES &&
            !block_has_near_word((const word_pair *)rest->start, bounds.start, bits)) {
            rest->start += BLOCK_BYTES;
            continue;
        }
        for (size_t words = MIN(range_bytes(*rest), BLOCK_BYTES) / sizeof *address; words--;) {
            memcpy(address, (const void *)rest->start, sizeof *address);
            rest->start += sizeof *address;
            if (range_holds(bounds, *address))
                return true;
        }
    }
    return false;
}
