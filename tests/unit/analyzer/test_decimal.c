/* JSON numbers become exact integers, or are refused. */
#include <string.h>

#include "analyzer/base/alloc.h"
#include "analyzer/import/decimal.h"
#include "tests/unit/unit.h"

static const struct {
    const char *text;
    int scale;
    int64_t value;
} exact[] = {
    {"0", 3, 0},
    {"1420179485153.755", 3, 1420179485153755},
    {"1750000000000000.001", 3, 1750000000000000001},
    {"607904.0", 3, 607904000},
    {"1.96", 3, 1960},
    {"0.0004999", 3, 0},
    {"0.0005", 3, 1},
    {"-2.9995", 3, -3000},
    {"1.682725898079484e+15", 3, 1682725898079484000},
    {"25E-3", 3, 25},
    {"5e-4", 3, 1},
    {"5e-5", 3, 0},
    {"0e99999999999999999999", 0, 0},
    {"7e-99999999999999999999", 0, 0},
    {"9223372036854775807", 0, INT64_MAX},
};

static const char *const refused[] = {
    "",
    "-",
    ".5",
    "stream 7",
    "7 ",
    "1e",
    "1e+",
    "1.2.3",
    "0x10",
    "9223372036854775808",
    "1e19",
    "9223372036854775807.5",
    "-9223372036854775808",
    "1e99999999999999999999",
};

START_TEST(parses_exactly)
{
    int64_t value = -1;

    ck_assert(decimal_parse(exact[_i].text, strlen(exact[_i].text), exact[_i].scale, &value));
    ck_assert_int_eq(value, exact[_i].value);
}
END_TEST

START_TEST(refuses_and_leaves_the_output)
{
    int64_t value = 42;

    ck_assert(!decimal_parse(refused[_i], strlen(refused[_i]), 0, &value));
    ck_assert_int_eq(value, 42);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, parses_exactly, 0, COUNT_OF(exact));
    tcase_add_loop_test(tests, refuses_and_leaves_the_output, 0, COUNT_OF(refused));
}
