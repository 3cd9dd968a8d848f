"""The counters: in `stats`, and in the summary of a run without a trace."""
import os
import pty
import re
import shutil
import signal
import subprocess
import unittest

from tests.hosts.support import STEPS, LiveCase, traced
from tests.support.harness import SLIPSTREAM, environment, query

REWRITING = dict(SLIPSTREAM_MIN_SIZE=1, SLIPSTREAM_THREADS=2, SLIPSTREAM_WARM_UP="20K")


def by(rows, *keys):
    return {tuple(row[key] for key in keys): (row["copies"], row["bytes"]) for row in rows}


class Stats(LiveCase):
    def test_small_copies_are_counted_and_not_timed(self):
        stats = self.stats(self.paused("rounds=5", "pause", SLIPSTREAM_THREADS=2))
        self.assertEqual(by(stats["actions"], "direction", "action"),
                         {("h2d", "passed"): (5, 20480), ("d2h", "passed"): (5, 20480)})
        self.assertEqual(stats["passed"], [dict(reason="small", copies=10, bytes=40960,
                                                timed_copies=0, host_ns=0)])
        self.assertEqual([stats[key] for key in ("program", "mode", "cupti", "saved_ns")],
                         ["steps", "exact", "detached", None])
        self.assertEqual(self.files(), [])

    def test_the_counters_agree_with_the_trace(self):
        process = self.paused("rounds=9", "pause", SLIPSTREAM_TRACE="t.db", **REWRITING)
        self.eventually(lambda: self.stats(process)["cpu_ns"] > 0)
        stats = self.stats(process)
        self.finish(process)
        self.assertEqual(by(stats["actions"], "direction", "action"), {
            (direction, action): tuple(rest) for direction, action, *rest in query(self.trace, """
                SELECT d.name, a.name, count(*), sum(bytes) FROM copy_calls
                JOIN enum_values d ON d.enum = 'direction' AND d.value = direction
                JOIN enum_values a ON a.enum = 'action' AND a.value = action GROUP BY 1, 2""")})
        self.assertEqual(by(stats["passed"], "reason"), {("warm_up",): (4, 16384)})
        for row in stats["actions"]:
            self.assertTrue(row["timed_copies"] == row["copies"] and row["host_ns"] > 0, row)

    def test_the_counts_of_threads_that_have_ended_are_kept(self):
        process = self.paused("serve=kernels", "serve=kernels", "pause")
        for _ in range(2):
            before = self.stats(process)["actions"]
            self.eventually(lambda: self.stats(process)["actions"] != before)
            self.resume(process)
            self.await_pause(process)
        uploads, downloads = self.stats(process)["actions"]
        self.assertEqual((uploads["copies"], uploads["copies"] % 20), (downloads["copies"], 0))
        self.assertGreater(uploads["copies"], before[0]["copies"])

    def test_a_stopped_process_can_be_read_and_a_killed_one_leaves_nothing(self):
        process = self.paused("rounds=1", "pause", TMPDIR=self.dir)
        process.send_signal(signal.SIGSTOP)
        self.assertRegex(self.slipstream("stats").stdout, rf"(?m)^{process.pid}  steps  mode exact")
        process.kill()
        process.wait()
        self.assertNotRegex(self.slipstream("stats").stdout, rf"(?m)^{process.pid} ")
        self.assertEqual(self.files(), [])

    def test_it_adds_no_socket_and_no_signal_handler(self):
        def look(process):
            folder = f"/proc/{process.pid}"
            with open(f"{folder}/status") as status:
                handlers = int(re.search(r"SigCgt:\s*(\w+)", status.read())[1], 16)
            # glibc keeps signals 32 and 33 for its threads.
            return handlers & ~(3 << 31), {re.sub(r"\d+", "", os.readlink(f"{folder}/fd/{name}"))
                                           for name in os.listdir(f"{folder}/fd")}
        handlers, files = look(self.paused("pause", LD_PRELOAD=""))
        self.assertEqual(look(self.paused("pause")),
                         (handlers, files | {"/memfd:slipstream (deleted)"}))

    def test_a_program_s_name_stays_text_in_every_format(self):
        program = shutil.copy(STEPS, os.fsencode(self.dir) + b'/a"\\\n\x1b\xff')
        process = self.start(os.fsdecode(program), "start", "rounds=2", "pause",
                             env=traced(SLIPSTREAM_TRACE="off", SLIPSTREAM_THREADS=2, RANK=3))
        self.await_pause(process)
        self.assertTrue(self.stats(process)["program"].startswith('a"\\\n\x1b'))
        self.assertNotIn("\x1b", self.slipstream("stats", process.pid).stdout)
        lines = self.slipstream("stats", "-fprometheus", process.pid).stdout.splitlines()
        labels = rf'pid="{process.pid}",program="a\"\\???",rank="3"'
        self.assertIn(
            f'slipstream_copy_bytes_total{{{labels},direction="h2d",action="passed"}} 8192', lines)
        self.assertIn(f'slipstream_passed_copies_total{{{labels},reason="small"}} 4', lines)
        for line in lines:
            self.assertRegex(line, r"^(# (HELP|TYPE) slipstream_\w+ .+|slipstream_\w+{.*} [\d.]+)$")

    def test_on_a_terminal_the_table_refreshes_until_the_process_ends(self):
        process = self.paused("rounds=1", "pause")
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        with subprocess.Popen([SLIPSTREAM, "stats", str(process.pid)], stdout=theirs) as watcher:
            os.close(theirs)
            shown = b""
            while b"now" not in shown:
                shown += os.read(ours, 4096)
            self.finish(process)
        self.assertEqual((watcher.returncode, shown.count(b"\x1b[H")), (0, 2))

    def test_the_pid_of_run_stands_for_its_program(self):
        run = self.start(SLIPSTREAM, "run", "--no-trace", STEPS, "start", "pause",
                         env=environment(sim=True))
        self.await_pause(run)
        self.assertEqual(self.stats(run)["program"], "steps")


class Refusals(LiveCase):
    def assert_refused(self, pid, *words):
        for command in "stats", "capture":
            done = self.slipstream(command, "--", pid, status=2)
            self.assert_one_line(done.stdout + done.stderr, *words)
        self.assertEqual(self.files(), [])

    def test_a_wrong_pid(self):
        self.assert_refused(2 ** 22 + 1, "there is no process")
        for text in "steps", "0", "-1", "9" * 30:
            self.assert_refused(text, "is no process id")

    def test_a_process_without_the_shim(self):
        self.assert_refused(self.paused("pause", LD_PRELOAD="").pid, "does not run under the shim",
                            "slipstream run --no-trace")

    def test_a_process_that_has_not_started_cuda(self):
        process = self.start(STEPS, "pause", env=traced())
        self.await_pause(process)
        self.assert_refused(process.pid, "has not started CUDA")

    @unittest.skipUnless(os.geteuid() == 0, "only root can start another user's process")
    def test_another_user_s_process(self):
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=54321, cwd="/") as process:
            self.assert_refused(process.pid, "belongs to another user")


class Summary(LiveCase):
    def test_a_run_without_a_trace_sums_up_all_its_processes(self):
        done = self.slipstream("run", "--no-trace", "sh", "-c", '"$0" $*; "$0" $*', STEPS, "start",
                               "rounds=9", env=environment(sim=True, **REWRITING))
        self.assertRegex(done.stderr, r"^slipstream: rewrote 28 copies \(112 KiB\), passed 8 "
                                      r"through \(32 KiB\); main reason: too few bytes.*\n"
                                      r"slipstream: the rewritten copies took .* of CPU\n$")

    def test_so_does_one_whose_program_is_killed(self):
        run = self.start(SLIPSTREAM, "run", "--no-trace", STEPS, "start", "rounds=4", "pause",
                         env=environment(sim=True, TMPDIR=self.dir))
        self.await_pause(run)
        self.eventually(lambda: f"{4:016x}{16384:016x}" in next(self.dir.iterdir()).read_text())
        run.terminate()
        self.assertIn("passed 8 through (32 KiB)", run.stderr.read())

    def test_a_trace_that_must_have_slowed_the_program_says_what_to_use(self):
        env = environment(sim=True)
        many = self.slipstream("run", "-o", "many.db", STEPS, "start", "rounds=30000", env=env)
        kernels = query(self.dir / "many.db", "SELECT max(end_ns) - min(start_ns) FROM kernels")
        if kernels[0][0] > 5e9:
            self.skipTest("this machine is so slow that tracing made no difference")
        self.assertRegex(many.stderr, r"tracing probably slowed.* \d+% .*--no-trace.*--every")
        few = self.slipstream("run", "-o", "few.db", STEPS, "start", "rounds=1500", "sleep=700",
                              "rounds=1", env=env)
        self.assertNotIn("slowed", few.stderr)
