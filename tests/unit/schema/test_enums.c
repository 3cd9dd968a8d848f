/* The stored enumerations keep the shape that their look-ups and the SQL views rely on. */
#include "schema/enums.h"
#include "tests/unit/unit.h"

START_TEST(each_list_counts_up_from_one_with_distinct_names)
{
    const struct enum_list *list = &enum_lists[_i];

    for (size_t i = 0; i < list->count; i++) {
        const char *name = list->rows[i].name;

        ck_assert_uint_eq(list->rows[i].value, i + 1);
        ck_assert_uint_eq(strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_"), strlen(name));
        for (size_t earlier = 0; earlier < i; earlier++)
            ck_assert_str_ne(list->rows[earlier].name, name);
    }
}
END_TEST

START_TEST(stored_numbers_keep_their_names)
{
    ck_assert_str_eq(direction_name(1), "h2d");
    ck_assert_str_eq(direction_meaning(2), "device to host");
    ck_assert_str_eq(role_name(2), "chunk");
    ck_assert_str_eq(action_name(3), "landed");
    ck_assert_str_eq(gap_name(10), "window");
}
END_TEST

START_TEST(a_number_outside_the_list_is_unknown)
{
    ck_assert_str_eq(direction_name(0), "unknown");
    ck_assert_str_eq(direction_name(-1), "unknown");
    ck_assert_str_eq(direction_meaning(direction_count), "unknown");
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_list_counts_up_from_one_with_distinct_names, 0,
                        (int)enum_list_count);
    tcase_add_test(tests, stored_numbers_keep_their_names);
    tcase_add_test(tests, a_number_outside_the_list_is_unknown);
}
