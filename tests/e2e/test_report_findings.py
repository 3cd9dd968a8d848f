"""Each pattern of waste gets its cause, finding and source line, and a sound program none."""
import os
from pathlib import Path

from tests.support.harness import Case
from tests.support.traces import MIB, Trace

US = 1000


class Findings(Case):
    def trace(self, **options):
        return Trace(self.dir / "t.db", **options)

    def analyze(self):
        report = self.report("t.db")
        self.device = report["devices"][0]
        self.causes = {row["cause"]: row["exposed_ns"] for row in self.device["causes"]
                       if row["exposed_ns"]}
        self.assertEqual(sum(self.causes.values()), self.device["copy_only_ns"])
        self.kinds = [finding["kind"] for finding in report["findings"]]
        return report["findings"]

    def check_top(self, kind, line, cause):
        findings = self.analyze()
        self.assertEqual(self.kinds[:1], [kind], findings)
        self.assertEqual((findings[0]["file"], findings[0]["line"]), ("/src/app.cu", line))
        self.assertEqual(max(self.causes, key=self.causes.get), cause, self.causes)
        return findings[0]

    def test_pageable_copies_and_a_buffer_worth_pinning(self):
        with self.trace() as trace:
            trace.range((0, 10**6), "epoch")
            for t in range(10, 120_000, 4000):
                trace.copy((t, t + 2000), memory="pageable", line=10, address=0x1000)
                trace.kernel((t + 2010, t + 2500), called=t + 2004)
                trace.copy((t + 2510, t + 3510), direction="d2h", memory="pageable", line=12,
                           address=t << 30)
        top = self.check_top("pageable_copies", 10, "pageable_staging")
        self.assertEqual((top["nvtx_range"], top["count"]), ("epoch", 60))
        self.assertEqual([site["line"] for site in top["sites"]], [10, 12])
        self.assertIn("slipstream run", top["fix"])
        pin = self.analyze()[1]
        self.assertEqual((pin["kind"], pin["count"], len(pin["sites"])), ("pin_buffer", 30, 1))

    def test_a_buffer_copied_too_seldom_is_not_worth_pinning(self):
        with self.trace() as trace:
            for t in range(10, 12_000, 3000):
                trace.copy((t, t + 2000), memory="pageable", line=10, address=0x1000,
                           reason="warm_up")
        self.assertIn("--warm-up 0", self.analyze()[0]["fix"])
        self.assertEqual(self.kinds, ["pageable_copies"])

    def test_a_trace_that_ran_ahead_is_not_told_to_try_that(self):
        with self.trace(mode="ahead") as trace:
            for t in range(10, 10_000, 1000):
                trace.rewritten((t, t + 420), [(t + 20, t + 400)], line=10)
                trace.kernel((t + 430, t + 990), called=t + 422)
        self.assertIn("Run-ahead kept these waits",
                      self.check_top("blocking_copies", 10, "blocking_call")["fix"])

    def test_rewritten_copies_count_once_and_are_not_called_pageable(self):
        with self.trace(mode="exact") as trace:
            for t in range(10, 10_000, 1000):
                call = trace.rewritten((t, t + 420), [(t + 20, t + 200), (t + 210, t + 400)],
                                       line=10)
                trace.transfer((t + 400, t + 410), 8 * MIB, "d2d", role="commit", call=call)
                trace.kernel((t + 430, t + 990), called=t + 422)
        top = self.check_top("blocking_copies", 10, "blocking_call")
        self.assertIn("--mode ahead", top["fix"])
        self.assertEqual(self.kinds, ["blocking_copies"])
        self.assertEqual((self.device["copies"], self.device["copy_bytes"]), (10, 80 * MIB))
        self.assertEqual(self.device["shim_overhead"],
                         {"count": 10, "bytes": 80 * MIB, "busy_ns": 100 * US})
        self.assertEqual([(row["lane"], row["transfers"]) for row in self.device["engines"]],
                         [("h2d", 20)])
        self.assertEqual([(row["action"], row["calls"]) for row in self.device["actions"]],
                         [("staged", 10)])

    def test_landed_uploads_are_hidden_and_leave_nothing_to_find(self):
        with self.trace(mode="exact") as trace:
            for t in range(10, 10_000, 500):
                trace.kernel((t, t + 480), called=t - 6)
                trace.rewritten((t, t + 490), [(t + 20, t + 240), (t + 240, t + 460)],
                                action="landed", line=10)
        self.analyze()
        self.assertEqual(self.device["hidden_share"], 1)
        self.assertAlmostEqual(self.device["kernel_share"], 440 / 480)
        self.assertEqual([kind for kind in self.kinds if kind != "saturated_link"], [])

    def test_many_small_copies(self):
        with self.trace() as trace:
            for t in range(10, 4000, 20):
                trace.copy((t, t + 2), 64, memory="pageable", line=10)
                trace.kernel((t + 10, t + 14), called=t + 6)
        self.assertEqual(self.check_top("small_copies", 10, "pageable_staging")["count"], 200)

    def test_a_long_wait_inside_a_small_copy_is_not_its_latency(self):
        with self.trace() as trace:
            for t in range(10, 5_000_000, 50_000):
                trace.kernel((t, t + 40_000), called=t - 5)
                call = trace.copy_call((t, t + 49_000), 64, "d2h", memory="pageable", line=10)
                trace.transfer((t + 48_990, t + 48_995), 64, "d2h", memory="pageable", call=call)
        self.assertEqual(self.analyze(), [])

    def test_one_stream_for_everything(self):
        with self.trace() as trace:
            for i in range(4):
                t = 100 + 1000 * i
                trace.copy((t, t + 300), stream=21, called=10 * i, line=10)
                trace.kernel((t + 300, t + 800), 21, called=10 * i + 3)
                trace.copy((t + 800, t + 1000), direction="d2h", stream=21, called=10 * i + 6,
                           line=12)
        self.assertEqual(self.check_top("same_stream", 10, "same_stream")["stake_ns"], 2000 * US)

    def test_the_stake_is_no_more_than_the_compute_to_hide_under(self):
        with self.trace() as trace:
            for t in range(10, 4000, 1000):
                trace.copy((t, t + 600), line=10)
                trace.kernel((t + 610, t + 900), called=t + 604)
        top = self.check_top("blocking_copies", 10, "blocking_call")
        self.assertEqual(top["stake_ns"], 4 * 290 * US)

    def test_the_legacy_stream_serializes_two_others(self):
        with self.trace() as trace:
            for i in range(4):
                t = 100 + 1000 * i
                trace.copy((t, t + 400), stream=11 + i % 2, called=10 * i, line=10)
                trace.kernel((t + 400, t + 1000), 7, called=10 * i + 3)
        self.check_top("legacy_stream", 10, "legacy_stream")

    def test_a_needless_synchronization(self):
        with self.trace() as trace:
            for t in range(10, 5000, 1000):
                trace.kernel((t + 5, t + 500), 21, called=t)
                trace.call("context_sync", (t + 3, t + 503), line=11)
                trace.copy((t + 510, t + 990), stream=22, called=t + 505, line=12)
                trace.call("stream_sync", (t + 508, t + 993), 22, line=13)
        self.check_top("needless_sync", 13, "synchronization")

    def test_waiting_for_a_download_is_needed(self):
        with self.trace() as trace:
            for t in range(10, 5000, 1000):
                trace.kernel((t + 5, t + 500), 21, called=t)
                trace.copy((t + 500, t + 800), direction="d2h", stream=21, called=t + 3, line=12)
                trace.call("stream_sync", (t + 8, t + 803), 21, line=13)
        self.analyze()
        self.assertEqual(self.kinds, ["same_stream"])

    def test_the_host_is_late(self):
        with self.trace() as trace:
            for t in range(10, 5000, 1000):
                trace.kernel((t + 5, t + 400), 21, called=t)
                trace.copy((t + 510, t + 900), stream=22, called=t + 505, line=12)
        self.check_top("late_submission", 12, "late_submission")

    def write_depth_first_in_series(self, engines):
        with self.trace(engines=engines) as trace:
            for i in range(4):
                t = 100 + 1000 * i
                trace.copy((t, t + 300), stream=21 + i, called=10 * i, line=10)
                trace.kernel((t + 300, t + 700), 21 + i, called=10 * i + 3)
                trace.copy((t + 700, t + 1000), direction="d2h", stream=21 + i, called=10 * i + 6,
                           line=12)

    def test_depth_first_on_a_single_engine(self):
        self.write_depth_first_in_series(engines=1)
        top = self.check_top("issue_order", 12, "engine_busy")
        self.assertEqual(top["stake_ns"], 3 * 400 * US)
        self.assertEqual([row["lane"] for row in self.device["engines"]], ["h2d+d2h"])

    def test_two_engines_are_not_blamed_for_the_order(self):
        self.write_depth_first_in_series(engines=2)
        self.analyze()
        self.assertNotIn("issue_order", self.kinds)

    def test_the_public_trace_with_one_engine(self):
        if not os.environ.get("TEST_PUBLIC_TRACES"):
            self.skipTest("TEST_PUBLIC_TRACES names no folder")
        folder = Path(os.environ["TEST_PUBLIC_TRACES"]).resolve()
        top = self.report(folder / "nsys_4streams_no_overlap.sqlite")["findings"][0]
        self.assertEqual((top["kind"], top["count"]), ("issue_order", 3))
        self.assertRegex(top["title"], "issue order.*single copy engine")
        self.assertIn("breadth-first", top["fix"])

    def test_a_small_copy_behind_a_large_one_names_it(self):
        with self.trace() as trace:
            trace.copy((10, 12_000), 200 * MIB, stream=21, called=0, line=10)
            trace.copy((12_002, 12_010), 51_000, stream=22, called=100, line=20)
            trace.kernel((12_015, 20_000), 22, called=105)
        self.assertEqual(self.analyze()[0]["kind"], "blocked_copy")
        [blocking] = self.device["blockers"]
        self.assertEqual((blocking["waiter"]["line"], blocking["blocker"]["line"]), (20, 10))
        self.assertEqual((blocking["waited_ns"], blocking["blocker"]["bytes"]),
                         (11_900 * US, 200 * MIB))
        self.assertRegex(self.slipstream("report", "t.db").stdout,
                         r"behind 200 MiB h2d on stream 21, from main at app.cu:10")

    def test_a_copy_that_waits_for_an_event_was_not_blocked(self):
        with self.trace() as trace:
            trace.copy((10, 12_000), 200 * MIB, stream=21, called=0, line=10)
            trace.kernel((20, 12_000), 23, called=10)
            trace.call("event_record", (20, 21), 23, event=5)
            trace.call("event_wait", (22, 23), 22, event=5)
            trace.call("event_record", (24, 25), 24, event=5)
            trace.copy((12_002, 12_010), 51_000, stream=22, called=100, line=20)
        self.analyze()
        self.assertEqual(self.device["blockers"], [])

    def test_a_saturated_link_has_nothing_at_stake(self):
        with self.trace() as trace:
            for i in range(10):
                t = 200 + 1000 * i
                trace.copy((t, t + 1000), stream=21, called=15 * i, line=10)
                trace.call("event_record", (15 * i + 3, 15 * i + 4), 21, event=5)
                trace.call("event_wait", (15 * i + 5, 15 * i + 6), 22, event=5)
                trace.kernel((t + 1000, t + 1200), 22, called=15 * i + 7)
        self.assertEqual(self.check_top("saturated_link", 10, "no_compute")["stake_ns"], 0)
        self.assertEqual(self.kinds, ["saturated_link"])

    def test_migration_is_no_overlap(self):
        with self.trace() as trace:
            trace.kernel((0, 1000))
            trace.transfer((100, 900), role="migration", memory="managed")
        self.assertEqual(self.analyze()[0]["stake_ns"], 800 * US)
        self.assertEqual(self.kinds, ["migration"])
        self.assertEqual((self.device["overlap_ns"], self.device["hidden_share"]), (0, None))

    def test_lanes_are_checked_against_concurrency(self):
        with self.trace(engines=2) as trace:
            trace.transfer((0, 100), stream=21)
            trace.transfer((50, 150), stream=22)
            trace.transfer((60, 90), direction="d2h", stream=23)
            trace.transfer((200, 210), 64, channel_type="compute")
        self.analyze()
        self.assertEqual([(row["lane"], row["concurrent_ns"]) for row in self.device["engines"]],
                         [("h2d", 50 * US), ("h2d (compute)", 0), ("d2h", 0)])
        self.assertEqual((self.device["lanes_agree"], self.device["most_engines_seen"]), (False, 3))
        self.assertEqual(self.device["in_flight_ns"], [50 * US, 110 * US, 20 * US, 30 * US])
        self.assertEqual(self.device["both_directions_ns"], 30 * US)

    def test_overlap_is_also_given_without_nccl(self):
        with self.trace() as trace:
            trace.kernel((0, 100), name="_Z23ncclDevKernel_AllReducev")
            trace.kernel((80, 130), 21)
            trace.transfer((50, 150), stream=22)
        self.analyze()
        self.assertEqual((self.device["overlap_ns"], self.device["overlap_without_nccl_ns"]),
                         (80 * US, 50 * US))
