"""The samples on a real GPU: each checks its own bytes, and its trace shows what the shim did."""
import shutil
from concurrent.futures import ThreadPoolExecutor

from tests.support.harness import BUILD, ROOT, SLIPSTREAM, GpuCase, environment, query

SAMPLES = BUILD / "samples"
MIB = 1 << 20
SHORT_LOOP = ["--size", "16M", "--iterations", "6", "--warm-up", "2"]

LARGE_COPIES = """
    SELECT direction.name, action.name, reason.name, count(*)
    FROM copy_calls
    JOIN enum_values direction ON direction.enum = 'direction' AND direction.value = direction
    JOIN enum_values action ON action.enum = 'action' AND action.value = action
    LEFT JOIN enum_values reason ON reason.enum = 'reason' AND reason.value = reason
    WHERE bytes >= ? GROUP BY 1, 2, 3"""


def large_copies(trace):
    """Rows of (direction, action, reason, count) for the calls of 1 MiB and more."""
    return query(trace, LARGE_COPIES, MIB)


def count(rows, direction, *actions):
    """With no actions given, counts the calls that were rewritten in any way."""
    actions = actions or ("staged", "landed", "deferred", "in_place")
    return sum(row[3] for row in rows if row[0] == direction and row[1] in actions)


class SampleCase(GpuCase):
    def setUp(self):
        super().setUp()
        if not (SAMPLES / "serial_loop").exists():
            self.skipTest("the samples were not built: no nvcc")

    def side_by_side(self, function, items):
        """Most of a run is CUDA's start, which several processes can go through at once."""
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(function, items))

    def sample(self, name, *arguments, mode="exact", tool=(), **variables):
        """Runs a sample under the shim, with no warm-up, and returns its trace."""
        trace = self.dir / ("_".join([name, mode, *arguments]) + ".db")
        env = environment(shim=True, SLIPSTREAM_MODE=mode, SLIPSTREAM_TRACE=trace,
                          SLIPSTREAM_WARM_UP=0, **variables)
        done = self.execute(*tool, SAMPLES / name, *arguments, env=env, timeout=60)
        self.assertIn("result: ok", done.stdout)
        return trace

    def in_both_modes(self, name, *arguments):
        return self.side_by_side(
            lambda mode: large_copies(self.sample(name, *arguments, mode=mode)), ["exact", "ahead"])


class Routes(SampleCase):
    """However a program reaches the driver, all eight copies each way are rewritten."""

    def check_loop(self, name, *arguments):
        for rows in self.in_both_modes(name, *SHORT_LOOP, *arguments):
            self.assertEqual((count(rows, "h2d"), count(rows, "d2h")), (8, 8), rows)

    def test_static_runtime(self):
        self.check_loop("serial_loop")

    def test_shared_runtime(self):
        self.check_loop("serial_loop-shared")

    def test_per_thread_default_stream(self):
        self.check_loop("serial_loop-per-thread", "--read", "each")

    def test_per_thread_default_stream_async(self):
        self.check_loop("serial_loop-per-thread", "--async", "--infer-direction")

    def test_memcpy_default_with_unaligned_buffers(self):
        self.check_loop("serial_loop", "--infer-direction", "--unaligned")

    def test_async(self):
        self.check_loop("serial_loop", "--async", "--read", "each")


class Samples(SampleCase):
    def test_bandwidth(self):
        for rows in self.in_both_modes("bandwidth", "--min-size", "4", "--max-size", "16M"):
            self.assertGreaterEqual(count(rows, "h2d"), 14, rows)
            self.assertGreaterEqual(count(rows, "d2h"), 14, rows)
            self.assertIn(("d2h", "passed", "pinned", 21), rows)

    def test_out_of_core_lands_under_its_kernels(self):
        for rows in self.in_both_modes("out_of_core", "--passes", "1", "--kernel-ms", "10"):
            self.assertEqual(count(rows, "h2d"), 22, rows)
            self.assertGreater(count(rows, "h2d", "landed", "deferred"), 0, rows)

    def test_persistent_kernel_gets_its_tasks(self):
        for rows in self.in_both_modes("persistent_kernel", "--tasks", "8", "--warm-up", "0"):
            self.assertEqual((count(rows, "h2d"), count(rows, "d2h")), (8, 8), rows)
            self.assertEqual(count(rows, "h2d", "landed"), 0, rows)

    def test_issue_order(self):
        for rows in self.in_both_modes("issue_order", "--pageable", "--repeats", "2"):
            self.assertEqual((count(rows, "h2d"), count(rows, "d2h")), (26, 26), rows)

    def test_many_queues(self):
        for rows in self.in_both_modes("many_queues", "--pageable", "--repeats", "2"):
            self.assertEqual((count(rows, "h2d"), count(rows, "d2h")), (24, 24), rows)

    def test_acquisition(self):
        for rows in self.in_both_modes("acquisition", "--packets", "40"):
            self.assertGreaterEqual(count(rows, "h2d"), 120, rows)

    def test_halo_ranks_on_one_core_each_copy_in_place(self):
        if not (SAMPLES / "mpi/halo").exists() or not shutil.which("mpirun"):
            self.skipTest("no mpirun, or the sample was built without MPI")
        # Open MPI wants leave to run as root, and looks for ssh even for a local job.
        env = environment(OMPI_ALLOW_RUN_AS_ROOT=1, OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1,
                          OMPI_MCA_plm_rsh_agent="false")
        # On a shared GPU a pin may fail at first, so there are steps enough for later tries.
        done = self.execute("mpirun", "-n", "2", SLIPSTREAM, "run", "--in-place=on", "-o",
                            "traces/", SAMPLES / "mpi/halo", "--steps=150", env=env, timeout=60)
        self.assertIn("result: ok", done.stdout)
        traces = list(self.dir.glob("traces/*.db"))
        self.assertEqual(len(traces), 2)
        for rows in map(large_copies, traces):
            for direction in "h2d", "d2h":
                self.assertGreater(count(rows, direction, "in_place"), 80, rows)

    def test_pinned_program_is_left_alone(self):
        for rows in self.in_both_modes("serial_loop", *SHORT_LOOP, "--pipelined"):
            self.assertEqual(sorted(rows), [("d2h", "passed", "pinned", 8),
                                            ("h2d", "passed", "pinned", 8)])


class Overlap(SampleCase):
    def test_uploads_overlap_kernels_only_when_rewritten(self):
        """The kernel is long, so that each upload has time to land under it on a busy host."""
        loop = [*SHORT_LOOP, "--upload-only", "--kernel-ms", "20"]
        off, exact = (self.report(self.sample("serial_loop", *loop, mode=mode))["devices"][0]
                      for mode in ("off", "exact"))
        self.assertEqual((off["kernels"], exact["kernels"]), (8, 8))
        self.assertEqual(off["copy_bytes"], exact["copy_bytes"])
        self.assertEqual(off["overlap_ns"], 0)
        self.assertGreater(exact["overlap_ns"], exact["copy_busy_ns"] / 2)

    def test_run_ahead_has_both_directions_run_under_kernels(self):
        loop = [*SHORT_LOOP, "--unaligned", "--kernel-ms", "20"]
        trace = self.sample("serial_loop", *loop, mode="ahead",
                            NVTX_INJECTION64_PATH=BUILD / "lib/libslipstream.so")
        device = self.report("--nvtx", "timed", trace)["devices"][0]
        busy_ns = {engine["lane"]: engine["busy_ns"] for engine in device["engines"]}
        self.assertEqual(device["kernels"], 6)
        self.assertGreater(min(busy_ns["h2d"], busy_ns["d2h"]), device["copy_only_ns"], device)

    def test_the_demo_prints_both_times_and_the_report(self):
        build = self.dir / "build"
        build.mkdir()
        for folder in "bin", "lib", "samples":
            (build / folder).symlink_to(BUILD / folder)
        output = self.execute(ROOT / "samples/demo", build).stdout
        self.assertEqual(output.count("result: ok"), 2)
        self.assertIn("kernel share", output)
        self.assertRegex(output, r"Bare: [1-9][\d.]+ ms. Under the shim: [1-9][\d.]+ ms")

    def test_phases_are_recorded(self):
        trace = self.sample("serial_loop", *SHORT_LOOP,
                            NVTX_INJECTION64_PATH=BUILD / "lib/libslipstream.so")
        names = query(trace, "SELECT text FROM nvtx_ranges JOIN strings ON id = name_id "
                             "ORDER BY start_ns")
        self.assertEqual(names, [("warm-up",), ("timed",), ("check",)])
