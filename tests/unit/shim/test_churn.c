/* Which loops of allocations and frees keep other threads from the driver. The times are made up.
 */
#include "shim/base/clock.h"
#include "shim/copy/admit/churn.h"
#include "tests/unit/unit.h"

static uint64_t now_ns = SECOND_NS;

static void call(bool frees, uint64_t pause_us)
{
    now_ns += pause_us * MICROSECOND_NS;
    churn_call_begins(frees, now_ns);
    now_ns += 70 * MICROSECOND_NS;
    churn_call_ends(now_ns);
}

/* Returns what another thread would find during the next allocation. */
static bool loop(unsigned rounds, uint64_t before_allocating_us, uint64_t before_freeing_us)
{
    for (unsigned i = 0; i < rounds; i++) {
        call(false, before_allocating_us);
        call(true, before_freeing_us);
    }
    churn_call_begins(false, now_ns);
    bool is_under_way = churn_is_under_way(now_ns + 100 * MILLISECOND_NS);

    churn_call_ends(now_ns);
    return is_under_way;
}

START_TEST(only_a_loop_without_pauses_counts)
{
    ck_assert(!loop(100, 2000, 1));
    ck_assert(!loop(100, 1, 1000));
    ck_assert(!loop(3, 1, 1));
    ck_assert(loop(100, 1, 1));
}
END_TEST

START_TEST(it_outlasts_one_pause_but_not_many_or_a_long_one)
{
    loop(100, 1, 1);
    ck_assert(loop(1, 2000, 1));
    ck_assert(!loop(10, 2000, 1));
    loop(100, 1, 1);
    ck_assert(!loop(1, 10000, 1));
}
END_TEST

START_TEST(a_thread_is_not_kept_back_by_its_own_frees)
{
    loop(100, 1, 1);
    ck_assert(!churn_is_under_way(now_ns));
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, only_a_loop_without_pauses_counts);
    tcase_add_test(tests, it_outlasts_one_pause_but_not_many_or_a_long_one);
    tcase_add_test(tests, a_thread_is_not_kept_back_by_its_own_frees);
}
