"""The simulated driver is as unkind as the other tests need it to be."""
import sys

from tests.support.harness import Case, environment

PRELUDE = """
from ctypes import *
cuda = CDLL("libcuda.so.1")
context, device, pinned, stream = c_void_p(), c_void_p(), c_void_p(), c_void_p()
four = c_size_t(4)
assert not (cuda.cuInit(0) or cuda.cuDevicePrimaryCtxRetain(byref(context), 0)
            or cuda.cuCtxSetCurrent(context) or cuda.cuMemAlloc_v2(byref(device), four)
            or cuda.cuMemAllocHost_v2(byref(pinned), four) or cuda.cuStreamCreate(byref(stream), 1))
word = c_uint32.from_address(pinned.value)
"""


class Simulator(Case):
    def script(self, text, status=0, **variables):
        return self.execute(sys.executable, "-c", PRELUDE + text, status=status,
                            env=environment(sim=True, **variables))

    def test_dma_reads_its_source_late(self):
        done = self.script("""
late, result = 0, c_uint32()
for i in range(100):
    word.value = 0
    cuda.cuMemcpyHtoDAsync_v2(device, pinned, four, None)
    word.value = 1
    assert cuda.cuMemcpyDtoH_v2(byref(result), device, four) == 0
    late += result.value
print(late)""")
        self.assertGreater(int(done.stdout), 50)

    def test_unordered_streams_run_in_either_order(self):
        done = self.script("""
last = set()
for i in range(100):
    cuda.cuMemsetD32Async(pinned, 1, c_size_t(1), None)
    cuda.cuMemsetD32Async(pinned, 2, c_size_t(1), stream)
    assert cuda.cuCtxSynchronize() == 0
    last.add(word.value)
print(sorted(last))""")
        self.assertEqual(done.stdout, "[1, 2]\n")

    def test_work_ends_while_the_host_only_spins(self):
        self.script("""
assert cuda.cuMemsetD32Async(pinned, 1, c_size_t(1), stream) == 0
while not word.value:
    pass""")

    def test_host_cannot_read_device_memory(self):
        self.script("c_uint32.from_address(device.value).value", status=-11)

    def test_deadlock_is_reported(self):
        done = self.script("""
cuda.cuStreamWaitValue32_v2(stream, pinned, 1, 1)
cuda.cuStreamSynchronize(stream)""", status=97, SIM_DEADLOCK_S=1)
        self.assertIn("value wait", done.stderr)
