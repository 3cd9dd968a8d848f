"""2,000 generated programs get the same bytes and codes under the shim, on the simulated driver."""
from tests.support import differential
from tests.support.harness import Case


class Differential(differential.Tests, Case):
    plan = differential.batches(small_count=1900, large_count=100)
    sim = True
    at_once = 2
