"""The shim keeps to the cores that it has, and steps back where it loses."""
import itertools
import os
import sys

from tests.hosts.support import HostCase, count, traced
from tests.support.exactness import (COPIES, can_guard_pages, in_place_obstacle, in_place_settings,
                                     kernel_version)
from tests.support.harness import query

PRELUDE = """
import ctypes, os, pathlib, threading, time
cuda = ctypes.CDLL("libcuda.so.1")
context = ctypes.c_void_p()
ALL = os.sched_getaffinity(0)
if "CONFINED" in os.environ:
    os.sched_setaffinity(0, [max(ALL)])
assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0

def upload(count=1, size=4 << 20, before=lambda: 0):
    device, source = ctypes.c_uint64(), os.urandom(size)
    assert cuda.cuCtxSetCurrent(context) == 0
    assert cuda.cuMemAlloc_v2(ctypes.byref(device), ctypes.c_size_t(size)) == 0
    for _ in range(count):
        before()
        assert cuda.cuMemcpyHtoD_v2(device, source, ctypes.c_size_t(size)) == 0

def is_named(task, name):
    try:
        return (task / "comm").read_text().startswith(name)
    except (FileNotFoundError, ProcessLookupError):  # a joined thread may still have been listed
        return False

def threads(name=""):
    return [int(task.name) for task in pathlib.Path("/proc/self/task").iterdir()
            if is_named(task, name)]

def side_by_side(*bodies):
    started = [threading.Thread(target=body) for body in bodies]
    for action in threading.Thread.start, threading.Thread.join:
        list(map(action, started))
"""


class Neighbours(HostCase):
    def run_program(self, program, **variables):
        """What it prints, and the path that each of its uploads took."""
        self.trace.unlink(missing_ok=True)
        done = self.execute(sys.executable, "-c", PRELUDE + program, env=traced(
            **{"SLIPSTREAM_WARM_UP": 0, "SLIPSTREAM_IN_PLACE": "off", **variables}))
        # The simulated driver may be late with an idle stream's event, and an upload then lands.
        return done.stdout, [row[3] if row[3].startswith("passed") else "staged"
                             for row in query(self.trace, COPIES + "ORDER BY call_id")]

    def need_two_cores(self):
        if len(os.sched_getaffinity(0)) < 2:
            self.skipTest("needs two cores")

    def test_workers_take_neither_mask_nor_priority_from_the_thread_that_copies_first(self):
        self.need_two_cores()
        said, _ = self.run_program("""
def in_the_background():
    os.sched_setaffinity(0, [max(ALL)])
    os.setpriority(os.PRIO_PROCESS, 0, 19)
    upload()
side_by_side(in_the_background)
while sum(os.sched_getscheduler(each) == os.SCHED_BATCH for each in threads("slip-copy")) < 2:
    time.sleep(0.01)
print([(os.sched_getaffinity(each) == ALL, os.getpriority(os.PRIO_PROCESS, each) - os.nice(0))
       for each in threads("slip-copy")])
""", SLIPSTREAM_THREADS=3)
        self.assertEqual(said, "[(True, 0), (True, 0)]\n")

    def test_cores_are_counted_again_while_the_program_runs(self):
        self.need_two_cores()
        _, paths = self.run_program("""
upload()
for cores in ALL, [max(ALL)]:
    for each in threads():
        os.sched_setaffinity(each, cores)
    upload(4, before=lambda: time.sleep(0.4))
""", CONFINED=1)
        self.assertEqual([path for path, _ in itertools.groupby(paths)],
                         ["passed/few_cores", "staged", "passed/few_cores"])

    def test_eight_threads_are_all_staged_at_once(self):
        _, paths = self.run_program("""
together = threading.Barrier(8)
side_by_side(*[lambda: upload(1, 1 << 20, together.wait)] * 8)
""", SLIPSTREAM_THREADS=2, SIM_DMA_MIB_PER_S=8)
        self.assertEqual(paths, ["staged"] * 8)

    def test_a_copy_in_place_takes_shorter_steps_beside_another_thread_s_copies(self):
        if obstacle := in_place_obstacle(sim=True):
            self.skipTest(obstacle)

        def most_chunks(neighbour):
            self.run_program(f"""
is_over = False
def large():
    global is_over
    upload(5, 32 << 20)
    is_over = True
def small():
    while {neighbour} and not is_over:
        upload(20, 64, lambda: time.sleep(0.001))
side_by_side(large, small)
""", SIM_DMA_MIB_PER_S=256, **in_place_settings())
            return query(self.trace, """
                SELECT max(chunks) FROM copy_calls JOIN enum_values ON enum = 'action'
                WHERE value = action AND name = 'in_place'""")[0][0]

        self.assertIn(most_chunks(neighbour=False), (4, 5))
        self.assertGreater(most_chunks(neighbour=True), 5)

    def test_only_its_own_thread_s_launch_has_a_download_deferred_on_an_idle_gpu(self):
        if not can_guard_pages():
            self.skipTest("needs userfaultfd")

        def action_after(launching):
            self.run_program(f"""
import mmap
module, kernel, device, size = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_uint64(), 8 << 20
pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
def launch():
    nothing = ctypes.create_string_buffer(256)
    assert not (cuda.cuCtxSetCurrent(context)
                or cuda.cuModuleLoadData(ctypes.byref(module), b"")
                or cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"large_frame")
                or cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None,
                                       ctypes.byref(ctypes.pointer(nothing)), None)
                or cuda.cuCtxSynchronize())
{launching}
assert not (cuda.cuCtxSetCurrent(context)
            or cuda.cuMemAlloc_v2(ctypes.byref(device), ctypes.c_size_t(size))
            or cuda.cuMemcpyDtoH_v2(ctypes.byref(ctypes.c_char.from_buffer(pages)), device,
                                    ctypes.c_size_t(size)))
""", SLIPSTREAM_MODE="ahead", SLIPSTREAM_THREADS=2, SLIPSTREAM_STEP_BACK="on")
            return query(self.trace, COPIES)[0][3].partition("/")[0]

        self.assertEqual(action_after("launch()"), "deferred")
        self.assertEqual(action_after("side_by_side(launch)"), "staged")

    def upload_beside_frees(self, look_ups_s):
        """The uploads' paths, and how many of them went to the driver with no question asked."""
        _, paths = self.run_program(f"""
is_over = False
def allocate_and_free():
    memory, module, kernel = ctypes.c_uint64(), ctypes.c_void_p(), ctypes.c_void_p()
    assert cuda.cuCtxSetCurrent(context) == cuda.cuModuleLoadData(ctypes.byref(module), b"") == 0
    while not is_over:
        cuda.cuMemAlloc_v2(ctypes.byref(memory), ctypes.c_size_t(4096))
        cuda.cuMemFree_v2(memory)
        until = time.monotonic() + {look_ups_s}
        while time.monotonic() < until:
            cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"large_frame")
def copy():
    global is_over
    upload(40, before=lambda: time.sleep(0.01))
    is_over = True
side_by_side(allocate_and_free, copy)
upload(1, 32 << 20, lambda: time.sleep(0.1))
""", SLIPSTREAM_THREADS=2, SLIPSTREAM_STEP_BACK="on")
        return paths, count(self.trace, "copy_calls WHERE host_memory IS NULL")

    def test_nothing_is_asked_of_the_driver_beside_a_thread_that_frees_flat_out(self):
        paths, unexamined = self.upload_beside_frees(look_ups_s=0)
        self.assertIn("passed/driver_contended", paths)
        self.assertGreater(unexamined, 0)
        self.assertEqual(paths[-1], "staged")

    def test_looking_up_kernels_between_frees_is_not_taken_for_allocating(self):
        paths, unexamined = self.upload_beside_frees(look_ups_s=0.0005)
        self.assertEqual((len(paths), unexamined), (41, 0))

    def test_run_ahead_does_not_ask_the_driver_about_a_source_between_frees(self):
        if kernel_version() < (6, 11):
            self.skipTest("needs Linux 6.11")

        def questions(frees):
            done = self.execute(sys.executable, "-c", PRELUDE + f"""
pinned, memory, size = ctypes.c_void_p(), ctypes.c_uint64(), ctypes.c_size_t(4096)
assert not (cuda.cuCtxSetCurrent(context) or cuda.cuMemHostAlloc(ctypes.byref(pinned), size, 0))
def allocate_and_free():
    for _ in range({frees}):
        assert not (cuda.cuMemAlloc_v2(ctypes.byref(memory), size) or cuda.cuMemFree_v2(memory))
upload(40, 4096, allocate_and_free)
""", env=traced(SLIPSTREAM_TRACE="off", SLIPSTREAM_MODE="ahead", SIM_LOG=1))
            return done.stderr.count("sim: cuPointerGetAttributes")

        self.assertGreaterEqual(questions(frees=0), 40)
        self.assertLess(questions(frees=100), 20)

    def test_a_wait_for_the_driver_before_the_first_byte_counts_against_staging(self):
        for name in "cuPointerGetAttributes", "cuEventRecord":
            with self.subTest(name):
                _, paths = self.run_program(
                    "upload(2, 3 << 20)", SLIPSTREAM_THREADS=2, SLIPSTREAM_STEP_BACK="on",
                    SIM_FAIL_NAME=name, SIM_FAIL_CALL=1, SIM_STALL_US=500_000)
                self.assertEqual(paths, ["staged", "passed/driver_contended"])

    def test_staging_that_loses_is_left_off_and_tried_again(self):
        slow_link = {"SLIPSTREAM_THREADS": 2, "SIM_DMA_MIB_PER_S": 16}
        _, paths = self.run_program("upload(3000, 3 << 20)", SLIPSTREAM_STEP_BACK="on", **slow_link)
        self.assertEqual(paths[0], "staged")
        self.assertIn(paths[1], ("passed/no_gain", "passed/driver_contended"))
        self.assertIn(paths.count("staged"), range(2, 30))
        for never in {"SLIPSTREAM_STEP_BACK": "off"}, {"SLIPSTREAM_STEP_BACK": "on",
                                                       "SLIPSTREAM_MIN_SIZE": "1M"}:
            self.assertEqual(self.run_program("upload(2, 3 << 20)", **never, **slow_link)[1],
                             ["staged"] * 2)
