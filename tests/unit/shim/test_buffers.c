/* What watching buffers costs, what pays for that, and when a buffer's row is given up. */
#include <stdlib.h>
#include <string.h>

#include "shim/base/bytes.h"
#include "shim/base/clock.h"
#include "shim/base/pages.h"
#include "shim/base/settings.h"
#include "shim/base/thread.h"
#include "shim/copy/ahead/guard.h"
#include "shim/copy/inplace/buffers.h"
#include "shim/events/events.h"
#include "shim/trace/live.h"
#include "tests/unit/unit.h"

#define PAYING_COPIES 100 /* of 1 MiB: they would have saved 5 ms, and a pin costs less than 1 */
#define WATCHES 2000      /* they cost 200 ms, and the allowance takes 80 s to grow by that */

#define EARNING_NS (400 * MILLISECOND_NS) /* a 400th of it pays for a pin of 1 MiB */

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

static void work(void)
{
    uint64_t end_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + EARNING_NS;

    while (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
        continue;
}

static void announce_fork(void)
{
    program_raise((struct program_event){.kind = PROGRAM_FORKS});
    program_raise((struct program_event){.kind = PROGRAM_FORKED});
}

START_TEST(work_earns_a_pin_but_not_after_a_fork_and_sleep_does_not)
{
    settings_load();
    live_open();
    buffers_listen();
    thread_sleep(EARNING_NS);
    ck_assert(!buffers_can_afford(MIB, 0, false));
    work();
    ck_assert(buffers_can_afford(MIB, 0, false));
    announce_fork();
    work();
    ck_assert(!buffers_can_afford(MIB, 0, false));
    ck_assert(buffers_can_afford(MIB, PAYING_COPIES, false));
}
END_TEST

START_TEST(copies_before_a_fork_count_only_towards_a_number_that_the_user_gave)
{
    static char host[MIB];
    struct request upload =
        request_linear(CU_MEMORYTYPE_DEVICE, MIB, CU_MEMORYTYPE_HOST, (uintptr_t)host, MIB);
    uint64_t due_copies = in_place_copies(MIB) / 2;
    bool is_given = _i;

    buffers_listen();
    reuse_start(MIB, is_given ? due_copies : OPTION_AUTO);
    for (uint64_t i = 0; i < due_copies; i++)
        reuse_count(&upload);
    ck_assert(reuse_is_due(reuse_find((uintptr_t)host, MIB)));
    announce_fork();
    ck_assert_int_eq(reuse_is_due(reuse_find((uintptr_t)host, MIB)), is_given);
}
END_TEST

START_TEST(a_buffer_needs_the_watcher_and_stays_until_its_downloads_are_filled)
{
    enum reason refusal;

    setenv("SLIPSTREAM_IN_PLACE", "on", 1);
    settings_load();
    live_open();
    buffers_listen();
    bool has_watcher = buffers_start();
    uintptr_t start = (uintptr_t)pages_map(MIB, -1);
    struct buffer *buffer = buffers_watch((struct range){start, start + MIB}, NULL, NULL, &refusal);

    ck_assert_int_eq(buffer != NULL, has_watcher);
    if (!has_watcher) {
        unit_skip("there is no userfaultfd");
        return;
    }
    buffer->unfilled_downloads++;
    buffers_release(buffer);
    buffers_lose(buffer, REASON_PAGES_CHANGE);
    registrar_await_tidying(SECOND_NS);
    ck_assert(buffer->is_taken);
    buffer->unfilled_downloads--;
    registrar_await_tidying(SECOND_NS);
    ck_assert(!buffer->is_taken);
}
END_TEST

START_TEST(a_buffer_is_lost_with_a_deferred_download_that_never_arrives)
{
    char *start = memset(pages_map(MIB, -1), 1, MIB);
    struct range range = {(uintptr_t)start, (uintptr_t)start + MIB};
    enum reason refusal;

    settings_load();
    live_open();
    buffers_listen();
    if (!guard_start()) {
        ck_assert_int_eq(guard_prepare(range), REASON_NO_USERFAULTFD);
        unit_skip("there is no userfaultfd that can guard pages");
        return;
    }
    ck_assert(buffers_start());
    struct buffer *buffer = buffers_watch(range, NULL, NULL, &refusal);
    uint64_t download_id = guard_begin_download();

    ck_assert_ptr_nonnull(buffer);
    ck_assert_int_eq(guard_prepare(range), reason_none);
    ck_assert_ptr_nonnull(guard_raise(range, download_id));
    guard_filled(download_id, false);
    ck_assert(!buffer->is_lost);
    guard_release(range, RESTORE_BY_MOVE);
    ck_assert(buffer->is_lost);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, a_buffer_needs_the_watcher_and_stays_until_its_downloads_are_filled);
    tcase_add_test(tests, a_buffer_is_lost_with_a_deferred_download_that_never_arrives);
    tcase_add_test(tests, watching_that_leads_to_no_pin_uses_up_the_allowance);
    tcase_add_test(tests, work_earns_a_pin_but_not_after_a_fork_and_sleep_does_not);
    tcase_add_loop_test(tests, copies_before_a_fork_count_only_towards_a_number_that_the_user_gave,
                        0, 2);
}
