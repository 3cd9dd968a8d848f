"""When buffers are pinned in place and when they are not, and what the user is told."""
import collections
import json
import os
import re
import subprocess
import sys
import time

from tests.support import exactness
from tests.support.exactness import SCENARIOS
from tests.support.harness import ROOT, Case, environment, query
from tests.support.predicting import DRIVER_US, PINNED_US, SIZE, PredictCase, blocking_copy
from tests.support.traces import Trace

SMALL_LOOP = "reused_loop_copies_one_small_buffer"
# Each epoch works for long enough to earn a pin, and copies too seldom to pay for one.
EPOCHS = """
import ctypes, mmap, os, pathlib, sys, time
from tests.hosts.driver import start_cuda
SIZE = 4 << 20
cuda, device = start_cuda(SIZE)
memory = mmap.mmap(-1, SIZE, mmap.MAP_PRIVATE)
memory.write(bytes(SIZE))
host = ctypes.byref(ctypes.c_char.from_buffer(memory))
for epoch in range(3):
    if sys.argv[1] == "forks":
        os.waitpid(os.fork() or os._exit(0), 0)
    end = time.thread_time() + 0.5
    while time.thread_time() < end:
        pass
    for step in range(20):
        assert cuda.cuMemcpyHtoD_v2(device, host, ctypes.c_size_t(SIZE)) == 0
print(*(name.read_text() for name in pathlib.Path("/proc/self/task").glob("*/comm")))
"""


def use_one_core():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


class Policy(Case):
    """On one core, with the default settings."""

    def setUp(self):
        super().setUp()
        if exactness.in_place_obstacle(True):
            self.skipTest(exactness.in_place_obstacle(True))

    def loop(self, name, *flags, prepare=use_one_core, **variables):
        settings = {**exactness.in_place_settings(after=""), **variables}
        return self.slipstream("run", *flags, SCENARIOS, name, preexec_fn=prepare,
                               env=environment(sim=True, **settings))

    def pins(self, name, *flags, **options):
        said = self.loop(name, "--no-trace", *flags, **options).stderr
        return int((re.findall(r"pinned (\d+) buffers? in place", said) or [0])[0])

    def paths(self, name, *flags, **options):
        self.loop(name, "--force", "-o", "t.db", *flags, **options)
        return collections.Counter(row[3] for row in exactness.copies_in(self.dir))

    def test_a_small_buffer_is_pinned_once_after_the_warm_up_with_no_ring(self):
        self.assertEqual(self.pins(SMALL_LOOP), 1)
        paths = self.paths(SMALL_LOOP)
        self.assertGreater(paths["in_place"], 50)
        self.assertGreater(sum(paths.values()) - paths["in_place"], 256)
        log = self.loop(SMALL_LOOP, "--no-trace", SIM_LOG=1).stderr
        self.assertEqual(log.count("cuMemHostRegister"), 2, "the trial's, and the buffer's")

    def test_the_settings_keep_it_from_being_pinned(self):
        for flag in ("--in-place=off", "--mode=off", "--in-place-memory=0", "--min-size=257K",
                     "--in-place-memory=200K"):
            with self.subTest(flag):
                self.assertEqual(self.pins(SMALL_LOOP, flag), 0)
        self.assertEqual(self.pins(SMALL_LOOP, "--in-place=auto", "--pin=0"), 0)

    def test_a_bad_choice_is_refused(self):
        done = self.slipstream("run", "--in-place=maybe", "true", status=None)
        self.assertNotEqual(done.returncode, 0)
        self.assertIn("auto, on or off", done.stderr)

    def test_a_buffer_that_keeps_changing_is_left_alone(self):
        name = "reused_loop_gets_new_pages_every_time"
        self.assertEqual(self.pins(name), 0)
        self.assertGreater(self.paths(name)["passed/pages_change"], 20)

    def test_a_mapping_that_keeps_the_watcher_busy_is_left_alone(self):
        paths = self.paths("reused_loop_keeps_discarding_a_neighbour", "--warm-up=0")
        self.assertGreater(paths["in_place"], 0)
        self.assertEqual(paths["passed/pin_limit"], 1)

    def test_a_pin_ends_if_its_pages_go_unwatched_while_another_is_made(self):
        self.loop("reused_buffers_overlap_and_their_common_pages_are_discarded", "-o", "t.db",
                  "--warm-up=0", "--in-place-after=2")
        copies = query(self.dir / "t.db", exactness.COPIES + "ORDER BY call_id")
        # The other buffer is pinned between these two copies of the first.
        before, after = [row[3].partition("/")[0] for row in copies if row[1] == copies[0][1]][3:5]
        self.assertEqual(before, "in_place")
        self.assertEqual(after == "in_place", exactness.kernel_switches_modes())

    def test_a_process_that_keeps_forking_stops_pinning(self):
        self.assertLessEqual(self.pins("reused_loop_forks_every_few_copies", "--warm-up=0"), 2)
        self.assertGreater(self.pins("reused_loop_forks_every_few_copies", "--warm-up=0",
                                     "--in-place-after=16"), 10)

    def test_short_epochs_of_staged_copies_between_forks_do_not_start_the_watcher(self):
        def threads(kind):
            env = environment(sim=True, PYTHONPATH=ROOT, **exactness.in_place_settings(after=""))
            return self.slipstream("run", "--no-trace", "--warm-up=0", "--threads=2",
                                   sys.executable, "-Bc", EPOCHS, kind, env=env).stdout.split()

        self.assertIn("slip-watcher", threads("plain"))
        self.assertNotIn("slip-watcher", threads("forks"))

    def test_without_userfaultfd_nothing_is_pinned(self):
        def prepare():
            use_one_core()
            exactness.forbid_userfaultfd()

        paths = self.paths(SMALL_LOOP, "--in-place=on", prepare=prepare)
        self.assertEqual(paths["in_place"], 0)
        self.assertGreater(paths["passed/unpinnable"], 50)

    def test_auto_leaves_kernels_their_pageable_memory_and_the_report_advises_on(self):
        reach = {"SIM_ATTRIBUTES": f"{exactness.PAGEABLE_MEMORY_ACCESS}=1"}
        paths = self.paths(SMALL_LOOP, "--in-place=auto", "--warm-up=0", **reach)
        self.assertEqual(paths["in_place"], 0)
        self.assertGreater(paths["passed/in_place_not_on"], 300)
        fixes = {each["kind"]: each["fix"] for each in self.report("t.db")["findings"]}
        self.assertIn("try `slipstream run --in-place=on`", fixes["pageable_copies"])
        self.assertEqual(self.pins(SMALL_LOOP, "--in-place=on", **reach), 1)

    def test_auto_leaves_the_pages_to_another_userfaultfd(self):
        """Without SIM_PIN_PAGES, the simulated driver has one."""
        self.assertGreater(self.paths(SMALL_LOOP, "--in-place=auto",
                                      SIM_PIN_PAGES=0)["passed/in_place_not_on"], 50)

    def test_a_driver_that_reads_with_the_cpu_fails_the_trial_and_it_says_so_once(self):
        done = self.loop(SMALL_LOOP, "--no-trace", SIM_CPU_READ_KIB=512)
        self.assertEqual(done.stderr.count("no buffer is pinned in place"), 1, done.stderr)
        self.assertNotRegex(done.stderr, r"pinned \d+ buffer")

    def test_an_upload_in_place_lands(self):
        self.paths("reused_buffer_lands_while_a_kernel_reads_the_destination", "--warm-up=0",
                   "--in-place-after=2", SCENARIO_SLOW_MS=400)
        self.assertEqual(query(self.dir / "t.db", """
            SELECT max(landed_bytes) FROM copy_calls JOIN enum_values
            ON enum = 'action' AND value = action AND name = 'in_place'"""), [(11 << 20,)])

    def test_deferred_downloads_use_one_pin_and_no_ring(self):
        if not exactness.can_guard_pages():
            self.skipTest("without userfaultfd no download runs ahead")
        self.loop("ahead_reused_destination_keeps_its_pin", "-o", "t.db", "--mode=ahead",
                  "--warm-up=0", "--min-size=1", "--in-place-after=2", "--threads=2",
                  SCENARIO_SLOW_MS=200)
        # The first download of each goes through the ring, and the second pins it.
        copies = query(self.dir / "t.db", """
            SELECT name, chunks <= 3 FROM copy_calls JOIN enum_values
            ON enum = 'action' AND value = action WHERE bytes > 8 << 20 ORDER BY call_id""")
        self.assertEqual(copies[:6], [("deferred", 0), ("in_place", 1), *[("deferred", 1)] * 4])

    def test_a_freed_buffer_is_released_with_no_further_call_and_stats_shows_that(self):
        name = "reused_buffers_take_turns_within_the_budget"  # it sleeps after the free
        env = environment(shim=True, sim=True, SCENARIO_SLOW_MS=15000, SLIPSTREAM_TRACE="off",
                          **exactness.REWRITE_ALL, **exactness.settings_of(name))
        with subprocess.Popen([SCENARIOS, name], env=env, stdout=subprocess.DEVNULL) as process:
            deadline, figures = time.monotonic() + 30, None
            while figures != [1, 0] and time.monotonic() < deadline:
                said = self.slipstream("stats", "--format=json", process.pid, status=None).stdout
                figures = [each[key] for each in json.loads(said or "{}").get("processes", [])
                           for key in ("in_place_pins", "in_place_bytes")]
            metrics = self.slipstream("stats", "--format=prometheus", process.pid, status=None)
            process.kill()
        self.assertEqual(figures, [1, 0])
        self.assertRegex(metrics.stdout, r"(?m)^slipstream_in_place_pins_total\{.*\} 1$")
        self.assertRegex(metrics.stdout, r"(?m)^slipstream_in_place_bytes\{.*\} 0$")

    def test_verify_reads_copies_in_place_back(self):
        self.assertGreater(self.paths(SMALL_LOOP, "--verify")["in_place"], 50)


class Advice(Case):
    def fixes(self, **outcome):
        with Trace(self.dir / "t.db", mode="exact") as trace:
            now = 0
            for _ in range(40):
                now = blocking_copy(trace, now + 1, now, "h2d", address=1 << 40, line=10, **outcome)
        return {each["kind"]: each["fix"] for each in self.report("t.db")["findings"]}

    def test_pinning_by_hand_comes_with_on_only_where_that_would_pin(self):
        self.assertIn("--in-place=on", self.fixes(reason="in_place_not_on")["pin_buffer"])
        (self.dir / "t.db").unlink()
        self.assertNotIn("--in-place", self.fixes(reason="unpinnable")["pin_buffer"])


class Prediction(PredictCase):
    def write_loop(self, address, **more):
        """On one core, where nothing is staged."""
        with Trace(self.path) as trace:
            trace.db.execute("UPDATE processes SET usable_cores = 1")
            now = 0
            for name, rounds in ("warm-up", 12), ("timed", 40):
                start = now
                for turn in range(rounds):
                    now = blocking_copy(trace, now + 1, now, "h2d", address=address(turn), **more)
                trace.range((start, now + 1), name)
                now += 2

    def test_a_reused_buffer_goes_at_the_speed_of_pinned_memory(self):
        self.write_loop(lambda turn: 1 << 40)
        self.assert_near(self.per_round()["exact"], PINNED_US)
        self.assert_near(self.scenarios["exact"]["high_ns"] / 40e3, DRIVER_US, 0.1)
        self.assertIn("--in-place=on", " ".join(self.result["notes"]))

    def test_ever_new_addresses_do_not(self):
        self.write_loop(lambda turn: (1 << 40) + turn * SIZE)
        self.assert_near(self.per_round()["exact"], DRIVER_US)

    def test_nor_do_new_pages_at_the_same_address(self):
        self.write_loop(lambda turn: 1 << 40, untouched=SIZE)
        self.assert_near(self.per_round()["exact"], DRIVER_US)
