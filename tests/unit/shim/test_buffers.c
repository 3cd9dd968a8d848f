/* What watching buffers costs is taken from the time that pinning may still cost. */
#include "shim/base/bytes.h"
#include "shim/base/clock.h"
#include "shim/base/pages.h"
#include "shim/base/settings.h"
#include "shim/base/thread.h"
#include "shim/copy/inplace/buffers.h"
#include "shim/trace/live.h"
#include "tests/unit/unit.h"

#define PAYING_COPIES 100 /* of 1 MiB: they would have saved 5 ms, and a pin costs less than 1 */
#define WATCHES 2000      /* they cost 200 ms, and the allowance takes 20 s to grow by that */

START_TEST(watching_that_leads_to_no_pin_uses_up_the_allowance)
{
    char *start = pages_map(MIB, -1);
    struct range range = {(uintptr_t)start, (uintptr_t)start + MIB};

    settings_load();
    live_open();
    buffers_listen();
    buffers_start(); /* a watch that is refused costs as much, so the watcher need not run */
    ck_assert(buffers_can_afford(MIB, PAYING_COPIES, false));
    for (unsigned i = 0; i < WATCHES; i++) {
        enum reason refusal;
        struct buffer *buffer = buffers_watch(range, NULL, NULL, &refusal);

        if (buffer) {
            buffers_lose(buffer, REASON_PAGES_CHANGE);
            buffers_release(buffer);
        }
    }
    ck_assert(!buffers_can_afford(MIB, PAYING_COPIES, false));
    ck_assert(buffers_can_afford(MIB, PAYING_COPIES + 2 * WATCHES, false));
}
END_TEST

START_TEST(work_earns_a_pin_and_sleep_does_not)
{
    const uint64_t earning_ns = 100 * MILLISECOND_NS; /* a hundredth of it pays for one of 1 MiB */

    settings_load();
    live_open();
    buffers_listen();
    buffers_start();
    thread_sleep(earning_ns);
    ck_assert(!buffers_can_afford(MIB, 0, false));
    uint64_t end_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + earning_ns;

    while (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
        continue;
    ck_assert(buffers_can_afford(MIB, 0, false));
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, watching_that_leads_to_no_pin_uses_up_the_allowance);
    tcase_add_test(tests, work_earns_a_pin_and_sleep_does_not);
}
