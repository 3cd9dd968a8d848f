/* How many cores a process may keep busy. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/host/cores.h"
#include "tests/unit/unit.h"

static unsigned usable(unsigned affinity, unsigned cpuset, unsigned quota, unsigned ranks)
{
    return cores_usable((struct core_limits){.online = 128,
                                             .affinity = affinity,
                                             .cpuset = cpuset,
                                             .quota = quota,
                                             .local_ranks = ranks});
}

START_TEST(ranks_share_their_cpuset_and_quota_but_not_their_own_binding)
{
    ck_assert_uint_eq(usable(16, 16, 0, 4), 4);
    ck_assert_uint_eq(usable(4, 16, 0, 4), 4);
    ck_assert_uint_eq(usable(1, 16, 0, 4), 1);
    ck_assert_uint_eq(usable(16, 128, 0, 4), 16);
    ck_assert_uint_eq(usable(16, 16, 8, 4), 2);
    ck_assert_uint_eq(usable(16, 16, 0, 64), 1);
}
END_TEST

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");

    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

START_TEST(the_tightest_group_counts)
{
    /* Versions 2 and 1 of cgroups. */
    const char *cpuset = _i == 0 ? "job/cpuset.cpus.effective" : "job/cpuset.effective_cpus";
    char mount[] = "/tmp/cores-XXXXXX";
    struct core_limits limits = {0};

    ck_assert(mkdtemp(mount) && chdir(mount) == 0 && mkdir("job", 0700) == 0);
    write_file("cpu.max", "650000 100000\n");
    write_file("job/cpu.max", "max 100000\n");
    write_file(cpuset, "0-7,64-71\n");
    cores_apply_cgroup(mount, "/job/step", &limits);
    ck_assert(!unlink(cpuset) && !unlink("job/cpu.max") && !unlink("cpu.max") && !rmdir("job") &&
              !rmdir(mount));
    ck_assert_uint_eq(limits.cpuset, 16);
    ck_assert_uint_eq(limits.quota, 6);
}
END_TEST

static void *count_from_one_core(void *limits)
{
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one) == 0)
        cores_update_limits(limits);
    return NULL;
}

START_TEST(a_bound_thread_counts_the_whole_process)
{
    struct core_limits limits = {0};
    cpu_set_t all;
    pthread_t thread;

    ck_assert_int_eq(sched_getaffinity(0, sizeof all, &all), 0);
    ck_assert_int_eq(pthread_create(&thread, NULL, count_from_one_core, &limits), 0);
    pthread_join(thread, NULL);
    ck_assert_int_eq((int)limits.affinity, CPU_COUNT(&all));
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, ranks_share_their_cpuset_and_quota_but_not_their_own_binding);
    tcase_add_loop_test(tests, the_tightest_group_counts, 0, 2);
    tcase_add_test(tests, a_bound_thread_counts_the_whole_process);
}
