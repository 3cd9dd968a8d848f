"""Whichever driver call, allocation or thread fails, the program gets its bytes or a true error."""
import itertools
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor

from tests.support import exactness
from tests.support.exactness import AHEAD, REWRITE_ALL, SCENARIOS, UNTRACED
from tests.support.harness import BUILD, SHIM, Case, environment

FAIL_RESOURCE = BUILD / "tests/exact/fail_resource.so"
OUT_OF_MEMORY, UNKNOWN = 2, 999
INJECTED = "injected a failure"
SMALL = {**REWRITE_ALL, "SLIPSTREAM_PINNED_MEMORY": "8M", "SCENARIO_SLOW_MS": 3}


class Faults(Case):
    scenario = "every_path_once"

    def attempt(self, **variables):
        env = environment(shim=True, sim=True, **{**SMALL, **variables})
        with tempfile.TemporaryDirectory(dir=self.dir) as folder:
            return self.execute(SCENARIOS, self.scenario, env=env, status=None, cwd=folder)

    def sweep(self, counter, judge, numbers=None, **variables):
        """Fails request 1, 2, ... until the program ends before it comes. Returns how many."""
        numbers, injected = iter(numbers or itertools.count(1)), 0
        with ThreadPoolExecutor(2) as pool:
            while batch := list(itertools.islice(numbers, 4)):
                runs = list(pool.map(
                    lambda n: self.attempt(**{counter: n, "SIM_SEED": n}, **variables), batch))
                for number, done in zip(batch, runs):
                    with self.subTest(f"{counter}={number}"):
                        judge(done)
                hits = sum(INJECTED in done.stderr for done in runs)
                if not hits:
                    break
                injected += hits
        return injected

    def assert_right(self, done):
        self.assertEqual(done.returncode, 0, done.stderr)

    def assert_right_or_true_error(self, done, error):
        """An error is true if it came from the very function that the program called."""
        failed = re.search(INJECTED + r" into cu(\w+?)(_v2)?$", done.stderr, re.MULTILINE)
        if done.returncode != 1 or not failed:
            return self.assert_right(done)
        call = "gpu_launch" if failed[1] == "LaunchKernel" else rf"cu\.{failed[1]}"
        self.assertRegex(done.stderr, rf"{call}\(.* gave {error}, not 0")

    def sweep_driver(self, error, **variables):
        return self.sweep("SIM_FAIL_CALL",
                          lambda done: self.assert_right_or_true_error(done, error),
                          SIM_FAIL_WITH=error, **variables)

    def sweep_resource(self, kind, counter, numbers=None, **variables):
        return self.sweep(counter, self.assert_right, numbers, FAIL_KIND=kind,
                          LD_PRELOAD=f"{FAIL_RESOURCE}:{SHIM}", **variables)

    def test_every_driver_call_fails_in_turn(self):
        self.assertGreater(self.sweep_driver(OUT_OF_MEMORY), 60)

    def test_every_driver_call_fails_in_turn_while_running_ahead(self):
        self.assertGreater(self.sweep_driver(UNKNOWN, **AHEAD, **UNTRACED), 60)

    def test_every_driver_call_and_thread_fails_in_turn_while_pinning_in_place(self):
        if exactness.in_place_obstacle(True):
            self.skipTest(exactness.in_place_obstacle(True))
        self.scenario = "reused_loop_pins_lands_and_releases_once"
        settings = {**exactness.in_place_settings(after=1), **UNTRACED}
        self.assertGreater(self.sweep_driver(UNKNOWN, **settings), 60)
        self.assertGreater(self.sweep_resource("thread", "FAIL_CALL", **settings), 1)

    def test_every_mapping_fails_in_turn(self):
        for mode in "exact", "ahead":
            self.assertGreater(self.sweep_resource("map", "FAIL_CALL", SLIPSTREAM_MODE=mode), 0)

    def test_every_thread_fails_in_turn(self):
        for mode in "exact", "ahead":
            self.assertGreater(self.sweep_resource("thread", "FAIL_CALL", SLIPSTREAM_MODE=mode), 2)

    def test_every_allocation_of_the_copy_engine_fails_in_turn(self):
        for mode in "exact", "ahead":
            self.assertGreater(
                self.sweep_resource("heap", "FAIL_CALL", SLIPSTREAM_MODE=mode, **UNTRACED), 0)

    def test_allocations_of_the_recorder_fail(self):
        """SQLite makes thousands from one place: each place fails once, and a spread of those."""
        self.assertGreater(self.sweep_resource("heap", "FAIL_SITE"), 3)
        spread = sorted({int(1.25 ** power) + exactness.first_seed() % 50 for power in range(60)})
        self.assertGreater(self.sweep_resource("heap", "FAIL_CALL", spread), 10)

    def test_nothing_can_be_had(self):
        for kind in "heap", "map", "thread":
            with self.subTest(kind):
                done = self.attempt(FAIL_KIND=kind, LD_PRELOAD=f"{FAIL_RESOURCE}:{SHIM}")
                self.assert_right(done)
                lines = done.stderr.splitlines()
                self.assertTrue(lines, "it must say what it lacks")
                self.assertEqual(len(lines), len(set(lines)), done.stderr)
