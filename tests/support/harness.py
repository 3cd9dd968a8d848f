"""What every end-to-end and GPU test shares: paths, a clean environment and a scratch folder."""
import ctypes
import functools
import json
import os
import sqlite3
import subprocess
import tempfile
import unittest
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TEST_BUILD", ROOT / "build"))
SLIPSTREAM = BUILD / "bin/slipstream"
SHIM = BUILD / "lib/libslipstream.so"
SIM = BUILD / "tests/sim"  # holds the simulated libcuda.so.1 and libcupti.so


def environment(shim=False, sim=False, **variables):
    """This process's environment without any setting of ours, plus `variables`."""
    env = {name: value for name, value in os.environ.items()
           if not name.startswith("SLIPSTREAM_") and name != "LD_PRELOAD"}
    if shim:
        env["LD_PRELOAD"] = str(SHIM)
    if sim:
        env["LD_LIBRARY_PATH"] = str(SIM)
    # The simulated driver's timings mean nothing, and tests on a GPU run side by side.
    if sim or has_gpu():
        env["SLIPSTREAM_STEP_BACK"] = "off"
    env.update({name: str(value) for name, value in variables.items()})
    return env


def query(trace, sql, *parameters):
    with closing(sqlite3.connect(Path(trace).resolve().as_uri() + "?mode=ro", uri=True)) as db:
        return db.execute(sql, parameters).fetchall()


@functools.cache
def has_gpu():
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


class Case(unittest.TestCase):
    """Each test runs its commands in a folder of its own, `self.dir`."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="slipstream test ")
        self.addCleanup(folder.cleanup)
        self.dir = Path(folder.name)

    def execute(self, *command, env=None, status=0, timeout=120, **options):
        """Runs a command and checks its exit status, unless `status` is None."""
        options.setdefault("cwd", self.dir)
        done = subprocess.run([str(word) for word in command], env=env or environment(),
                              capture_output=True, text=True, errors="replace", timeout=timeout,
                              **options)
        if status is not None:
            self.assertEqual(done.returncode, status,
                             f"{done.args}\n{done.stdout[-4000:]}\n{done.stderr[-4000:]}")
        return done

    def slipstream(self, *arguments, **options):
        return self.execute(SLIPSTREAM, *arguments, **options)

    def report(self, *arguments):
        return json.loads(self.slipstream("report", "--format", "json", *arguments).stdout)


class GpuCase(Case):
    def setUp(self):
        if not has_gpu():
            self.skipTest("no GPU")
        super().setUp()
