"""What goes into a trace, where the trace goes, and what the shim says about its settings."""
import os
import shutil
import socket
import sys
import time

from tests.hosts.support import STEPS, HostCase, count, gaps, traced
from tests.support.harness import ROOT, SHIM, query


class Window(HostCase):
    def test_nothing_is_recorded_before_the_delay(self):
        self.execute(STEPS, "start", "rounds=5", env=traced(SLIPSTREAM_DELAY="1h"))
        self.assertEqual((count(self.trace, "calls"), count(self.trace, "kernels")), (0, 0))
        self.assertIn("window", gaps(self.trace))

    def test_recording_starts_after_the_delay(self):
        process = self.start(STEPS, "start", "pause", "rounds=7",
                             env=traced(SLIPSTREAM_DELAY="100ms"))
        self.await_pause(process)
        time.sleep(2)
        self.finish(process)
        self.assertEqual((count(self.trace, "copy_calls"), count(self.trace, "kernels")), (14, 7))

    def test_a_server_s_trace_is_finished_when_the_duration_is_over(self):
        process = self.start(STEPS, "start", "rounds=3", "pause", "rounds=7", "pause",
                             env=traced(SLIPSTREAM_DURATION="2s"))
        self.await_pause(process)
        self.eventually(lambda: self.files() == ["t.db"] and count(self.trace, "kernels") == 3)
        self.resume(process)
        self.await_pause(process)
        self.finish(process)
        self.assertEqual((count(self.trace, "copy_calls"), count(self.trace, "kernels")), (6, 3))
        self.assertIn("window", gaps(self.trace))


class Files(HostCase):
    def test_a_trace_holds_no_environment_and_no_copied_bytes(self):
        self.execute(STEPS, "start", "rounds=5", env=traced(PAYLOAD="kumquat", TOKEN="tamarind"))
        self.assertEqual(count(self.trace, "copy_calls"), 10)
        for secret in b"kumquat", b"tamarind", b"PAYLOAD", b"LD_LIBRARY_PATH":
            self.assertNotIn(secret, self.trace.read_bytes())

    def run_beside(self):
        """Runs while the name t.db is taken, and checks the trace under the next name."""
        process = self.start(STEPS, "start", "rounds=2", env=traced())
        self.finish(process)
        self.assertEqual(count(self.dir / f"t-{process.pid}.db", "kernels"), 2)

    def test_an_existing_file_is_never_overwritten(self):
        self.trace.write_text("mine")
        self.run_beside()
        self.assertEqual(self.trace.read_text(), "mine")

    def test_a_planted_symlink_is_not_followed(self):
        self.trace.symlink_to("victim")
        self.run_beside()
        self.assertFalse((self.dir / "victim").exists())

    def test_symlinks_planted_for_sqlite_s_other_files_are_not_followed(self):
        (self.dir / "victim").write_text("mine")
        for suffix in "wal", "shm", "journal":
            (self.dir / f"t.db-{suffix}").symlink_to("victim")
        self.execute(STEPS, "start", "rounds=2", env=traced())
        self.assertEqual((self.dir / "victim").read_text(), "mine")

    def test_the_default_name_holds_program_host_and_pid(self):
        process = self.start(STEPS, "start", env=traced(SLIPSTREAM_TRACE=""))
        self.finish(process)
        self.assertEqual(self.files(),
                         [f"slipstream-steps-{socket.gethostname()}-{process.pid}.db"])

    def test_the_trace_stays_put_when_the_program_changes_folder(self):
        (self.dir / "elsewhere").mkdir()
        self.execute(STEPS, "start", "chdir=elsewhere", "rounds=2", env=traced())
        self.assertEqual(self.files(), ["elsewhere", "t.db"])
        self.assertEqual(count(self.trace, "kernels"), 2)

    def test_with_the_trace_off_there_is_no_file(self):
        done = self.execute(STEPS, "start", "rounds=2", env=traced(SLIPSTREAM_TRACE="off"))
        self.assertEqual((self.files(), done.stderr), ([], ""))


class Lacks(HostCase):
    def test_without_cupti_copies_are_still_rewritten_and_the_trace_says_so(self):
        self.execute(STEPS, "start", "rounds=2",
                     env=traced(SLIPSTREAM_CUPTI="/missing/libcupti.so", SLIPSTREAM_WARM_UP=0,
                                SLIPSTREAM_MIN_SIZE=1, SLIPSTREAM_THREADS=2))
        self.assertEqual(count(self.trace, "copy_calls WHERE action > 1"), 4)
        self.assertEqual((count(self.trace, "kernels"), list(gaps(self.trace))), (0, ["no_cupti"]))
        self.assertIn("CUPTI", self.slipstream("report", self.trace).stdout)

    def test_without_libunwind_stacks_come_from_glibc_and_the_trace_says_so(self):
        shutil.copy(SHIM, self.dir)
        (self.dir / "libunwind.so.8").write_text("not a library, and before the system's")
        self.execute(STEPS, "start", "rounds=2",
                     env=traced(LD_PRELOAD=f"./{SHIM.name}",
                                LD_LIBRARY_PATH=f".:{traced()['LD_LIBRARY_PATH']}"))
        self.assertEqual(list(gaps(self.trace)), ["no_libunwind"])
        self.assertEqual(query(self.trace, "SELECT DISTINCT path FROM stack_frames JOIN modules"
                                           " ON id = module_id WHERE depth = 0"), [(str(STEPS),)])


class Settings(HostCase):
    def test_a_misspelt_variable_gets_one_warning_with_the_nearest_name(self):
        done = self.execute(STEPS, "start", "rounds=2", env=traced(SLIPSTREAM_THREDS=2))
        self.assert_one_line(done.stderr, "SLIPSTREAM_THREDS", "did you mean SLIPSTREAM_THREADS?")

    def test_a_bad_value_keeps_the_default_and_says_so(self):
        done = self.execute(STEPS, "start", "rounds=2", env=traced(SLIPSTREAM_MODE="fast"))
        self.assert_one_line(done.stderr, "SLIPSTREAM_MODE=fast", "default, exact")
        self.assertEqual(query(self.trace, "SELECT mode FROM processes"), [("exact",)])

    def test_quiet_silences_warnings(self):
        done = self.execute(STEPS, "start", env=traced(SLIPSTREAM_MODE="fast", SLIPSTREAM_QUIET=1))
        self.assertEqual(done.stderr, "")


class Processes(HostCase):
    def uploads_per_trace(self):
        return sorted(count(trace, "copy_calls WHERE direction = 1")
                      for trace in self.dir.glob("*.db"))

    def test_processes_that_want_one_name_each_get_a_trace(self):
        processes = [self.start(STEPS, "pause", "start", f"rounds={rounds}", env=traced())
                     for rounds in range(1, 17)]
        for step in self.await_pause, self.resume, self.finish:
            for process in processes:
                step(process)
        self.assertEqual(self.uploads_per_trace(), list(range(1, 17)))

    def test_each_launcher_s_rank_names_the_trace(self):
        variables = "RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"
        for rank, variable in enumerate(variables, 1):
            self.execute(STEPS, "start",
                         env=traced(SLIPSTREAM_TRACE="%h-%r.db", **{variable: rank}))
            self.assertEqual(query(self.dir / f"{socket.gethostname()}-{rank}.db",
                                   "SELECT rank FROM processes"), [(rank,)])

    def test_ranks_on_a_node_share_its_cores(self):
        self.execute(STEPS, "start", env=traced(LOCAL_WORLD_SIZE=os.cpu_count()))
        self.assertEqual(query(self.trace, "SELECT usable_cores FROM processes"), [(1,)])

    def test_spawned_multiprocessing_children_each_write_a_whole_trace(self):
        self.execute(sys.executable, ROOT / "tests/hosts/pool.py", "spawn", "parent", env=traced())
        self.assertEqual(self.uploads_per_trace(), [1, 2, 3, 4])

    def test_children_forked_before_cuda_started_each_write_a_trace(self):
        self.execute(sys.executable, ROOT / "tests/hosts/pool.py", "fork", env=traced())
        pids = {query(trace, "SELECT pid FROM processes")[0] for trace in self.dir.glob("*.db")}
        self.assertEqual(len(pids), 3)

    def test_children_forked_after_cuda_started_leave_the_parent_s_trace_alone(self):
        self.execute(sys.executable, ROOT / "tests/hosts/pool.py", "fork", "parent", "idle",
                     env=traced())
        self.assertEqual((self.files(), self.uploads_per_trace()), (["t.db"], [4]))

    def test_a_forked_child_s_exit_handlers_write_nothing(self):
        self.execute(STEPS, "start", "rounds=2", "fork", "rounds=3", env=traced())
        self.assertEqual((self.files(), self.uploads_per_trace()), (["t.db"], [5]))


class Ranges(HostCase):
    def ranges(self, *steps):
        self.execute(STEPS, *steps, env=traced(NVTX_INJECTION64_PATH=SHIM))
        return query(self.trace, """
            SELECT text, thread IS NULL, (SELECT count(*) FROM calls c WHERE kind = 2
                                          AND c.start_ns BETWEEN r.start_ns AND r.end_ns)
            FROM nvtx_ranges r JOIN strings s ON s.id = name_id ORDER BY start_ns""")

    def test_nested_ranges_enclose_their_calls(self):
        self.assertEqual(self.ranges("start", "push=epoch", "rounds=1", "push=it's é", "rounds=2",
                                     "pop", "pop", "pop", "rounds=4"),
                         [("epoch", 0, 3), ("it's é", 0, 2)])

    def test_a_registered_string_names_a_range_that_is_bound_to_no_thread(self):
        self.assertEqual(self.ranges("start", "begin=load", "rounds=2", "end"), [("load", 1, 2)])

    def test_a_range_that_opens_before_cuda_starts_is_kept(self):
        self.assertEqual(self.ranges("push=main", "start", "rounds=2", "pop"), [("main", 0, 2)])

    def test_ranges_alone_leave_no_file(self):
        self.execute(STEPS, "push=idle", "pop", env=traced(NVTX_INJECTION64_PATH=SHIM))
        self.assertEqual(self.files(), [])
