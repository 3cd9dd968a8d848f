"""500 generated programs get the same bytes and codes under the shim, on a GPU."""
from tests.support import differential
from tests.support.harness import GpuCase


class Differential(differential.Tests, GpuCase):
    plan = differential.batches(small_count=350, large_count=150)
    sim = False
    # Processes take turns on a GPU, in slices far longer than these programs' kernels.
    at_once = 1
