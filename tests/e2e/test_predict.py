"""`slipstream predict` on traces whose right answers can be worked out by hand."""
import os
import random
from pathlib import Path

from tests.support.predicting import (DRIVER_US, PINNED_US, SHIM_US, SIZE, WAKE_US, PredictCase,
                                      blocking_copy, write_loop)
from tests.support.traces import MIB, Trace, write_example

# Sequential, depth-first and breadth-first over four streams, in ms, as NVIDIA published them.
PUBLISHED = {"engines_1": (12.9, 13.6, 8.8), "engines_2": (10.0, 5.7, 7.6),
             "engines_2_hyper_q": (7.1, 4.0, 4.0)}


class Copies(PredictCase):
    def test_uploads_land_under_the_kernel_before(self):
        write_loop(self.path, kernel_us=2000)
        times = self.per_round()
        self.assert_near(times["off"], DRIVER_US + 2000)
        self.assert_near(times["exact"], 2000 + SHIM_US / 40)
        self.assert_near(times["pinned"], PINNED_US + 2000)
        self.assert_near(times["perfect_overlap"], 2000, 0.001)

    def test_a_download_stops_all_overlap_but_run_ahead(self):
        write_loop(self.path, kernel_us=2400, downloads=True)
        times = self.per_round()
        self.assert_near(times["exact"], 2 * SHIM_US + 2400)
        self.assert_near(times["ahead"], 2400 + 2 * SHIM_US / 40)
        self.assert_near(times["pinned"], 2 * PINNED_US + 2400)
        self.assert_near(times["engines_1"], times["off"], 0.001)

    def test_the_best_chunking_is_marked_as_a_change_to_the_code(self):
        write_loop(self.path, kernel_us=2400, downloads=True)
        times = self.per_round()
        pipeline = self.result["pipeline"]
        self.assertEqual((pipeline["place"], pipeline["rounds"]), ("main at app.cu:10", 40))
        self.assertGreaterEqual(pipeline["chunks"], 8)
        self.assert_near(times["chunked"], 2400 + 2 * PINNED_US / pipeline["chunks"], 0.08)
        self.assertEqual({self.scenarios[name]["change"]
                          for name in ("pinned", "chunked", "perfect_overlap")}, {"code"})
        self.assertRegex(self.slipstream("predict", self.path).stdout,
                         r"pinned, \d+ chunks on \d streams .* a change to the code")

    def test_another_link(self):
        write_loop(self.path, kernel_us=1000)
        rate = SIZE / PINNED_US / 1e3
        self.assert_near(self.per_round("--copies=pinned", f"--link={rate / 2}")["custom"],
                         2 * PINNED_US + 1000)
        self.assert_near(self.per_round(f"--link={rate / 10}GB/s")["custom"], 10 * PINNED_US + 1000)
        self.assert_near(self.per_round()["link_double"], DRIVER_US + 1000)

    def test_the_set_up_is_paid_once(self):
        write_loop(self.path, kernel_us=2000, warm_up=0)
        self.assertTrue(5000 < 40 * self.per_round()["exact"] - 40 * 2040 - SHIM_US < 20000)

    def test_first_touches_stay_dear(self):
        write_loop(self.path, kernel_us=100, downloads=True, download_us=48000)
        self.assert_near(self.per_round()["exact"], 2 * SHIM_US + 100 + 40000 / 8)

    def test_few_and_small_copies_gain_nothing(self):
        with Trace(self.path) as trace:
            now = blocking_copy(trace, 0, 0, "h2d", 2000, 16 * MIB)
            for _ in range(2000):
                now = blocking_copy(trace, now + 1, 0, "h2d", 20, MIB // 16)
        times = self.predict(self.path)
        self.assertEqual(times["exact"], times["off"])

    def test_a_trace_under_the_shim_predicts_life_without_it(self):
        with Trace(self.path, mode="exact") as trace:
            for i in range(40):
                t = 2050 * i
                trace.kernel((t + 4, t + 2004), called=t)
                chunks = [(t + 20 + 90 * n, t + 105 + 90 * n) for n in range(16)]
                call = trace.rewritten((t + 3, t + 2049), chunks, action="landed")
                trace.transfer((t + 2015, t + 2045), SIZE, "d2d", role="commit", call=call)
            trace.range((0, 2050 * 40), "timed")
        times = self.per_round()
        self.assertTrue(self.scenarios["exact"]["as_recorded"])
        self.assert_near(times["off"], DRIVER_US + 2000)

    def test_figures_say_where_they_came_from(self):
        def origins(*arguments):
            self.predict(self.path, *arguments)
            return {copy["path"]: (copy["from"], round(copy["bytes_per_s"] / 1e8))
                    for copy in self.result["machine"]["copies"] if copy["direction"] == "h2d"}

        write_loop(self.path, kernel_us=1000)
        self.assertEqual(origins("--machine", self.machine)["pinned"], ("doctor", 559))
        self.assertEqual(origins()["pageable"], ("trace", 84))
        self.assertEqual(origins()["pinned"][0], "assumed")
        self.assertIn("--machine FILE", " ".join(self.result["notes"]))


class Host(PredictCase):
    def write_packets(self, is_paced):
        rng = random.Random(1)
        with Trace(self.path) as trace:
            now = blocking_copy(trace, 0, 0, "h2d") + 10
            start = now
            for packet in range(400):
                due = start + 1000 * packet if is_paced else now + 500
                now = blocking_copy(trace, max(now + 10, due) + rng.uniform(0, 10), 0, "h2d",
                                    rng.uniform(450, 550), 4 * MIB, line=20)
            trace.range((start, now), "timed")

    def test_a_program_that_waits_for_a_clock_gains_nothing(self):
        self.write_packets(is_paced=True)
        times = self.per_round()
        self.assert_near(times["exact"], times["off"], 0.005)

    def test_one_that_works_as_long_between_copies_does(self):
        self.write_packets(is_paced=False)
        self.assert_near(self.per_round()["exact"], 10 * (505 + WAKE_US + SHIM_US / 16 + 5))

    def test_a_resident_kernel_ends_with_its_last_task(self):
        with Trace(self.path) as trace:
            trace.kernel((3, 20 * 8003 + 50), 21, called=0)
            for task in range(20):
                blocking_copy(trace, 5 + 8003 * task, 0, "h2d")
        self.assertLess(self.predict(self.path, "--machine", self.machine)["exact"],
                        20 * SHIM_US + 20000)

    def test_threads_that_take_turns_wait_for_each_other(self):
        with Trace(self.path) as trace:
            now = blocking_copy(trace, 0, 0, "h2d")
            for i in range(40):
                now = blocking_copy(trace, now + 100, 0, "h2d", thread=1 + i % 2)
            trace.range((DRIVER_US + 2, now), "timed")
        self.assert_near(self.per_round()["exact"], SHIM_US + WAKE_US + 100)


class Engines(PredictCase):
    def record(self, order, stage_us):
        """Four streams, as a GPU with two engines and Hyper-Q runs them in either order."""
        work = [(stream, stage) for stream in range(4) for stage in range(3)]
        path = self.dir / f"{order}-{stage_us}.db"
        if order != "depth":
            work.sort(key=lambda item: item[1])
        with Trace(path) as trace:
            for i, (stream, stage) in enumerate(work):
                place = i if order == "sequential" else stream + stage
                when = (3 + place * stage_us, 3 + (place + 1) * stage_us)
                stream = 21 if order == "sequential" else 21 + stream
                if stage == 1:
                    trace.kernel(when, stream, called=2 * i)
                else:
                    trace.copy(when, direction="d2h" if stage else "h2d", stream=stream,
                               called=2 * i)
        return path

    def test_the_published_experiment(self):
        for gpu, published in PUBLISHED.items():
            with self.subTest(gpu):
                times = [self.predict(self.record(order, published[0] * 1000 / 12))[gpu] / 1000
                         for order in ("sequential", "depth", "breadth")]
                for ms, published_ms in zip(times, published):
                    self.assert_near(ms, published_ms, 0.13)
                stages = {"engines_1": [12, 12, 8], "engines_2": [12, 6, 9],
                          "engines_2_hyper_q": [12, 6, 6]}[gpu]
                self.assertEqual([round(12 * ms / published[0], 1) for ms in times], stages)

    def test_a_second_engine_for_the_public_trace(self):
        """After 38 ms of start-up, six uploads of 7.7 ms, a kernel and a download are left."""
        if not os.environ.get("TEST_PUBLIC_TRACES"):
            self.skipTest("TEST_PUBLIC_TRACES is not set")
        times = self.predict(Path(os.environ["TEST_PUBLIC_TRACES"]).resolve()
                             / "nsys_4streams_no_overlap.sqlite")
        self.assertTrue(self.scenarios["engines_1"]["as_recorded"])
        self.assertLess(abs(self.result["replay_error"]), 0.01)
        self.assert_near(times["engines_2"], 37400 + 6 * 7690 + 1170 + 7580, 0.01)


class Refusals(PredictCase):
    def test_work_without_calls_gets_bounds_only(self):
        with Trace(self.path) as trace:
            trace.transfer((0, 8000), SIZE, memory="pageable")
            trace.kernel((8000, 10000))
        times = self.predict(self.path, "--machine", self.machine)
        self.assertTrue(self.result["bounds_only"])
        self.assertIsNone(times["exact"])
        self.assertEqual([self.scenarios["exact"][key] for key in ("at_least_ns", "at_most_ns")],
                         [2_000_000, 10_000_000])
        text = self.slipstream("predict", self.path, "--machine", self.machine).stdout
        self.assertIn("the calls behind 10.0 ms of GPU work", text)
        self.assertRegex(text, r"under the shim +2.00 ms to 10.0 ms")

    def test_a_wait_for_something_unknown_gets_bounds_only(self):
        with Trace(self.path) as trace:
            trace.kernel((3, 500), 21, called=0)
            trace.kernel((500, 600), 22, called=3)
            trace.call("stream_sync", (6, 502))
        self.predict(self.path)
        self.assertEqual(self.result["lacks"], ["what 1 call waited for"])

    def test_bad_input_gets_one_line(self):
        write_example(self.path)
        with Trace(self.dir / "empty.db"):
            pass
        for name, text in (("null", '{"measurement": null}'), ("deep", "[" * 30000),
                           ("long", " " * 40000), ("odd", '{"measurement": {"copies": [1, []]}}')):
            (self.dir / name).write_text(text)
        for expected, *arguments in (
                ("one trace",), ("no GPU timings", "empty.db"), ("NVTX", "t.db", "--nvtx=none"),
                ("1 to 64", "t.db", "--engines=0"), ("GB/s", "t.db", "--link=fast"),
                ("pinned", "t.db", "--copies=on"), ("--force", "t.db", "-o", "null"),
                *(("doctor", "t.db", "--machine", name)
                  for name in ("null", "deep", "long", "odd", "missing", "."))):
            with self.subTest(arguments):
                done = self.slipstream("predict", *arguments, status=2)
                self.assertEqual((done.stdout, done.stderr.count("\n")), ("", 1))
                self.assertIn(expected, done.stderr)
