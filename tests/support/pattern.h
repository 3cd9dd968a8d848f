/* The byte patterns of kernels.h in bulk, on the host. Pure functions. */
#ifndef TESTS_SUPPORT_PATTERN_H
#define TESTS_SUPPORT_PATTERN_H

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

void pattern_fill(void *dst, size_t bytes, uint64_t salt);
void pattern_mix(uint8_t *dst, const uint8_t *src, size_t bytes);

/* The offset of the first byte that differs from the pattern, or `bytes`. */
size_t pattern_mismatch(const void *start, size_t bytes, uint64_t salt);

#pragma GCC visibility pop

#endif
