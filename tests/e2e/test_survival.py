"""A trace survives its program's death, and the program survives its trace's troubles."""
import random
import resource
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from tests.hosts.support import COPY_LOOP, HOSTS, STEPS, HostCase, count, gaps, traced
from tests.support.harness import SHIM, query

FAULTY_DISK = f"{SHIM} {HOSTS / 'libdisk_faults.so'}"


def clean_exit(trace):
    return query(trace, "SELECT clean_exit FROM processes")[0][0]


class Deaths(HostCase):
    def assert_sound_and_unfinished(self, trace):
        # The report comes first, because a reader that may write would repair the file.
        self.assertIn("unfinished", self.slipstream("report", trace).stdout.lower())
        self.assertEqual(query(trace, "PRAGMA integrity_check"), [("ok",)])
        self.assertEqual(clean_exit(trace), 0)

    def kill_once(self, number):
        trace = self.dir / f"{number}.db"
        process = self.start(COPY_LOOP, "-n0", "-b8192", "-k10", "-p200",
                             env=traced(SLIPSTREAM_TRACE=trace, SIM_SEED=number))
        # A trace without any work would be refused as empty.
        self.eventually(lambda: count(trace, "kernels") > 0)
        time.sleep(random.Random(number).uniform(0, 0.3))
        process.kill()
        process.communicate()
        self.assertEqual(process.returncode, -signal.SIGKILL)
        self.assert_sound_and_unfinished(trace)

    def test_100_kills_at_random_moments_leave_100_traces_that_report(self):
        with ThreadPoolExecutor(10) as pool:
            list(pool.map(self.kill_once, range(100)))
        self.assertEqual(len(list(self.dir.glob("*.db"))), 100)

    def test_a_kill_during_start_up_leaves_no_damaged_file(self):
        for number in range(20):
            trace = self.dir / f"{number}.db"
            process = self.start(STEPS, "start", "pause", env=traced(SLIPSTREAM_TRACE=trace))
            self.eventually(trace.exists)
            time.sleep(number / 2000)
            process.kill()
            process.wait()
            done = self.slipstream("report", trace, status=None)
            self.assertIn(done.returncode, (0, 2))
            self.assertEqual(self.execute("sqlite3", trace, "PRAGMA integrity_check").stdout,
                             "ok\n")

    def test_after_a_crash_or_exit_call_the_trace_is_marked_unfinished(self):
        for ending, status in ("segv", -11), ("abort", -6), ("_exit", 0):
            with self.subTest(ending):
                trace = self.dir / f"{ending}.db"
                process = self.start(STEPS, "start", "rounds=50", "pause", ending,
                                     env=traced(SLIPSTREAM_TRACE=trace))
                self.eventually(lambda: count(trace, "kernels") == 50)
                process.communicate()
                self.assertEqual(process.returncode, status)
                self.assert_sound_and_unfinished(trace)
                self.assertEqual(count(trace, "copy_calls"), 100)

    def test_a_running_program_s_trace_catches_up_and_can_be_read(self):
        process = self.start(STEPS, "start", "rounds=3", "pause", "rounds=4", env=traced())
        self.eventually(lambda: (count(self.trace, "copy_calls"), count(self.trace, "copies"),
                                 count(self.trace, "kernels")) == (6, 6, 3))
        self.assertEqual(self.report(self.trace)["devices"][0]["kernels"], 3)
        self.await_pause(process)
        self.assertEqual(self.finish(process), "")
        self.assertEqual(self.report(self.trace)["devices"][0]["kernels"], 7)

    def test_a_reader_that_stays_does_not_hold_up_the_exit(self):
        process = self.start(STEPS, "start", "rounds=3", "pause", "rounds=4", env=traced())
        self.eventually(lambda: count(self.trace, "kernels") == 3)
        reader = self.start("sqlite3", "-readonly", self.trace)
        print("BEGIN; SELECT count(*) FROM kernels;", file=reader.stdin, flush=True)
        self.assertEqual(reader.stdout.readline(), "3\n")
        self.await_pause(process)
        self.finish(process)
        self.assertEqual((count(self.trace, "kernels"), clean_exit(self.trace)), (7, 1))

    def test_after_a_clean_exit_the_trace_is_one_file(self):
        self.execute(STEPS, "start", "rounds=5", env=traced())
        self.assertEqual(self.files(), ["t.db"])
        self.assertEqual(query(self.trace, "PRAGMA journal_mode"), [("delete",)])
        self.assertEqual((clean_exit(self.trace), count(self.trace, "kernels")), (1, 5))
        self.assertEqual(gaps(self.trace), {})


class Troubles(HostCase):
    def test_while_the_disk_is_full_records_are_dropped_counted_and_reported(self):
        process = self.start(STEPS, "start", "rounds=10", "pause", "rounds=100", "pause",
                             env=traced(LD_PRELOAD=FAULTY_DISK))
        self.await_pause(process)
        self.eventually(lambda: count(self.trace, "kernels") == 10)
        (self.dir / "full").touch()
        self.resume(process)
        self.await_pause(process)
        self.assertIn("full", process.stderr.readline())
        (self.dir / "full").unlink()
        self.finish(process)
        self.assertEqual(query(self.trace, "PRAGMA integrity_check"), [("ok",)])
        self.assertGreater(gaps(self.trace)["write_failed"], 0)
        self.assertGreaterEqual(count(self.trace, "kernels"), 10)

    def test_a_disk_that_is_full_from_the_start_costs_one_warning(self):
        (self.dir / "full").touch()
        done = self.execute(STEPS, "start", "rounds=100", env=traced(LD_PRELOAD=FAULTY_DISK))
        self.assert_one_line(done.stderr, "t.db")

    def test_a_small_file_system_fills_up_and_keeps_a_readable_trace(self):
        if not shutil.which("unshare") or subprocess.run(
                ["unshare", "-rm", "mount", "-t", "tmpfs", "none", self.dir],
                capture_output=True).returncode:
            self.skipTest("this process may not mount a file system")
        (self.dir / "small").mkdir()
        done = self.execute("unshare", "-rm", "sh", "-ec",
                            'mount -t tmpfs -o size=768k none small; "$@"; cp small/* .', "-",
                            STEPS, "start", "rounds=10", "sleep=600", "rounds=10000",
                            env=traced(SLIPSTREAM_TRACE="small/t.db"))
        self.assertEqual(done.stderr.count("disk is full"), 1, done.stderr)
        self.assertEqual(query(self.trace, "PRAGMA integrity_check"), [("ok",)])
        self.assertTrue("write_failed" in gaps(self.trace) or not clean_exit(self.trace))

    def test_a_file_size_limit_does_not_kill_the_program(self):
        for limit in 1000, 400000:
            done = self.execute(
                STEPS, "start", "rounds=5000", env=traced(SLIPSTREAM_TRACE=f"{limit}.db"),
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
            self.assertIn(f"{limit}.db", done.stderr)

    def test_a_folder_that_is_missing_costs_one_warning(self):
        done = self.execute(STEPS, "start", "rounds=5", env=traced(SLIPSTREAM_TRACE="no/t.db"))
        self.assert_one_line(done.stderr, "no/t.db", "No such file")

    def test_a_folder_that_vanishes_is_reported(self):
        (self.dir / "out").mkdir()
        process = self.start(STEPS, "start", "rounds=5", "pause", "rounds=500",
                             env=traced(SLIPSTREAM_TRACE="out/t.db"))
        self.await_pause(process)
        self.eventually(lambda: count(self.dir / "out/t.db", "kernels") == 5)
        shutil.rmtree(self.dir / "out")
        self.assert_one_line(self.finish(process), "out/t.db")
        self.assertEqual(self.files(), [])

    def test_a_stalled_writer_drops_records_and_never_holds_the_program(self):
        rounds = 100000
        process = self.start(STEPS, "start", "rounds=1", "pause", f"rounds={rounds}", "pause",
                             env=traced(LD_PRELOAD=FAULTY_DISK, SLIPSTREAM_CUPTI="off"))
        self.await_pause(process)
        self.eventually(lambda: count(self.trace, "calls") == 3)
        (self.dir / "stalled").touch()
        self.resume(process)
        self.await_pause(process)
        (self.dir / "stalled").unlink()
        self.finish(process)
        self.assertEqual(count(self.trace, "calls") + gaps(self.trace)["calls_dropped"],
                         3 * (rounds + 1))
        self.assertIn("dropped", self.slipstream("report", self.trace).stdout)

    def test_a_writer_that_never_returns_does_not_hold_up_the_exit(self):
        (self.dir / "stalled").touch()
        done = self.execute(STEPS, "start", "rounds=5", env=traced(LD_PRELOAD=FAULTY_DISK))
        self.assertEqual(done.stdout, "ok\n")

    def test_the_trace_stops_growing_at_its_cap(self):
        self.execute(STEPS, "start", "rounds=20000", env=traced(SLIPSTREAM_TRACE_SIZE="1M"))
        self.assertLess(self.trace.stat().st_size, 1.25 * 2**20)
        self.assertGreater(count(self.trace, "calls"), 1000)
        self.assertIn("size_cap", gaps(self.trace))
        self.assertIn("cap", self.slipstream("report", self.trace).stdout)
