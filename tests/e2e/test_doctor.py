"""`slipstream doctor` finds what is wrong with a machine or a program, and names the remedy."""
import json
import os
import shutil

from tests.hosts.support import HOSTS, STEPS, HostCase
from tests.support import exactness
from tests.support.harness import BUILD, SIM, environment


class Doctor(HostCase):
    def checks(self, *arguments, status=0, preexec_fn=None, **variables):
        done = self.slipstream("doctor", "--format=json", *arguments, status=status,
                               env=environment(sim=True, **variables), preexec_fn=preexec_fn)
        self.result = json.loads(done.stdout)
        for check in self.result["checks"]:
            self.assertEqual(check["remedy"] is None, check["status"] == "ok", check)
        return {check["name"]: check for check in self.result["checks"]}

    def assert_finds(self, check, status, *parts):
        self.assertEqual(check["status"], status, check)
        for part in parts:
            self.assertIn(part, f"{check['detail']} {check['remedy']}")

    def test_a_sound_machine_passes_and_nothing_is_left_behind(self):
        checks = self.checks("--no-measure", "--strict", STEPS)
        self.assertEqual(list(checks), ["library", "driver", "cupti", "libunwind", "cores",
                                        "locked_memory", "userfaultfd", "in_place", "program"])
        self.assert_finds(checks["driver"], "ok", "1 GPU")
        self.assert_finds(checks["cupti"], "ok", str(SIM))
        self.assert_finds(checks["libunwind"], "ok", str(BUILD / "lib/slipstream"))
        self.assertEqual((self.result["measurement"], self.files()), (None, []))

    def test_it_says_what_each_choice_of_in_place_would_do(self):
        def check(**options):
            return self.checks("--no-measure", **options)["in_place"]

        self.assert_finds(check(preexec_fn=exactness.forbid_userfaultfd), "warning",
                          "neither auto nor on", "seccomp")
        if exactness.in_place_obstacle(False):
            self.skipTest(exactness.in_place_obstacle(False))
        reach = {"SIM_ATTRIBUTES": f"{exactness.PAGEABLE_MEMORY_ACCESS}=1"}
        self.assert_finds(check(**reach), "warning", "auto pins nothing", "--in-place=on")
        self.assert_finds(check(SLIPSTREAM_IN_PLACE="on", SLIPSTREAM_IN_PLACE_MEMORY="3G", **reach),
                          "ok", "on pins reused buffers, up to 3")
        self.assertIn("auto and on both" if exactness.can_guard_pages() else "auto pins nothing",
                      check()["detail"])

    def test_the_measurement_covers_each_direction_path_and_size(self):
        self.checks()
        copies = self.result["measurement"]["copies"]
        self.assertEqual([(copy["direction"], copy["path"], copy["bytes"]) for copy in copies],
                         [(direction, path, size) for direction in ("h2d", "d2h")
                          for path in ("pageable", "shim", "pinned")
                          for size in (4, 64 << 10, 1 << 20, 16 << 20, 128 << 20)])
        untouched = self.result["measurement"]["untouched_copies"]
        self.assertEqual([(copy["direction"], copy["path"]) for copy in untouched],
                         [(direction, path) for direction in ("h2d", "d2h")
                          for path in ("pageable", "shim")])
        for copy in copies + untouched:
            self.assertAlmostEqual(copy["bytes_per_s"] * copy["median_ns"] / 1e9 / copy["bytes"],
                                   1, places=3)
        self.assertEqual(self.files(), [])

    def test_a_gpu_that_is_too_full_to_measure_is_a_finding(self):
        self.assert_finds(self.checks(SIM_MEMORY_MIB=64)["measurement"], "warning", "OUT_OF_MEMORY")
        self.assertIsNone(self.result["measurement"])

    def test_a_driver_without_a_gpu_is_a_problem_and_fails_strict(self):
        self.assert_finds(self.checks(SIM_DEVICES=0)["driver"], "problem", "CUDA_ERROR_NO_DEVICE",
                          "CUDA_VISIBLE_DEVICES")
        self.checks("--strict", SIM_DEVICES=0, status=1)

    def test_a_driver_that_cannot_be_loaded_is_a_problem_in_text_too(self):
        (self.dir / "libcuda.so.1").write_text("no library")
        done = self.slipstream("doctor", env=environment(LD_LIBRARY_PATH="."))
        self.assertRegex(done.stdout, r"problem +driver .*libcuda.so.1.*\n +remedy: install")

    def test_a_driver_that_crashes_is_a_problem(self):
        echo = HOSTS / "echo/libcuda.so.1"
        checks = self.checks(LD_LIBRARY_PATH=echo.parent, ECHO_INNER=echo)
        self.assert_finds(checks["driver"], "problem", "Aborted")

    def test_what_only_lessens_the_gain_is_a_warning(self):
        core = min(os.sched_getaffinity(0))
        checks = self.checks("--no-measure", "--strict", SLIPSTREAM_CUPTI="/missing.so",
                             SIM_FAIL_NAME="cuMemHostRegister_v2", SLIPSTREAM_MDOE="off",
                             preexec_fn=lambda: os.sched_setaffinity(0, [core]))
        self.assert_finds(checks["cupti"], "warning", "/missing.so", "SLIPSTREAM_CUPTI")
        self.assert_finds(checks["cores"], "warning", "1 usable", "--cpus-per-task")
        self.assert_finds(checks["locked_memory"], "warning", "could not pin", "ulimit -l")
        self.assert_finds(checks["settings"], "warning", "SLIPSTREAM_MODE")

    def test_a_static_program_or_interpreter_is_a_problem(self):
        shutil.copy(HOSTS / "static", self.dir)
        (self.dir / "script").write_text("#! ./static -x\n")
        (self.dir / "script").chmod(0o755)
        for program in "./static", "./script":
            self.assert_finds(self.checks("--no-measure", program)["program"], "problem", "-static")

    def test_a_program_for_another_architecture_is_a_problem(self):
        image = bytearray(STEPS.read_bytes())
        image[18:20] = (243).to_bytes(2, "little")  # e_machine: RISC-V
        (self.dir / "foreign").write_bytes(image)
        (self.dir / "foreign").chmod(0o755)
        self.assert_finds(self.checks("--no-measure", "./foreign")["program"], "problem",
                          "architecture")

    def test_a_setuid_program_is_a_problem(self):
        program = shutil.copy(STEPS, self.dir)
        try:
            os.chown(program, 65534, -1)
        except OSError:
            self.skipTest("only root can give a file away")
        os.chmod(program, 0o4755)
        self.assert_finds(self.checks("--no-measure", program)["program"], "problem", "setuid")

    def test_bad_input_gets_one_line(self):
        for arguments in ["./missing"], ["a", "b"], ["--format=xml"], ["--device=1"]:
            done = self.slipstream("doctor", *arguments, env=environment(sim=True), status=2)
            self.assert_one_line(done.stderr + done.stdout)
