#include "tests/support/pattern.h"

#include <string.h>

#include "tests/support/kernels.h"

void pattern_fill(void *dst, size_t bytes, uint64_t salt)
{
    uint8_t *out = dst;
    size_t offset = 0;
    for (; offset + 8 <= bytes; offset += 8) {
        uint64_t word = pattern_word(salt, offset / 8);
        memcpy(out + offset, &word, 8);
    }
    for (; offset < bytes; offset++)
        out[offset] = pattern_byte(salt, offset);
}

void pattern_mix(uint8_t *dst, const uint8_t *src, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        dst[i] = mix_byte(dst[i], src[i]);
}

size_t pattern_mismatch(const void *start, size_t bytes, uint64_t salt)
{
    const uint8_t *in = start;
    size_t offset = 0;
    for (; offset + 8 <= bytes; offset += 8) {
        uint64_t word;
        memcpy(&word, in + offset, 8);
        if (word != pattern_word(salt, offset / 8))
            break;
    }
    while (offset < bytes && in[offset] == pattern_byte(salt, offset))
        offset++;
    return offset;
}
