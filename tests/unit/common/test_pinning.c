#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/allowance.h"
#include "common/host/pinning.h"
#include "common/options.h"
#include "tests/unit/unit.h"

#define MIB ((size_t)1 << 20)
#define SECOND_NS 1000000000ULL

static void put(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");

    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

START_TEST(the_tightest_memory_limit_counts)
{
    static const char *const names[] = {"job/memory.max", "job/memory.high",
                                        "job/memory.limit_in_bytes"};
    char mount[] = "/tmp/pinning-XXXXXX";

    ck_assert(mkdtemp(mount) && chdir(mount) == 0 && mkdir("job", 0700) == 0);
    put("memory.max", "max\n");
    ck_assert_uint_eq(pinning_cgroup_limit_bytes(mount, "/job/step"), UINT64_MAX);
    put("memory.max", "9000\n");
    ck_assert_uint_eq(pinning_cgroup_limit_bytes(mount, "/job/step"), 9000);
    put(names[_i], "4096\n");
    ck_assert_uint_eq(pinning_cgroup_limit_bytes(mount, "/job/step"), 4096);
    ck_assert(!unlink(names[_i]) && !unlink("memory.max") && !rmdir("job") && !rmdir(mount));
}
END_TEST

START_TEST(the_ranks_on_a_machine_share_the_budget)
{
    uint64_t alone_bytes = pinning_budget_bytes(OPTION_AUTO);

    ck_assert_uint_gt(alone_bytes, 0);
    ck_assert_uint_le(alone_bytes, (uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize() / 16);
    setenv("LOCAL_WORLD_SIZE", "4", 1);
    ck_assert_uint_eq(pinning_budget_bytes(OPTION_AUTO), alone_bytes / 4);
    ck_assert_uint_eq(pinning_budget_bytes(MIB), MIB);
}
END_TEST

START_TEST(a_fork_must_be_earned_back)
{
    struct allowance allowance = {0};

    ck_assert(allowance_permits(&allowance, 64 * MIB, 8, false));
    ck_assert(!allowance_permits(&allowance, 64 * MIB, 8, true));
    allowance_add(&allowance, -allowance_fork_cost_ns(64 * MIB));
    ck_assert(!allowance_permits(&allowance, 64 * MIB, 8, false));
    for (int i = 0; i < 11; i++)
        allowance_add(&allowance, allowance_saving_ns(64 * MIB, false));
    ck_assert(allowance_permits(&allowance, 64 * MIB, 8, false));
}
END_TEST

START_TEST(time_allows_some_pins_but_not_without_end)
{
    struct allowance allowance = {0};

    allowance_accrue(&allowance, SECOND_NS, 0);
    allowance_accrue(&allowance, 5 * SECOND_NS, 4 * SECOND_NS);
    ck_assert(allowance_permits(&allowance, 64 * MIB, 0, true));
    ck_assert(!allowance_permits(&allowance, 128 * MIB, 0, true));
    allowance_accrue(&allowance, 10000 * SECOND_NS, 9995 * SECOND_NS);
    ck_assert(!allowance_permits(&allowance, 1024 * MIB, 0, true));
}
END_TEST

START_TEST(threads_that_work_at_the_same_time_earn_it_once)
{
    struct allowance allowance = {0};

    allowance_accrue(&allowance, SECOND_NS, 0);
    for (unsigned thread = 0; thread < 8; thread++)
        allowance_accrue(&allowance, SECOND_NS + SECOND_NS / 10 + thread, SECOND_NS / 10);
    ck_assert_int_eq(allowance.left_ns, SECOND_NS / 4000);
}
END_TEST

START_TEST(time_counts_again_a_minute_after_a_fork)
{
    struct allowance allowance = {0};

    allowance_add(&allowance, SECOND_NS / 100);
    allowance_note_fork(&allowance, SECOND_NS);
    allowance_accrue(&allowance, 60 * SECOND_NS, UINT64_MAX);
    ck_assert_int_eq(allowance.left_ns, 0);
    allowance_accrue(&allowance, 61 * SECOND_NS + SECOND_NS / 10, UINT64_MAX);
    ck_assert_int_eq(allowance.left_ns, SECOND_NS / 4000);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_tightest_memory_limit_counts, 0, 3);
    tcase_add_test(tests, the_ranks_on_a_machine_share_the_budget);
    tcase_add_test(tests, a_fork_must_be_earned_back);
    tcase_add_test(tests, time_allows_some_pins_but_not_without_end);
    tcase_add_test(tests, threads_that_work_at_the_same_time_earn_it_once);
    tcase_add_test(tests, time_counts_again_a_minute_after_a_fork);
}
