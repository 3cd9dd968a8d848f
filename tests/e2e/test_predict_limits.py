"""`slipstream predict` promises only what the shim would do, and says how sure it is."""
from tests.support.predicting import (DRIVER_US, FAULTS_US, SHIM_US, SIZE, PredictCase,
                                      blocking_copy, write_loop)
from tests.support.traces import MIB, Trace, at


class LimitsCase(PredictCase):
    def range_of(self, name, rounds=1):
        return [self.scenarios[name][key] / 1000 / rounds for key in ("low_ns", "high_ns")]

    def text(self, *arguments):
        return " ".join(self.slipstream("predict", self.path, *arguments).stdout.split())


class ShimRules(LimitsCase):
    def write_uploads(self, size, pause_us, cores=None):
        self.path.unlink(missing_ok=True)
        with Trace(self.path) as trace:
            trace.db.execute("UPDATE processes SET usable_cores = ?", [cores])
            now = 0
            for _ in range(3 * SIZE // size):
                now = blocking_copy(trace, now + pause_us, 0, "h2d", DRIVER_US * size / SIZE, size)
        times = self.predict(self.path, "--machine", self.machine)
        return times["exact"] / times["off"]

    def test_a_middling_copy_is_rewritten_in_a_burst_and_not_alone(self):
        self.assertNotEqual(self.write_uploads(MIB // 2, pause_us=5), 1)
        self.assertEqual(self.write_uploads(MIB // 2, pause_us=3000), 1)
        self.assertIn("leave every copy to the driver: too small to gain", self.text())

    def test_nothing_is_rewritten_on_one_core(self):
        self.assertLess(self.write_uploads(SIZE, 5, cores=2), 0.9)
        self.assertEqual(self.write_uploads(SIZE, 5, cores=1), 1)
        self.assertIn("too few usable cores", self.text())

    def test_run_ahead_is_not_promised_where_it_would_keep_its_waits(self):
        end_us = 42 * (2 * DRIVER_US + 2400)

        def launch_during_a_copy(trace):
            trace.copy_call((0, 9), SIZE, memory="pageable")
            trace.call("kernel", (3, 4), 21, thread=2)

        for words, add in (
                ("another thread", launch_during_a_copy),
                ("pinned", lambda trace: trace.kernel((3, 4), called=0, name="ncclDevKernel_Sum")),
                ("pinned", lambda trace: trace.copy((3, 4), 4, memory="managed", called=0)),
                ("pinned", lambda trace: trace.copy((end_us, end_us + 1), 4, stream=21, called=0))):
            with self.subTest(words):
                self.path.unlink(missing_ok=True)
                write_loop(self.path, kernel_us=2400, downloads=True, begin=add)
                times = self.per_round()
                self.assertEqual(times["ahead"], times["exact"])
                self.assertRegex(self.text(), f"Run-ahead would keep its waits: {words}")

    def test_run_ahead_is_promised_after_work_that_is_over(self):
        for add in (lambda trace: trace.call("kernel", (0, 1), 21, thread=2),
                    lambda trace: trace.copy((3, 4), 4, called=0),
                    lambda trace: trace.call("host_function", (0, 1), 7),
                    lambda trace: trace.add("modules", path="/lib/libtorch_cuda.so",
                                            load_address=0)):
            self.path.unlink(missing_ok=True)
            write_loop(self.path, kernel_us=2400, downloads=True, begin=add)
            times = self.per_round()
            self.assertLess(times["ahead"], times["exact"] / 2)

    def test_run_ahead_drops_the_synchronization_behind_a_framework_s_copy(self):
        with Trace(self.path) as trace:
            now = 0
            for _ in range(40):
                for direction, size, free in ("h2d", SIZE, 0), ("h2d", 64, 0), ("d2h", SIZE, 2400):
                    if free:
                        trace.kernel((now + 4, now + free), called=now + 1)
                    now = blocking_copy(trace, now + 3, now + free, direction,
                                        5 + DRIVER_US * size / SIZE, size, is_async=True)
                    trace.call("stream_sync", (now + 1, now + 3), 7)
                    now += 3
        times = self.predict(self.path, "--machine", self.machine)
        self.assertLess(times["ahead"], 0.6 * times["exact"])

    def test_nor_for_downloads_that_it_cannot_defer(self):
        for size, is_deferred in ((4096, False), (8192, True), (256 * MIB + 1, True)):
            with self.subTest(size):
                self.path.unlink(missing_ok=True)
                with Trace(self.path) as trace:
                    now = blocking_copy(trace, 0, 0, "h2d")
                    for _ in range(10):
                        trace.kernel((now + 4, now + 9004), called=now + 1)
                        now = blocking_copy(trace, now + 3, now + 9004, "d2h",
                                            10 + DRIVER_US * size / SIZE, size) + 5000
                times = self.predict(self.path, "--machine", self.machine)
                self.assertEqual(times["ahead"] < 0.9 * times["exact"], is_deferred)

    def test_the_range_of_run_ahead_reaches_the_time_without_it(self):
        write_loop(self.path, kernel_us=2400, downloads=True)
        times = self.per_round()
        self.assertLess(times["ahead"], times["exact"] / 2)
        self.assertGreater(self.range_of("ahead", 40)[1], times["exact"])


class HostTime(LimitsCase):
    def test_no_overlap_shortens_a_slow_launch(self):
        with Trace(self.path) as trace:
            now = blocking_copy(trace, 0, 0, "h2d")
            call = trace.call("kernel", (now, now + 1_000_000), 7)
            trace.kernel((now + 1_000_003, now + 1_002_003))
            trace.db.execute("UPDATE kernels SET call_id = ?", [call])
        self.assert_near(self.predict(self.path)["perfect_overlap"], 1_002_000, 0.001)

    def test_no_overlap_hides_the_hosts_work_behind_kernels_that_it_waits_for(self):
        with Trace(self.path) as trace:
            for t in range(0, 40 * 3000, 3000):
                trace.kernel((t + 4, t + 1004), called=t)
                blocking_copy(trace, t + 3, t + 1004, "d2h", 2, 4)
            trace.range((0, 40 * 3000), "timed")
        self.assert_near(self.per_round()["perfect_overlap"], 3000, 0.01)

    def test_the_wait_that_ends_a_frameworks_copy_is_hidden_with_it(self):
        with Trace(self.path) as trace:
            for t in range(0, 40 * 11000, 11000):
                trace.kernel((t + 4, t + 2004), called=t)
                now = blocking_copy(trace, t + 3, t + 2004, "d2h", is_async=True)
                trace.call("stream_sync", (now, now + 2), 7)
            trace.call("context_sync", (40 * 11000 - 3, 40 * 11000))
            trace.range((0, 40 * 11000), "timed")
        self.assert_near(self.per_round()["perfect_overlap"], 2000)

    def test_a_call_far_longer_than_its_copy_stays_so(self):
        with Trace(self.path) as trace:
            for t in range(0, 40000, 10000):
                call = trace.copy_call((t, t + 9990), MIB // 8, memory="pageable", is_async=True)
                trace.transfer((t + 10, t + 30), MIB // 8, memory="pageable", call=call)
            trace.range((0, 40000), "timed")
        for name, us in self.predict(self.path, "--nvtx=timed").items():
            with self.subTest(name):
                self.assert_near(us, 40000, 0.005)
        self.assertIn("No scenario changes the time by 2% or more", self.text())

    def test_the_range_allows_for_a_thread_that_waited_for_the_copies(self):
        with Trace(self.path) as trace:
            for t in range(0, 40 * 8100, 8100):
                now = blocking_copy(trace, t, 0, "h2d")
                trace.call("event_record", (now - 1, now + 50), 21, thread=2)
                trace.kernel((now + 60, now + 70), 21)
                trace.db.execute("UPDATE kernels SET call_id = ? WHERE call_id IS NULL",
                                 [trace.call("kernel", (now + 55, now + 57), 21, thread=2)])
        self.predict(self.path, "--machine", self.machine)
        self.assertLess(self.range_of("exact", 40)[0], SHIM_US + 100)
        self.assertIn("Threads were in CUDA at the same time", self.text())


class ColdCache(LimitsCase):
    """The host's own work is slower behind a copy by the driver, by up to 700 us."""

    def beyond_the_work(self, mode, work_us, kernel_us=1):
        """The ends of the other mode's range for a round, less the work, which has two parts."""
        self.path.unlink(missing_ok=True)
        with Trace(self.path, mode=mode) as trace:
            now = start = 0
            for i in range(42):
                if i == 2:
                    start = now
                if mode == "off":
                    now = blocking_copy(trace, now + 1, 0, "h2d")
                else:
                    chunks = [(now + 20 + 90 * n, now + 105 + 90 * n) for n in range(16)]
                    trace.rewritten((now + 1, now + SHIM_US), chunks)
                    now += SHIM_US
                now += 1 + work_us / 4
                trace.kernel((now + 4, now + 4 + kernel_us), 21, called=now)
                now += 3 + 3 * work_us / 4
                trace.call("event_record", (now, now + 1))
                now += 1
            trace.call("context_sync", (now, now + kernel_us + 9))
            trace.range((start, now + kernel_us + 10), "timed")
        self.predict(self.path, "--machine", self.machine, "--nvtx=timed")
        low, high = self.range_of("exact" if mode == "off" else "off", 40)
        return low / 0.95 - work_us, high / 1.05 - work_us

    def test_the_range_under_the_shim_allows_for_quicker_work(self):
        low, high = self.beyond_the_work("off", 0)
        for work_us, gain_us in (400, 400), (2000, 700):
            ends = self.beyond_the_work("off", work_us)
            # Any work is a pause, after which waking the workers takes 30 to 300 us.
            self.assertAlmostEqual(ends[0], low + 30 - gain_us, delta=10)
            self.assertAlmostEqual(ends[1], high + 300, delta=10)

    def test_the_range_without_it_allows_for_slower_work(self):
        low, high = self.beyond_the_work("exact", 0)
        for work_us, loss_us in (400, 400), (2000, 700):
            ends = self.beyond_the_work("exact", work_us)
            self.assertAlmostEqual(ends[0], low, delta=10)
            self.assertAlmostEqual(ends[1], high + loss_us, delta=10)

    def test_the_range_of_perfect_overlap_allows_for_quicker_work(self):
        self.beyond_the_work("off", 2000)
        self.assertAlmostEqual(self.range_of("perfect_overlap", 40)[0] / 0.95, 2000 - 700, delta=20)

    def test_no_range_falls_below_the_kernels_time(self):
        self.assertGreater(self.beyond_the_work("off", 2000, kernel_us=8000)[0] + 2000, 7990)


class PageFaults(LimitsCase):
    def without_shim(self, direction, untouched):
        """The shim takes a download's faults under the kernel, so its own times show none."""
        self.path.unlink(missing_ok=True)
        with Trace(self.path, mode="exact") as trace:
            for t in range(0, 40 * 11500, 11500):
                trace.kernel((t + 4, t + 10004), called=t)
                chunks = [(t + 10010 + 90 * n, t + 10095 + 90 * n) for n in range(16)]
                trace.rewritten((t + 3, t + 11499), chunks, direction, untouched=untouched)
            trace.range((0, 40 * 11500), "timed")
        return self.per_round()["off"] - 10000

    def test_the_driver_pays_for_the_untouched_part(self):
        for direction in "h2d", "d2h":
            for share in 0, 0.25, 1:
                with self.subTest((direction, share)):
                    self.assert_near(self.without_shim(direction, int(share * SIZE)),
                                     DRIVER_US + share * FAULTS_US[direction])

    def test_a_trace_that_does_not_say_gets_a_range_over_both_cases(self):
        self.without_shim("d2h", 0)
        self.assertLess(self.range_of("off", 40)[1], 10000 + 2 * DRIVER_US)
        self.without_shim("d2h", None)
        low, high = self.range_of("off", 40)
        self.assertLess(low, 10000 + DRIVER_US)
        self.assertGreater(high, 10000 + DRIVER_US + FAULTS_US["d2h"])
        self.assertIn("does not say which downloads went into untouched memory", self.text())

    def test_the_range_under_the_shim_holds_a_source_whose_faults_are_free_or_dear(self):
        with Trace(self.path) as trace:
            now = start = blocking_copy(trace, 0, 0, "h2d")
            for _ in range(40):
                now = blocking_copy(trace, now + 1, 0, "h2d", DRIVER_US + FAULTS_US["h2d"],
                                    untouched=SIZE)
            trace.range((start, now), "timed")
        self.assertTrue(SHIM_US < self.per_round()["exact"] < SHIM_US + FAULTS_US["h2d"] / 16)
        low, high = self.range_of("exact", 40)
        self.assertTrue(low < SHIM_US and high > SHIM_US + FAULTS_US["h2d"] / 8)

    def test_the_shim_takes_them_under_the_kernel(self):
        write_loop(self.path, kernel_us=6000, downloads=True,
                   download_us=DRIVER_US + FAULTS_US["d2h"])
        self.assert_near(self.per_round()["exact"], 2 * SHIM_US + 6000)


class Output(LimitsCase):
    def test_each_time_lies_in_its_range_which_a_measurement_narrows(self):
        def width(*arguments):
            times = self.predict(self.path, *arguments)
            for name, us in times.items():
                low, high = self.range_of(name)
                self.assertTrue(low <= us <= high, name)
            low, high = self.range_of("exact")
            return high / low

        write_loop(self.path, kernel_us=100, downloads=True)
        self.assertTrue(1.1 < width("--machine", self.machine) < width())

    def test_no_time_or_end_of_a_range_is_below_that_of_perfect_overlap(self):
        for kernel_us in 100, 1200, 50000:
            self.path.unlink(missing_ok=True)
            self.predict(write_loop(self.path, kernel_us, downloads=True), "--nvtx=timed")
            for key in "low_ns", "predicted_ns", "high_ns":
                with self.subTest((kernel_us, key)):
                    ns = {name: each[key] for name, each in self.scenarios.items()}
                    self.assertLessEqual(ns["perfect_overlap"],
                                         min(ns["off"], ns["exact"], ns["ahead"], ns["chunked"]))
                    self.assertLessEqual(ns["chunked"], ns["pinned"])

    def test_only_what_matters_is_shown_unless_asked_for(self):
        write_loop(self.path, kernel_us=2000)
        self.assertRegex(self.text(), r"under the shim [\d.]+ ms [\d.]+ ms to [\d.]+ ms [\d.]+x")
        for words in "copy engine", "as recorded", "Replayed unchanged":
            self.assertNotIn(words, self.text())
            self.assertIn(words, self.text("--all"))
        self.assertIn("1 engine", self.text("--engines=1"))

    def test_a_span_with_missing_timings_gets_bounds_only(self):
        write_loop(self.path, kernel_us=2000, begin=lambda trace: trace.add(
            "timing_pauses", start_ns=at(100), end_ns=at(200)))
        self.predict(self.path)
        self.assertEqual(self.result["lacks"], ["the GPU's timings for a part of the time"])
        self.predict(self.path, "--nvtx=timed")
        self.assertFalse(self.result["bounds_only"])

    def test_copies_without_a_size_get_bounds_only(self):
        write_loop(self.path, kernel_us=2000, begin=lambda trace: trace.transfer((0, 1), None))
        self.assertIsNone(self.predict(self.path)["pinned"])
        self.assertEqual(self.result["lacks"], ["the size of 1 copy"])


class LongTraces(LimitsCase):
    def test_launches_keep_their_pace_whether_the_host_or_the_gpu_sets_it(self):
        with Trace(self.path) as trace:
            now = free = blocking_copy(trace, 0, 0, "h2d")
            for i in range(3000):
                now += 40 if i // 150 % 2 else 3
                start = max(now + 5, free + 1)
                free = start + 10 + i % 7
                trace.kernel((start, free), called=now)
        self.predict(self.path)
        self.assertLess(abs(self.result["replay_error"]), 0.0005)

    def test_threads_side_by_side_share_the_link_across_a_long_trace(self):
        with Trace(self.path) as trace:
            for i in range(1000):
                thread = 1 + i % 3
                trace.copy((100 * i + 3, 100 * i + 103), MIB, stream=20 + thread, thread=thread,
                           called=i)
        times = self.predict(self.path)
        self.assertLess(abs(self.result["replay_error"]), 0.001)
        self.assert_near(times["link_half"], 200_000, 0.001)
