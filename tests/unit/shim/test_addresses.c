/* The search for addresses finds each one, wherever it lies, and nothing else. */
#include <string.h>

#include "shim/base/addresses.h"
#include "tests/unit/unit.h"

#define WORDS 100

static const struct range all_bounds[] = {{0x7f0000001000, 0x7f0000001001},
                                          {0x7f0000001000, 0x7f0000002000},
                                          {0x200000, 0x7ffffffff000},
                                          {1, UINTPTR_MAX}};

START_TEST(an_address_is_found_in_every_place_and_its_neighbours_are_not)
{
    struct range bounds = all_bounds[_i];
    char memory[1 + WORDS * sizeof(uintptr_t)];
    uintptr_t start = (uintptr_t)memory + 1;
    uintptr_t found;

    for (size_t place = 0; place < WORDS; place++) {
        uintptr_t words[WORDS];
        struct range rest = {start, start + sizeof words};
        struct range short_of_it = {start, start + (place + 1) * sizeof found - 1};

        for (size_t i = 0; i < WORDS; i++)
            words[i] = i % 50 == 49 ? bounds.end : bounds.start - 1;
        words[place] = place % 2 ? bounds.start : bounds.end - 1;
        memcpy(memory + 1, words, sizeof words);
        ck_assert(!addresses_take_next(&short_of_it, bounds, &found));
        ck_assert(addresses_take_next(&rest, bounds, &found));
        ck_assert_uint_eq(found, words[place]);
        ck_assert_uint_eq(rest.start, start + (place + 1) * sizeof found);
        ck_assert(!addresses_take_next(&rest, bounds, &found));
    }
}
END_TEST

START_TEST(bounds_that_hold_nothing_find_nothing)
{
    uintptr_t words[WORDS] = {0, UINTPTR_MAX};
    struct range rest = {(uintptr_t)words, (uintptr_t)(words + WORDS)};
    uintptr_t found;

    ck_assert(!addresses_take_next(&rest, (struct range){UINTPTR_MAX, 0}, &found));
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, an_address_is_found_in_every_place_and_its_neighbours_are_not, 0,
                        sizeof all_bounds / sizeof *all_bounds);
    tcase_add_test(tests, bounds_that_hold_nothing_find_nothing);
}
