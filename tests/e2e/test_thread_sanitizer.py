"""ThreadSanitizer finds no race in the shim. The simulator's DMAs are instrumented too, so a ring
slot that is refilled while a DMA may read it counts as one."""
import subprocess

from tests.support import exactness
from tests.support.exactness import REWRITE_ALL
from tests.support.harness import BUILD, Case, environment

TSAN = BUILD / "tsan"


class ThreadSanitizer(Case):
    def run_clean(self, program, *arguments, **variables):
        variables.setdefault("SLIPSTREAM_STACKS", "off")
        env = environment(LD_PRELOAD=TSAN / "lib/libslipstream.so",
                          LD_LIBRARY_PATH=TSAN / "tests/sim", TSAN_OPTIONS="halt_on_error=1",
                          **REWRITE_ALL, **variables)
        done = self.execute(TSAN / program, *arguments, env=env, timeout=300)
        self.assertNotIn("ThreadSanitizer", done.stderr)
        paths = [row[3] for row in exactness.copies_in(self.dir)]
        self.assertGreater(sum(not path.startswith("passed") for path in paths), 20)

    def test_generated_programs(self):
        self.run_clean("tests/differential/differential", 0, 40, 160, "full",
                       SLIPSTREAM_PINNED_MEMORY="256K")

    def test_generated_programs_with_room_for_several_copies(self):
        self.run_clean("tests/differential/differential", 100, 16, 640, "plain",
                       SLIPSTREAM_PINNED_MEMORY="8M")

    def test_threads_captures_and_contexts(self):
        self.run_clean("tests/exact/scenarios", "many_threads_copy_at_once",
                       "captures_begin_while_another_thread_copies", "two_contexts_share_a_device",
                       SCENARIO_SLOW_MS=5)

    def test_call_stacks_and_verify(self):
        self.run_clean("tests/exact/scenarios", "odd_sizes_and_alignments", SLIPSTREAM_STACKS="on",
                       SLIPSTREAM_VERIFY="on")

    def test_running_ahead(self):
        self.run_clean("tests/differential/differential", 200, 16, 640, "plain",
                       SLIPSTREAM_PINNED_MEMORY="8M", SLIPSTREAM_MODE="ahead")

    def test_running_ahead_with_pinned_memory(self):
        self.run_clean("tests/differential/differential", 300, 40, 160, "pinned",
                       SLIPSTREAM_PINNED_MEMORY="256K", SLIPSTREAM_MODE="ahead")

    def test_pinning_in_place(self):
        if exactness.in_place_obstacle(True):
            self.skipTest(exactness.in_place_obstacle(True))
        self.run_clean("tests/exact/scenarios", "reused_buffer_is_discarded",
                       "reused_source_is_read_while_it_is_pinned",
                       "reused_source_is_protected_while_it_is_pinned",
                       **exactness.in_place_settings())

    def test_windows_that_open_and_close_under_threads(self):
        # The pause reads stdin, so the threads serve for as long as this command lives.
        with subprocess.Popen(["sleep", "2"], stdout=subprocess.PIPE) as clock:
            env = environment(LD_PRELOAD=TSAN / "lib/libslipstream.so", SLIPSTREAM_STACKS="off",
                              LD_LIBRARY_PATH=TSAN / "tests/sim", SLIPSTREAM_EVERY="100ms")
            done = self.execute(TSAN / "tests/hosts/steps", "start", "serve=kernels", env=env,
                                stdin=clock.stdout)
        self.assertEqual(done.stderr, "")
        self.assertTrue(list(self.dir.glob("*-000001.db")))
