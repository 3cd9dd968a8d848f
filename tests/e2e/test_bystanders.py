"""In a process that has nothing to do with CUDA, the shim changes nothing and leaves no file."""
import re
import sys

from tests.hosts.support import HOSTS, HostCase, count, traced
from tests.support.harness import ROOT, SHIM, environment

GLIBC = r"lib(c|m|dl|pthread|rt)\.so\.\d|ld-linux.*"


class Bystanders(HostCase):
    def test_the_library_needs_only_glibc(self):
        needed = self.execute("patchelf", "--print-needed", SHIM).stdout.split()
        self.assertIn("libc.so.6", needed)
        self.assertEqual([name for name in needed if not re.fullmatch(GLIBC, name)], [])

    def test_the_library_exports_only_its_hooks_and_no_symbol_versions(self):
        exports = self.execute("nm", "-D", "--defined-only", "-j", SHIM).stdout.split()
        self.assertIn("cuMemcpyHtoD_v2", exports)
        self.assertEqual({name for name in exports if not re.fullmatch(r"cu(pti)?[A-Z]\w+", name)},
                         {"dlsym", "madvise", "mprotect", "mremap", "InitializeInjectionNvtx2", *(
                             f"slipstream_{name}" for name in (
                                 "share_counters", "capture_begin", "capture_end", "lasting_cost",
                                 "range_push", "range_pop"))})

    def unchanged(self, *command):
        variables = {"PYTHONPATH": ROOT, "PYTHONDONTWRITEBYTECODE": 1, "SLIPSTREAM_MDOE": "off"}
        bare = self.execute(*command, env=environment(sim=True, **variables))
        shimmed = self.execute(*command, env=environment(shim=True, sim=True, **variables))
        self.assertEqual((shimmed.stdout, shimmed.stderr), (bare.stdout, bare.stderr))
        self.assertEqual(self.files(), [])
        return bare.stdout

    def test_a_shell_keeps_its_threads_descriptors_signals_and_environment(self):
        output = self.unchanged("bash", "-c", "ls /proc/self/fd; ls /proc/$$/task | wc -l;"
                                "grep -E '^Sig(Blk|Ign|Cgt)' /proc/self/status; (exit 3); echo $?;"
                                "env | grep -v ^LD_PRELOAD= | sort")
        self.assertIn("SigCgt", output)

    def test_python_keeps_its_sqlite_threads_and_exceptions(self):
        output = self.unchanged(sys.executable, ROOT / "tests/hosts/busy_python.py",
                                HOSTS / "libthrowing.so")
        self.assertEqual(output.count("), 2)"), 8)

    def test_python_keeps_them_while_the_shim_records(self):
        command = sys.executable, ROOT / "tests/hosts/busy_python.py", HOSTS / "libthrowing.so"
        bare = self.execute(*command, "cuda", env={**traced(), "LD_PRELOAD": ""})
        shimmed = self.execute(*command, "cuda", env=traced())
        self.assertEqual((shimmed.stdout, shimmed.stderr), (bare.stdout, ""))
        self.assertEqual(count(self.trace, "calls WHERE kind = 1 AND stack_id IS NOT NULL"), 2)

    def test_a_driver_that_fails_to_start_leaves_no_trace(self):
        done = self.execute(HOSTS / "steps", "start", env=traced(SIM_DEVICES=0), status=1)
        self.assert_one_line(done.stderr, "gave 100")
        self.assertEqual(self.files(), [])
