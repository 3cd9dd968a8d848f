/* When a call site stops deferring its downloads, and when it tries again. */
#include "shim/copy/ahead/sites.h"
#include "tests/unit/unit.h"

static struct sites sites;

static bool is_odd(uint64_t download_id)
{
    return download_id % 2;
}

/* Returns how many calls were refused before this one was let through. */
static unsigned download(uint64_t key, bool is_read_at_once)
{
    struct site *site = sites_find(&sites, key, 1000 + key);
    unsigned refused = 0;

    while (site_count_call(site) && site->skip_reason == REASON_READ_AT_ONCE)
        refused++;
    site->download_id = is_read_at_once ? 1 : 2;
    sites_judge(&sites, is_odd, true);
    return refused;
}

START_TEST(a_site_rests_longer_each_time_and_one_gain_clears_it)
{
    static const unsigned rests[] = {0, 0, 0, 64, 128};

    for (size_t i = 0; i < sizeof rests / sizeof *rests; i++)
        ck_assert_uint_eq(download(7, true), rests[i]);
    ck_assert_ptr_nonnull(sites_skipping_at(&sites, 1007));
    ck_assert_uint_eq(download(8, true), 0);
    ck_assert_uint_eq(download(7, false), 256);
    ck_assert_ptr_null(sites_skipping_at(&sites, 1007));
    ck_assert_uint_eq(download(7, true) + download(7, true) + download(7, true), 0);
}
END_TEST

START_TEST(an_untouched_download_stays_open_until_a_launch)
{
    struct site *site = sites_find(&sites, 9, 1009);

    *site = (struct site){.key = 9, .download_id = 2, .losses = 2};
    sites_judge(&sites, is_odd, false);
    ck_assert(site->download_id == 2 && site->losses == 2);
    sites_judge(&sites, is_odd, true);
    ck_assert(site->download_id == 0 && site->losses == 0);
}
END_TEST

START_TEST(a_site_with_short_waits_rests_briefly_and_a_long_wait_is_trusted_for_a_while)
{
    struct site *site = sites_find(&sites, 10, 1010);
    unsigned timed = 0, skipped = 0;

    for (int i = 0; i < 3 + 2 * 16; i++) {
        if (site_count_call(site)) {
            skipped++;
        } else if (site_times_wait(site)) {
            timed++;
            site_note_wait(site, false);
        }
    }
    ck_assert(timed == 5 && skipped == 30 && site->skip_reason == reason_none);
    site_note_wait(site, true);
    for (int i = 0; i < 31; i++)
        ck_assert(!site_times_wait(site));
    ck_assert(site_times_wait(site));
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, a_site_rests_longer_each_time_and_one_gain_clears_it);
    tcase_add_test(tests, an_untouched_download_stays_open_until_a_launch);
    tcase_add_test(tests,
                   a_site_with_short_waits_rests_briefly_and_a_long_wait_is_trusted_for_a_while);
}
