"""`slipstream report` on a whole job: ranks, shared GPUs, the straggler and damaged traces."""
import csv
import io
import resource
import shutil

from tests.support.harness import Case
from tests.support.traces import MIB, Trace, write_example

US = 1000


class Job(Case):
    def test_processes_that_share_a_gpu_are_combined(self):
        with Trace(self.dir / "a.db", rank=0, uuid="GPU-a") as trace:
            trace.kernel((0, 100))
        with Trace(self.dir / "b.db", rank=1, uuid="GPU-a") as trace:
            trace.kernel((50, 120))
            trace.transfer((20, 50))
        with Trace(self.dir / "c.db", rank=2, uuid="GPU-c") as trace:
            trace.transfer((0, 100))
        job = self.report(".")
        self.assertEqual([[gpu[key] for key in ("uuid", "traces", "kernels", "copy_bytes",
                                                "kernel_busy_ns", "overlap_ns")]
                          for gpu in job["devices"]],
                         [["GPU-a", 2, 2, MIB, 120 * US, 30 * US], ["GPU-c", 1, 0, MIB, 0, 0]])
        self.assertEqual([(rank["rank"], rank["overlap_ns"]) for rank in job["ranks"]],
                         [(0, 0), (1, 0), (2, 0)])
        self.assertEqual(self.report("c.db", "a.db", "b.db", "./a.db")["devices"], job["devices"])

    def test_devices_without_a_uuid_are_never_pooled(self):
        for rank in range(2):
            write_example(self.dir / f"{rank}.db", rank=rank)
        self.assertEqual([gpu["traces"] for gpu in self.report(".")["devices"]], [1, 1])

    def test_the_straggler_is_the_rank_that_the_others_wait_for(self):
        for rank, own in enumerate((100, 110, 400, 120)):
            with Trace(self.dir / f"{rank}.db", rank=rank, host=f"node{rank}") as trace:
                trace.kernel((0, own))
                trace.kernel((own, 410 - rank), name="ncclDevKernel_AllReduce")
        job = self.report(".")
        self.assertEqual(job["spread"]["own_ns"],
                         {"min": 100 * US, "median": 110 * US, "max": 400 * US})
        self.assertEqual((job["straggler"]["rank"], job["straggler"]["over_median_ns"]),
                         (2, 290 * US))
        self.assertIn("Straggler: rank 2 on node2", self.slipstream("report", ".").stdout)

    def test_a_damaged_trace_is_named_and_the_rest_reported(self):
        for rank in range(3):
            path = write_example(self.dir / f"rank{rank}.db", rank=rank)
        path.write_bytes(path.read_bytes()[:5000])
        (self.dir / "job.log").write_text("no trace")
        with Trace(self.dir / "launcher.db"):
            pass
        done = self.slipstream("report", ".")
        self.assertRegex(done.stderr, r"\A[^\n]*rank2.db is damaged[^\n]*\n\Z")
        self.assertIn("rank2.db cannot be read", done.stdout)
        job = self.report(".")
        self.assertEqual((len(job["ranks"]), job["unreadable"], job["empty"], job["complete"]),
                         (2, ["./rank2.db"], ["./launcher.db"], False))
        self.slipstream("report", "rank2.db", "launcher.db", status=2)

    def test_a_folder_without_traces(self):
        self.assertIn("holds no trace", self.slipstream("report", ".", status=2).stderr)

    def test_findings_filters_thresholds_and_csv(self):
        for rank in range(2):
            write_example(self.dir / f"{rank}.db", rank=rank, uuid=f"GPU-{rank}")
        alone, top = self.report("0.db")["findings"][0], self.report(".")["findings"][0]
        self.assertEqual((top["kind"], top["line"], top["traces"], top["stake_ns"]),
                         ("pageable_copies", 10, 2, 2 * alone["stake_ns"]))
        text = self.slipstream("report", "-fcsv", "--table=ranks", "--nvtx=step 1", ".").stdout
        rows = csv.DictReader(io.StringIO(text))
        self.assertEqual([(row["rank"], row["kernels"]) for row in rows], [("0", "1"), ("1", "1")])
        self.slipstream("report", "--fail-under=16,h2d=10", ".")
        self.slipstream("report", "--fail-under=17", ".", status=1)

    def test_1024_traces_within_limits_on_memory_and_files(self):
        def set_limits():
            resource.setrlimit(resource.RLIMIT_DATA, (32 * MIB, 32 * MIB))
            resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))

        # Together their kernels alone would take 40 MiB.
        with Trace(self.dir / "0.db", uuid="GPU-a") as trace:
            for t in range(0, 2000, 2):
                trace.kernel((t, t + 1))
        for number in range(1, 1024):
            shutil.copy(self.dir / "0.db", self.dir / f"{number}.db")
        text = self.slipstream("report", "-fcsv", ".", preexec_fn=set_limits).stdout
        [gpu] = csv.DictReader(io.StringIO(text))
        self.assertEqual((gpu["traces"], gpu["kernels"], gpu["kernel_busy_ns"]),
                         ("1024", "1024000", "1000000"))
