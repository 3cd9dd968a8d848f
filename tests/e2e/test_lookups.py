"""Symbol look-ups give the program what they would give without the shim."""
import json
import re
import subprocess
import sys

from tests.hosts.support import HOSTS, STEPS, HostCase, count, traced
from tests.support.harness import BUILD, ROOT, SHIM, SIM, environment, query

PLUGIN = HOSTS / "libplugin.so"
ECHO = HOSTS / "echo/libcuda.so.1"


def hooks():
    """NAME=OFFSET of each driver function that the shim exports."""
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", SHIM], text=True)
    return [f"{name}={offset}" for offset, name in re.findall(r"(\w+) T (cu[A-Z]\w+)", symbols)]


class Lookups(HostCase):
    def unchanged(self, *arguments, shim=SHIM, after=""):
        """Runs `lookups` bare and under the shim, and returns the lines that both printed."""
        bare, shimmed = (self.execute(HOSTS / "lookups", *arguments,
                                      env=environment(LD_PRELOAD=preload))
                         for preload in (after, f"{shim} {after}"))
        self.assertEqual((shimmed.stdout, shimmed.stderr), (bare.stdout, bare.stderr))
        return bare.stdout.splitlines()

    def test_rtld_next_from_a_later_library_never_finds_that_library(self):
        for shim in SHIM, BUILD / "O0/lib/libslipstream.so":
            for level in "O0", "O2":
                with self.subTest(shim=shim, level=level):
                    lines = self.unchanged("none", "-", "uid", shim=shim,
                                           after=HOSTS / f"libnext_wrapper-{level}.so")
                    self.assertEqual(lines, [f"uid: {self.dir.stat().st_uid + 1000}"])

    def test_a_local_plugin_finds_its_own_symbols_through_rtld_default(self):
        self.assertEqual(self.unchanged("local", PLUGIN, "call=plugin_finds_itself"),
                         ["plugin_finds_itself: 42"])

    def test_a_local_plugin_finds_its_own_function_of_a_hooked_name(self):
        self.assertEqual(self.unchanged("local", PLUGIN, "call=plugin_finds_its_own_copy"),
                         ["plugin_finds_its_own_copy: 9"])

    def test_dlerror_reads_as_without_the_shim(self):
        lines = self.unchanged("local", PLUGIN, "errors")
        self.assertIn(f"absent: {PLUGIN}: undefined symbol: absent", lines)
        self.assertIn("a hooked name that is present: no error", lines)
        self.assertIn("found 1, errno 33", lines)

    def test_dlerror_and_errno_are_clean_after_a_substitution(self):
        self.assertEqual(self.unchanged("local", ECHO, "errors")[-2:],
                         ["found 1, errno 33", "a hooked name that is present: no error"])

    def test_only_exact_names_match_and_never_a_prefix(self):
        self.assertEqual(
            self.unchanged("global", PLUGIN, "call=cudnnCreate", "call=cuMemcpyHtoD_v2_mine",
                           "default=cudnnCreate"),
            ["cudnnCreate: 7", "cuMemcpyHtoD_v2_mine: 8", "cudnnCreate: libplugin.so"])

    def test_only_what_came_from_the_driver_is_substituted(self):
        self.assertEqual(self.unchanged("local", PLUGIN, "call=cuMemcpyHtoD_v2", after=ECHO),
                         ["cuMemcpyHtoD_v2: 9"])

    def test_a_two_layer_driver_keeps_its_own_look_ups(self):
        self.execute(HOSTS / "lookups", "local", HOSTS / "liblinked_plugin.so",
                     "call=plugin_round_trip",
                     env=traced(LD_LIBRARY_PATH=ECHO.parent, ECHO_INNER=SIM / "libcuda.so.1",
                                SLIPSTREAM_CUPTI="off", SLIPSTREAM_WARM_UP=0,
                                SLIPSTREAM_MIN_SIZE=1, SLIPSTREAM_THREADS=2))
        self.assertEqual(query(self.trace, "SELECT direction, action FROM copy_calls"),
                         [(1, 2), (2, 2)])

    def test_a_symbol_that_the_driver_lacks_stays_null(self):
        name = "cuMemcpyHtoDAsync_v2"
        self.assertEqual(self.unchanged("global", HOSTS / "old/libcuda.so.1", f"own={name}",
                                        f"default={name}", f"next={name}"),
                         [f"{name}: NULL"] * 3)

    def test_without_a_driver_its_symbols_stay_null(self):
        self.assertEqual(self.unchanged("none", "-", "default=cuInit", "next=cuInit"),
                         ["cuInit: NULL"] * 2)

    def test_bare_cumemcpyhtod_stays_the_32_bit_interface(self):
        done = self.execute(HOSTS / "lookups", "local", ECHO, "own=cuMemcpyHtoD",
                            "own=cuMemcpyHtoD_v2", env=environment(shim=True))
        self.assertEqual(done.stdout,
                         "cuMemcpyHtoD: libcuda.so.1\ncuMemcpyHtoD_v2: libslipstream.so\n")

    def call_every_hook(self, route, state):
        names = hooks()
        done = self.execute(sys.executable, ROOT / "tests/hosts/echo_caller.py", route, state,
                            HOSTS / "driver_api.h", *names,
                            env=traced(LD_LIBRARY_PATH=ECHO.parent, SLIPSTREAM_CUPTI="off",
                                       SLIPSTREAM_TRACE="%p.db"))
        result = json.loads(done.stdout)
        self.assertGreater(result["called"], 0.9 * len(names))
        return result

    def test_every_name_version_and_flag_reaches_the_same_function_and_arguments(self):
        for route in "export", "dlsym", "cuGetProcAddress", "cuGetProcAddress_v2":
            for state in "cold", "started":
                with self.subTest(route=route, state=state):
                    result = self.call_every_hook(route, state)
                    self.assertEqual((result["astray"], result["unhooked"]), ([], []))

    def test_the_shim_calls_each_function_at_a_pinned_version(self):
        own_calls = set(self.call_every_hook("dlsym", "started")["own_calls"])
        self.assertTrue(own_calls)
        self.assertFalse(own_calls & {"cuGetProcAddress", "cuGetProcAddress_v2", "cuMemcpyHtoD",
                                      "cuCtxGetDevice_v2", "cuCtxSynchronize_v2"})

    def test_launches_are_seen_through_every_entry_point(self):
        self.execute(STEPS, "start", "launches", env=traced())
        seen = query(self.trace, "SELECT text, kind FROM calls JOIN strings s ON s.id = api_id")
        self.assertLessEqual({("cuLaunchKernelEx", 2), ("cuLaunchCooperativeKernel", 2),
                              ("cuGraphLaunch", 3), ("cuLaunchHostFunc", 5)}, set(seen))

    def test_deepbind_and_dlmopen_bypass_the_hooks_and_still_work(self):
        for how, copies in ("local", 2), ("deep", 0), ("isolated", 0):
            with self.subTest(how):
                trace = self.dir / f"{how}.db"
                done = self.execute(HOSTS / "lookups", how, HOSTS / "liblinked_plugin.so",
                                    "call=plugin_round_trip", env=traced(SLIPSTREAM_TRACE=trace))
                self.assertEqual(done.stdout, "plugin_round_trip: 1\n")
                self.assertEqual(count(trace, "copy_calls") if trace.exists() else 0, copies)

    def test_the_manual_states_the_limit_of_deepbind_and_dlmopen(self):
        manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
        self.assertTrue("RTLD_DEEPBIND" in manual and "dlmopen" in manual)
