/* Which copies a loss sends to the driver, and why. The times are made up. */
#include "shim/base/settings.h"
#include "shim/copy/admit/step_back.h"
#include "tests/unit/unit.h"

#define LOSS_NS SECOND_NS

static const struct transfer upload = {.is_upload = true, .bytes = 4 * MIB};

static void use_defaults(void)
{
    options_set_defaults(&settings);
}

START_TEST(a_loss_affects_only_copies_of_its_kind)
{
    const struct transfer others[] = {{.bytes = 4 * MIB},
                                      {.is_upload = true, .bytes = 64 * MIB},
                                      {.is_upload = true, .bytes = 4 * MIB, .is_fresh = true}};

    step_back_note_staged(&upload, 100 * MICROSECOND_NS);
    ck_assert_int_eq(step_back_reason(&upload), reason_none);
    step_back_note_staged(&upload, LOSS_NS);
    ck_assert_int_eq(step_back_reason(&upload), REASON_NO_GAIN);
    ck_assert(!step_back_unexamined(DIRECTION_H2D, upload.bytes));
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        ck_assert_int_eq(step_back_reason(&others[i]), reason_none);
}
END_TEST

START_TEST(a_contended_driver_is_asked_nothing_until_its_copies_are_quick_again)
{
    struct transfer stalled = {.is_upload = true, .bytes = 4096 * MIB, .stalled_ns = LOSS_NS};
    unsigned passed = 0;

    step_back_note_staged(&stalled, LOSS_NS);
    ck_assert(!step_back_unexamined(DIRECTION_D2H, stalled.bytes));
    for (; passed < 1000 && step_back_unexamined(DIRECTION_H2D, stalled.bytes); passed++)
        step_back_note_returned(true);
    ck_assert(passed > 0 && passed <= 32);
    ck_assert_int_eq(step_back_reason(&stalled), reason_none);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, use_defaults, NULL);
    tcase_add_test(tests, a_loss_affects_only_copies_of_its_kind);
    tcase_add_test(tests, a_contended_driver_is_asked_nothing_until_its_copies_are_quick_again);
}
