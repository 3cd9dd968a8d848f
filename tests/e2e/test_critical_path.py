"""The critical path in `report` follows each kind of edge, and adds up to its span."""
import random

from tests.support.harness import Case
from tests.support.traces import MIB, Trace


class CriticalPath(Case):
    def setUp(self):
        super().setUp()
        self.path = self.dir / "t.db"

    def times_us(self):
        """By kind, and for kernels by name."""
        path = self.report(self.path)["critical_path"]
        self.assertEqual(sum(kind["time_ns"] for kind in path["kinds"]), path["length_ns"])
        times = {kind["kind"]: kind["time_ns"] / 1000 for kind in path["kinds"] if kind["time_ns"]}
        times.update({place["place"]: place["time_ns"] / 1000 for place in path["places"]
                      if place["kind"] == "kernel"})
        return times

    def test_blocking_calls_and_the_host_between_them(self):
        with Trace(self.path) as trace:
            trace.copy((3, 403), memory="pageable", line=10)
            trace.kernel((510, 810), called=506, name="work")
            call = trace.copy_call((520, 1020), MIB, "d2h", memory="pageable", line=12)
            trace.transfer((830, 1000), direction="d2h", memory="pageable", call=call)
        self.assertEqual(self.times_us(), {"upload": 400, "work": 300, "kernel": 300, "host": 100,
                                           "download": 170, "staging": 26, "call": 2, "latency": 2})
        text = self.slipstream("report", self.path).stdout
        self.assertRegex(text, r"400 us +40.0% +upload +main at app.cu:10")
        self.assertRegex(text, r"170 us +17.0% +download +main at app.cu:12")

    def test_an_event_leads_into_another_stream(self):
        with Trace(self.path) as trace:
            trace.copy((2, 500), stream=21, called=0)
            trace.call("event_record", (3, 4), 21, event=1)
            trace.copy((6, 502), direction="d2h", stream=23, called=4)
            trace.call("event_wait", (7, 8), 22, event=1)
            trace.kernel((503, 600), 22, called=9, name="after")
        times = self.times_us()
        self.assertEqual((times["upload"], times["after"]), (498, 97))
        self.assertNotIn("download", times)

    def test_the_legacy_stream_waits_for_blocking_streams_only(self):
        with Trace(self.path) as trace:
            trace.kernel((2, 500), 11, called=0, name="blocking")
            trace.kernel((5, 504), 21, called=3, name="non_blocking")
            trace.copy((505, 600), stream=7, called=6)
            trace.kernel((601, 700), 12, called=9, name="last")
        times = self.times_us()
        self.assertEqual((times["blocking"], times["upload"], times["last"]), (498, 95, 99))
        self.assertNotIn("non_blocking", times)

    def test_each_synchronization_leads_to_what_it_waited_for(self):
        for kind, awaited in (("stream_sync", "own"), ("event_sync", "own"),
                              ("context_sync", "other"), ("free", "other")):
            with self.subTest(kind):
                self.path = self.dir / f"{kind}.db"
                with Trace(self.path) as trace:
                    trace.kernel((2, 500), 21, called=0, name="own")
                    trace.call("event_record", (2, 3), 21, event=1)
                    trace.kernel((5, 503), 22, called=3, name="other")
                    trace.call(kind, (10, 505), 21 if kind == "stream_sync" else None, event=1)
                    trace.copy((552, 600), stream=23, called=550)
                times = self.times_us()
                self.assertEqual(times[awaited], 498)
                self.assertEqual(times["kernel"], 498)

    def test_a_busy_engine_is_on_the_path(self):
        with Trace(self.path) as trace:
            trace.copy((2, 900), stream=21, called=0)
            trace.copy((901, 910), stream=22, called=5)
        self.assertEqual(self.times_us(), {"upload": 907, "staging": 2, "latency": 1})

    def test_an_upload_that_landed_under_a_kernel_is_not(self):
        with Trace(self.path, mode="exact") as trace:
            trace.kernel((2, 900), called=0, name="work")
            call = trace.rewritten((5, 950), [(50, 150), (160, 260)], action="landed")
            trace.transfer((910, 940), 8 * MIB, "d2d", role="commit", call=call)
        self.assertEqual(self.times_us(), {"work": 898, "kernel": 898, "other_work": 30,
                                           "staging": 10, "call": 2})

    def test_times_that_contradict_each_other_still_add_up(self):
        for seed in range(12):
            with self.subTest(seed=seed):
                self.path = self.dir / f"{seed}.db"
                write_nonsense(self.path, random.Random(seed))
                self.assertTrue(self.times_us())
                self.slipstream("predict", "--nvtx=all", "--copies=ahead", self.path)
                self.slipstream("predict", self.path)


def write_nonsense(path, rng):
    def when():
        return sorted(rng.choices(range(0, 400, 20), k=2))

    with Trace(path, engines=rng.choice([None, 1, 3])) as trace:
        trace.range((-10, 500), "all")
        for _ in range(150):
            stream, thread = rng.choice([7, 11, 12, 21, None]), rng.choice([1, 2])
            kind = rng.choice(["copy", "kernel", "graph", "event_record", "event_wait",
                               "event_sync", "stream_sync", "context_sync", "free"])
            if kind == "copy":
                size, direction = rng.choice([0, 64 * MIB]), rng.choice(["h2d", "d2h"])
                call = trace.copy_call(when(), size, direction,
                                       stream, "pageable", rng.random() < 0.5, thread=thread)
            else:
                call = trace.call(kind, when(), stream, thread=thread, event=rng.randrange(3))
            for _ in range(rng.randrange(3)):
                trace.transfer(when(), rng.choice([0, 64 * MIB]), rng.choice(["h2d", "d2h", "d2d"]),
                               stream, rng.choice(["pinned", "pageable"]),
                               rng.choice(["program", "chunk", "commit", "snapshot"]), call)
        trace.kernel(when(), called=0)
