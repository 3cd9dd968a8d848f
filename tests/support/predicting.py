"""For tests of `slipstream predict`: a machine's figures, and loops whose times are easy."""
import json

from tests.support.harness import Case
from tests.support.traces import MIB, Trace

SIZE = 64 * MIB
DRIVER_US, SHIM_US, PINNED_US = 8000, 1500, 1200
FAULTS_US = {"h2d": 4000, "d2h": 40000}  # for the driver; an eighth of it for the shim
WAKE_US = 100  # of the shim's workers, after a pause


def measurement():
    copies = [{"direction": direction, "path": path, "bytes": size, "median_ns": ns}
              for direction in ("h2d", "d2h")
              for path, us in (("pageable", DRIVER_US), ("shim", SHIM_US), ("pinned", PINNED_US))
              for size, ns in ((4, 5000), (SIZE, us * 1000))]
    untouched = [{"direction": direction, "path": path, "bytes": SIZE, "median_ns": us * 1000}
                 for direction in ("h2d", "d2h")
                 for path, us in (("pageable", DRIVER_US + FAULTS_US[direction]),
                                  ("shim", SHIM_US + FAULTS_US[direction] / 8))]
    return {"measurement": {"copies": copies, "untouched_copies": untouched,
                            "d2d_bytes_per_s": 6e12, "launch_ns": 2000,
                            "duplex_bytes_per_s": 2e6 * SIZE / PINNED_US, "copy_engines": 3}}


def blocking_copy(trace, called, free, direction, duration=DRIVER_US, size=SIZE, **more):
    """A pageable copy whose stream is free from `free` on. Returns when its call ended."""
    start = max(called, free) + 2
    call = trace.copy_call((called, start + duration), size, direction, memory="pageable", **more)
    trace.transfer((start, start + duration), size, direction, memory="pageable", call=call)
    return start + duration


def write_loop(path, kernel_us, downloads=False, download_us=DRIVER_US, warm_up=2, begin=None):
    """The range 'timed' holds 40 rounds. `begin` may fill the trace's first 10 us."""
    with Trace(path) as trace:
        if begin:
            begin(trace)
        now = free = 10 if begin else 0
        for name, rounds in (("warm-up", warm_up), ("timed", 40)):
            start = now
            for _ in range(rounds):
                now = blocking_copy(trace, now + 1, free, "h2d", line=10)
                free = now + 4 + kernel_us
                trace.kernel((now + 4, free), called=now + 1)
                now += 3
                if downloads:
                    now = blocking_copy(trace, now + 1, free, "d2h", download_us, line=12)
            trace.call("context_sync", (now, max(now, free) + 2))
            now = max(now, free) + 3
            trace.range((start, now), name)
    return path


class PredictCase(Case):
    def setUp(self):
        super().setUp()
        self.path = self.dir / "t.db"
        self.machine = self.dir / "machine.json"
        self.machine.write_text(json.dumps(measurement()))

    def predict(self, *arguments):
        self.result = json.loads(self.slipstream("predict", "--format=json", *arguments).stdout)
        self.scenarios = {each["name"]: each for each in self.result["scenarios"]}
        return {name: each["predicted_ns"] and each["predicted_ns"] / 1000
                for name, each in self.scenarios.items()}

    def per_round(self, *arguments):
        times = self.predict(self.path, "--machine", self.machine, "--nvtx=timed", *arguments)
        self.assertLess(abs(self.result["replay_error"]), 0.002)
        return {name: us / 40 for name, us in times.items()}

    def assert_near(self, value, expected, share=0.03):
        self.assertAlmostEqual(value, expected, delta=share * expected)
