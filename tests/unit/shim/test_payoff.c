/* When a shortcut is paused and tried again. The times are made up, and none is measured. */
#include "shim/base/clock.h"
#include "shim/base/payoff.h"
#include "tests/unit/unit.h"

#define USUAL_NS (500 * MICROSECOND_NS)

struct program {
    struct payoff payoff;
    uint64_t now_ns;
};

/* Returns the time of `steps` steps over that of the usual way. */
static double run(struct program *program, unsigned steps, uint64_t shortcut_ns)
{
    uint64_t start_ns = program->now_ns;

    for (unsigned i = 0; i < steps; i++) {
        bool is_paused = payoff_is_paused(&program->payoff, program->now_ns);

        program->now_ns += is_paused ? USUAL_NS : shortcut_ns;
        if (is_paused)
            payoff_wait(&program->payoff, USUAL_NS, 0);
        else
            payoff_add(&program->payoff, shortcut_ns, USUAL_NS, program->now_ns);
    }
    return (double)(program->now_ns - start_ns) / (double)(steps * USUAL_NS);
}

START_TEST(a_shortcut_that_loses_costs_little_however_much_it_loses)
{
    const uint64_t shortcut_ns[] = {USUAL_NS * 11 / 10, 2 * USUAL_NS, 20 * USUAL_NS};
    struct program program = {0};

    run(&program, 100, USUAL_NS / 4);
    ck_assert_double_lt(run(&program, 10000, shortcut_ns[_i]), 1.025);
}
END_TEST

START_TEST(it_is_taken_up_again_when_it_wins)
{
    struct program program = {0};

    run(&program, 1000, 4 * USUAL_NS);
    run(&program, 200, USUAL_NS / 4);
    ck_assert_double_eq(run(&program, 100, USUAL_NS / 4), 0.25);
}
END_TEST

START_TEST(one_stall_pauses_a_good_shortcut_briefly_or_not_at_all)
{
    struct program program = {0};

    run(&program, 100, USUAL_NS / 4);
    run(&program, 1, 2 * MILLISECOND_NS);
    ck_assert_double_eq(run(&program, 100, USUAL_NS / 4), 0.25);
    run(&program, 1, 5 * MILLISECOND_NS);
    ck_assert_double_eq(run(&program, 20, USUAL_NS / 4), 1);
    ck_assert_double_eq(run(&program, 100, USUAL_NS / 4), 0.25);
}
END_TEST

START_TEST(a_pause_ends_by_the_clock_even_after_a_stop_of_an_hour)
{
    struct program program = {0};

    run(&program, 1, 3600 * SECOND_NS);
    ck_assert(payoff_is_paused(&program.payoff, program.now_ns + SECOND_NS));
    ck_assert(!payoff_is_paused(&program.payoff, program.now_ns + 20 * SECOND_NS));
}
END_TEST

START_TEST(a_pause_ends_when_the_usual_way_proves_slower)
{
    struct program program = {0};

    run(&program, 1, 10 * USUAL_NS);
    ck_assert(program.payoff.is_paused);
    payoff_wait(&program.payoff, 20 * USUAL_NS, 10 * USUAL_NS);
    ck_assert(!program.payoff.is_paused);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_shortcut_that_loses_costs_little_however_much_it_loses, 0, 3);
    tcase_add_test(tests, it_is_taken_up_again_when_it_wins);
    tcase_add_test(tests, one_stall_pauses_a_good_shortcut_briefly_or_not_at_all);
    tcase_add_test(tests, a_pause_ends_by_the_clock_even_after_a_stop_of_an_hour);
    tcase_add_test(tests, a_pause_ends_when_the_usual_way_proves_slower);
}
