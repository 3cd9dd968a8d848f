#include "schema/enums.h"

static const struct enum_row *find_row(const struct enum_row *rows, size_t count, int value)
{
    static const struct enum_row unknown = {0, "unknown", "unknown"};

    /* Each list counts up from one. */
    return value >= 1 && (size_t)value <= count ? &rows[value - 1] : &unknown;
}

/* clang-format off */
#define ENUM_ROW(constant, value, name, meaning) {value, name, meaning},
#define ENUM_DEFINE(type, LIST) \
    static const struct enum_row type##_rows[] = {LIST(ENUM_ROW)}; \
    _Static_assert(sizeof type##_rows / sizeof *type##_rows == type##_count - 1, "no holes"); \
    const char *type##_name(int value) \
    { return find_row(type##_rows, type##_count - 1, value)->name; } \
    const char *type##_meaning(int value) \
    { return find_row(type##_rows, type##_count - 1, value)->meaning; }
#define ENUM_LIST(type, LIST) {#type, type##_rows, type##_count - 1},
/* clang-format on */

STORED_ENUMS(ENUM_DEFINE)

const struct enum_list enum_lists[] = {STORED_ENUMS(ENUM_LIST)};
const size_t enum_list_count = sizeof enum_lists / sizeof *enum_lists;
