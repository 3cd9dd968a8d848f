"""500 generated programs that reuse their buffers get the same bytes and codes under the shim, on a
GPU."""
from tests.support import reusing
from tests.support.harness import GpuCase


class Reusing(reusing.Tests, GpuCase):
    plan = reusing.batches(500)
    sim = False
    at_once = 1  # processes take turns on a GPU, in long slices
