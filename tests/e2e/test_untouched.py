"""A trace says how much of a copy's host memory was due to take page faults."""
import sys

from tests.hosts.support import HostCase, traced
from tests.support.harness import query

MIB = 1 << 20
PROGRAM = """
import ctypes, mmap
from tests.hosts.driver import start_cuda
SIZE = 8 << 20
cuda, device = start_cuda(SIZE)

def pages(sharing, written=0):
    memory = mmap.mmap(-1, SIZE, sharing)
    memory.madvise(mmap.MADV_NOHUGEPAGE)
    memory.write(bytes(written))
    return memory

def copy(memory, is_upload, size=SIZE):
    host, size = ctypes.byref(ctypes.c_char.from_buffer(memory)), ctypes.c_size_t(size)
    assert (cuda.cuMemcpyHtoD_v2(device, host, size) if is_upload
            else cuda.cuMemcpyDtoH_v2(host, device, size)) == 0

fresh = pages(mmap.MAP_PRIVATE)
copy(fresh, False)
copy(fresh, False)
copy(pages(mmap.MAP_PRIVATE, SIZE // 4), False)
only_read = pages(mmap.MAP_PRIVATE)
only_read.read()
copy(only_read, True)
copy(only_read, False)
shared = pages(mmap.MAP_SHARED, SIZE)
shared.madvise(mmap.MADV_DONTNEED)
copy(shared, True)
copy(shared, True)
copy(pages(mmap.MAP_PRIVATE), False, 4096)
"""


class Untouched(HostCase):
    def test_it_is_recorded_whether_or_not_copies_are_rewritten(self):
        for mode in "off", "exact":
            with self.subTest(mode):
                self.trace.unlink(missing_ok=True)
                self.execute(sys.executable, "-c", PROGRAM,
                             env=traced(SLIPSTREAM_MODE=mode, SLIPSTREAM_WARM_UP=0))
                rows = query(self.trace, "SELECT untouched_memory.bytes FROM copy_calls "
                             "LEFT JOIN untouched_memory USING (call_id) ORDER BY call_id")
                self.assertEqual([untouched for untouched, in rows],
                                 [8 * MIB, 0, 6 * MIB, 0, 8 * MIB, 8 * MIB, 0, None])
