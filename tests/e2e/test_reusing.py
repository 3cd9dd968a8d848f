"""Generated programs that reuse their buffers get the same bytes and codes under the shim, on the
simulated driver. TEST_REUSING=2000 runs more of them."""
import os

from tests.support import reusing
from tests.support.harness import Case


class Reusing(reusing.Tests, Case):
    plan = reusing.batches(int(os.environ.get("TEST_REUSING", 250)))
    sim = True
    at_once = 2
