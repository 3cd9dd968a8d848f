"""Frameworks, profilers and compute-sanitizer give the same results with and without the shim."""
import importlib.util
import json
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from tests.gpu.test_samples import SAMPLES, SampleCase, count, large_copies
from tests.support.exactness import can_guard_pages
from tests.support.harness import environment, has_gpu, query

SCRIPT = Path(__file__).with_name("frameworks.py")
MODES = ("exact", "ahead")
LIMIT_S = 150
WORKLOADS = {"torch_compile": "torch", "torch_training": "torch", "torch_graph": "torch",
             "torch_inference": "torch", "torch_profiler": "torch", "cupy_sparse": "cupy",
             "jax_jit": "jax", "jax_profiler": "jax", "numba_kernel": "numba_cuda"}

PROFILER_GAP = """SELECT since_ns FROM gaps JOIN enum_values ON enum = 'gap' AND value = kind
                  WHERE name = 'other_profiler'"""
REWRITTEN_SINCE = """SELECT count(*) FROM calls JOIN copy_calls ON call_id = id
                     JOIN enum_values ON enum = 'action' AND value = action
                     WHERE name != 'passed' AND start_ns > ?"""


class Run:
    """One workload in one mode, in a folder of its own."""

    def __init__(self, root, workload, mode):
        self.dir = Path(root, f"{workload}-{mode}")
        self.dir.mkdir()
        self.trace = self.dir / "trace.db"
        env = environment(
            shim=mode != "bare", SLIPSTREAM_MODE=mode, SLIPSTREAM_TRACE=self.trace,
            SLIPSTREAM_WARM_UP=0, CUBLAS_WORKSPACE_CONFIG=":4096:8", OMP_NUM_THREADS=1,
            XLA_PYTHON_CLIENT_PREALLOCATE="false", TORCHINDUCTOR_COMPILE_THREADS=1,
            TORCHINDUCTOR_CACHE_DIR=self.dir / "inductor", TRITON_CACHE_DIR=self.dir / "triton",
            CUPY_CACHE_DIR=self.dir / "cupy")
        with open(self.dir / "out", "w") as out, open(self.dir / "errors", "w") as errors:
            # The abort at the time limit makes Python print where each thread is.
            self.process = subprocess.Popen(
                ["timeout", "--signal=ABRT", "--kill-after=5", str(LIMIT_S), sys.executable, "-B",
                 "-X", "faulthandler", SCRIPT, workload],
                env=env, cwd=self.dir, stdout=out, stderr=errors)

    def result(self):
        status = self.process.wait()
        if status != 0:
            errors = (self.dir / "errors").read_text(errors="replace")
            raise AssertionError(f"{self.dir.name} ended with status {status}\n{errors[-2500:]}")
        return json.loads((self.dir / "out").read_text().splitlines()[-1])

    def stop(self):
        self.process.terminate()
        self.process.wait()


class Frameworks(unittest.TestCase):
    """Most of each run is spent importing and compiling, so all of them start at once."""

    @classmethod
    def setUpClass(cls):
        cls.runs = {}
        if not has_gpu():
            return
        # No space in this path: Triton hands it to a compiler.
        root = tempfile.TemporaryDirectory()
        cls.addClassCleanup(root.cleanup)
        for workload, package in WORKLOADS.items():
            for mode in ("bare", *MODES) if importlib.util.find_spec(package) else ():
                cls.runs[workload, mode] = Run(root.name, workload, mode)
                cls.addClassCleanup(cls.runs[workload, mode].stop)

    def compare(self, workload, uploads, downloads, check_trace=None):
        """Checks the results, and that at least so many large copies were rewritten."""
        if (workload, "bare") not in self.runs:
            self.skipTest(f"no {WORKLOADS[workload]}" if has_gpu() else "no GPU")
        expected = self.runs[workload, "bare"].result()
        for mode in MODES:
            with self.subTest(mode=mode):
                run = self.runs[workload, mode]
                self.assertEqual(run.result(), expected)
                rows = large_copies(run.trace)
                self.assertTrue(rows, "the shim saw no large copy")
                self.assertGreaterEqual(count(rows, "h2d"), uploads, rows)
                self.assertGreaterEqual(count(rows, "d2h"), downloads, rows)
                if check_trace:
                    check_trace(run.trace)
        return expected

    def check_stepped_aside(self, trace):
        """The trace keeps the kernels from before the profiler, and says when its timings end."""
        gap = query(trace, PROFILER_GAP)
        self.assertEqual(len(gap), 1, query(trace, "SELECT * FROM gaps"))
        self.assertGreater(query(trace, "SELECT count(*) FROM kernels")[0][0], 0)
        return gap[0][0]

    def test_torch_training_with_loader_workers(self):
        self.compare("torch_training", uploads=16, downloads=1)

    def test_torch_inference_runs_ahead_until_it_stages_through_pinned_memory(self):
        self.compare("torch_inference", uploads=6, downloads=12)
        rows = large_copies(self.runs["torch_inference", "ahead"].trace)
        self.assertIn(("d2h", "shared_memory"), [(row[0], row[2]) for row in rows])
        if can_guard_pages():
            self.assertGreater(count(rows, "d2h", "deferred"), 0, rows)

    def test_torch_compile(self):
        self.compare("torch_compile", uploads=6, downloads=3)

    def test_torch_cuda_graph(self):
        self.compare("torch_graph", uploads=5, downloads=5)

    def test_torch_profiler_lists_the_same_kernels(self):
        def check_trace(trace):
            since_ns = self.check_stepped_aside(trace)
            self.assertGreaterEqual(query(trace, REWRITTEN_SINCE, since_ns)[0][0], 6)

        expected = self.compare("torch_profiler", 4, 4, check_trace)
        self.assertGreaterEqual(len(expected["kernels"]), 8)

    def test_cupy_with_cusparse(self):
        """CuPy stages its uploads through pinned memory of its own."""
        self.compare("cupy_sparse", uploads=0, downloads=2)

    def test_jax(self):
        """JAX stages through pinned memory of its own."""
        self.compare("jax_jit", uploads=0, downloads=0)

    def test_jax_profiler_lists_the_same_kernels(self):
        expected = self.compare("jax_profiler", 0, 0, self.check_stepped_aside)
        self.assertGreaterEqual(len(expected["kernels"]), 2)

    def test_numba_kernel(self):
        self.compare("numba_kernel", uploads=3, downloads=3)


class Sanitizer(SampleCase):
    SMALL_RUNS = [
        ["bandwidth", "--max-size", "4M", "--repeats", "2"],
        ["out_of_core", "--tile-size", "4M", "--passes", "1"],
        ["serial_loop", "--size", "5M", "--iterations", "4", "--unaligned"],
        ["issue_order", "--size", "16M", "--repeats", "1", "--pageable"],
        ["many_queues", "--size", "4M", "--repeats", "1", "--pageable"],
        ["acquisition", "--packets", "8", "--cycles", "2"],
    ]
    PERSISTENT = ["persistent_kernel", "--size", "4M", "--tasks", "3", "--warm-up", "0"]

    def setUp(self):
        super().setUp()
        program = shutil.which("compute-sanitizer")
        if not program:
            self.skipTest("no compute-sanitizer")
        self.tool = [program, "--error-exitcode", "9"]

    def skip_unless_it_runs_bare(self, name, *arguments):
        done = self.execute(*self.tool, SAMPLES / name, *arguments, status=None)
        for sign in ("Device not supported", "result: STUCK"):
            if sign in done.stdout + done.stderr:
                self.skipTest(f"compute-sanitizer cannot run {name} even without the shim: {sign}")

    def check(self, run):
        rows = large_copies(self.sample(*run, tool=self.tool))
        self.assertGreater(count(rows, "h2d"), 0, (run, rows))

    def test_memcheck_finds_nothing_in_the_samples(self):
        self.skip_unless_it_runs_bare("serial_loop", "--size", "4K", "--iterations", "1")
        self.side_by_side(self.check, self.SMALL_RUNS)

    def test_memcheck_finds_nothing_in_the_persistent_kernel(self):
        self.skip_unless_it_runs_bare(*self.PERSISTENT)
        self.check(self.PERSISTENT)
