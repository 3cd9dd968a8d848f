/* JSON numbers as exact integers: a double has no room for nanoseconds since 1970. Pure. */
#ifndef ANALYZER_IMPORT_DECIMAL_H
#define ANALYZER_IMPORT_DECIMAL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The number times 10^scale, rounded half away from zero. False, with `value` untouched, for text
 * that is no number and for a result beyond 63 bits. */
bool decimal_parse(const char *text, size_t length, int scale, int64_t *value);

#endif
