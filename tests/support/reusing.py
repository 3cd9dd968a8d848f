"""Runs generated programs that reuse their buffers and change those buffers' pages, with and
without pinning in place, as this user and as an ordinary one."""
import collections
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

from tests.support import exactness
from tests.support.differential import DIFFERENTIAL, Batch, check_agreement, check_right
from tests.support.harness import SHIM, SIM, SLIPSTREAM, environment

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
# Unlike the real driver's, the simulated one's pins count as locked memory. The shim gains nothing.
MAY_LOCK = ["--inh-caps=+ipc_lock", "--ambient-caps=+ipc_lock"]


def batches(count):
    """Small buffers are one part. Large ones land, and some are two parts."""
    large = max(1, count // 50)
    sizes = [("full", 1200, (count - large) // 2), ("pinned", 1200, (count - large + 1) // 2),
             ("plain", 11000, large)]
    result, first = [], (exactness.first_seed() - 1) * 100000 + 50000
    for kind, kib, share in sizes:
        result.append(Batch(first, share, kib, kind, {"SLIPSTREAM_LANDING_MEMORY": "6M"}))
        first += share
    return result


class Tests:
    """For a test case that sets `plan`, `sim` and `at_once`."""
    bare = None

    def setUp(self):
        super().setUp()
        if exactness.in_place_obstacle(self.sim):
            self.skipTest(exactness.in_place_obstacle(self.sim))
        # The build folder may be closed to other users.
        self.dir.chmod(0o755)
        self.dir.joinpath("bin").mkdir()
        shutil.copytree(SHIM.parent, self.dir / "lib")
        for file in SLIPSTREAM, DIFFERENTIAL:
            shutil.copy(file, self.dir / "bin")
        if self.sim:
            shutil.copy(SIM / "libcuda.so.1", self.dir / "lib")

    def run_batch(self, batch, user, variables):
        """Under the shim if there are variables. Untraced, since its summary counts the pins."""
        settings = {**exactness.REWRITE_ALL, **exactness.in_place_settings(after=1),
                    **batch.settings, **variables} if variables else {}
        if self.sim:
            settings.update(SIM_SEED=batch.first + len(user), LD_LIBRARY_PATH=self.dir / "lib")
        shim = ["bin/slipstream", "run", "--no-trace", "--"] if variables else []
        command = [*user, *shim, "bin/differential", *batch.arguments(), "reuse"]
        done = subprocess.run(command, cwd=self.dir, env=environment(**settings), text=True,
                              capture_output=True, errors="replace", timeout=900)
        done.repeat = " ".join([f"{name}={value}" for name, value in settings.items()] + command)
        return done

    def run_all(self, user=(), **variables):
        with ThreadPoolExecutor(self.at_once) as pool:
            return list(pool.map(lambda batch: self.run_batch(batch, user, variables), self.plan))

    def compare(self, user=(), **variables):
        type(self).bare = self.bare or self.run_all()
        for batch, done in zip(self.plan, self.bare):
            check_right(self, batch, done)
        runs = self.run_all(user, **variables)
        check_agreement(self, self.plan, self.bare, runs)
        counts = collections.Counter(programs=sum(batch.count for batch in self.plan))
        for batch, done in zip(self.plan, runs):
            found = re.search(r"pinned ([\d,]+) buffers? in place", done.stderr)
            self.assertTrue(found, done.stderr)
            counts["pins"] += int(found[1].replace(",", ""))
        print(f"{counts['programs']} generated programs agree {'as nobody ' * bool(user)}with "
              f"{variables}; {counts['pins']} buffers were pinned in place")
        return counts

    def test_pinned_in_place_they_match_the_bare_driver(self):
        counts = self.compare(SLIPSTREAM_MODE="exact")
        self.assertGreater(counts["pins"], counts["programs"])

    def test_pinned_in_place_they_match_for_an_ordinary_user(self):
        user = AS_NOBODY + MAY_LOCK * self.sim
        if not shutil.which("setpriv") or subprocess.run([*user, "true"],
                                                         capture_output=True).returncode:
            self.skipTest(f"user {os.geteuid()} cannot become another")
        counts = self.compare(user, SLIPSTREAM_IN_PLACE="on")
        self.assertGreater(counts["pins"], counts["programs"])

    def test_pinned_in_place_they_match_while_running_ahead(self):
        self.compare(SLIPSTREAM_MODE="ahead")
