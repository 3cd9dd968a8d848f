"""Windows of a running process: `capture`, --every, and what becomes of CUPTI around them."""
import signal
import time

from tests.hosts.support import STEPS, LiveCase, count, gaps
from tests.support.harness import SLIPSTREAM, environment, query

UNLINKED = "kernels WHERE call_id IS NULL OR call_id NOT IN (SELECT id FROM calls)"


class CaptureCase(LiveCase):
    def begin(self, process, name="t.db"):
        """A capture that lasts until `end`."""
        client = self.start(SLIPSTREAM, "capture", process.pid, "--duration=1h", "-o", name)
        self.eventually(lambda: query(self.dir / name, "SELECT end_ns - start_ns > 1e8"
                                                       " FROM processes") == [(1,)])
        return client

    def end(self, client):
        client.send_signal(signal.SIGINT)
        said = client.stderr.read()
        self.assertEqual(client.wait(), 0, said)
        return said

    def go_on(self, process):
        self.resume(process)
        self.await_pause(process)


class Capture(CaptureCase):
    def test_a_window_holds_just_its_own_work_and_cupti_is_detached_around_it(self):
        process = self.paused("rounds=2", "attached=no", "pause", "rounds=3", "attached=yes",
                              "pause", "attached=no", "rounds=5")
        client = self.begin(process)
        self.go_on(process)
        self.assertRegex(self.end(client), r"(?s)6 copies of 24 KiB.*slipstream report .*t.db'\n$")
        self.assertEqual(self.finish(process), "")
        self.assertEqual([count(self.trace, rows) for rows in ("copy_calls", "kernels", UNLINKED)],
                         [6, 3, 0])
        self.assertEqual(query(self.trace, "SELECT kind FROM streams"), [(1,)])
        self.assertEqual((self.files(), gaps(self.trace)), (["t.db"], {"window": None}))

    def test_fifty_in_a_row_leave_a_threaded_job_unharmed_and_graphs_end_the_detaching(self):
        process = self.paused("serve=kernels", "serve=graphs", "attached=yes")
        footprints = []
        for i in range(50):
            if i == 25:
                self.eventually(lambda: self.stats(process)["cupti"] == "detached")
                self.go_on(process)
            done = self.slipstream("capture", process.pid, "--duration=10ms", "-o", f"{i}.db")
            footprints.append(self.footprint(process))
        self.assertIn("can crash a program that uses CUDA graphs", done.stderr)
        self.assertEqual(self.finish(process), "")
        self.assertEqual(footprints[-1][1], footprints[0][1])
        for first, last in (5, 24), (30, 49):
            self.assertLess(footprints[last][0] - footprints[first][0], 16 << 20)
        self.assertEqual([count(trace, "processes WHERE clean_exit")
                          for trace in self.dir.iterdir()], [1] * 50)
        self.assertGreater(self.report(self.dir)["devices"][0]["kernels"], 50)

    def test_a_killed_client_ends_its_window_and_does_no_harm(self):
        process = self.paused("serve=kernels")
        client = self.begin(process)
        client.kill()
        client.wait()  # It owns the capture until it has died.
        self.slipstream("capture", process.pid, "--duration=10ms", "-o", "next.db")
        self.assertEqual(query(self.trace, "SELECT clean_exit FROM processes"), [(1,)])
        self.eventually(lambda: self.stats(process)["cupti"] == "detached")
        self.assertEqual((self.finish(process), self.files()), ("", ["next.db", "t.db"]))

    def test_a_second_capture_is_refused_and_the_first_goes_on(self):
        process = self.paused("pause", "rounds=2", "pause")
        client = self.begin(process)
        done = self.slipstream("capture", process.pid, "-o", "t.db", "--force", status=2)
        self.assert_one_line(done.stderr, "already being captured")
        self.go_on(process)
        self.end(client)
        self.assertEqual(count(self.trace, "kernels"), 2)

    def test_a_path_that_cannot_be_written_or_is_taken_is_refused(self):
        process = self.paused("pause")
        self.trace.write_text("mine")
        for path, words in [("/proc/t.db", "cannot write a trace in /proc"), ("t.db", "--force"),
                            ("/dev/null", "not an ordinary file")]:
            done = self.slipstream("capture", process.pid, "-o", path, status=2)
            self.assert_one_line(done.stderr, words)
        self.assertEqual(self.trace.read_text(), "mine")
        done = self.slipstream("capture", process.pid, "-ot.db", "--force", "--duration=1ms")
        self.assert_one_line(done.stderr, "no GPU work")

    def test_a_process_that_exits_finishes_the_trace_and_one_that_is_killed_is_reported(self):
        process = self.paused("pause", "rounds=2")
        client = self.begin(process)
        self.finish(process)
        self.assertEqual((client.wait(), count(self.trace, "kernels")), (0, 2))
        process = self.paused("pause")
        client = self.begin(process, "killed.db")
        process.kill()
        self.assertEqual(client.wait(), 2)
        self.assert_one_line(client.stderr.read(), "ended abruptly")

    def test_a_traced_process_keeps_its_whole_trace_meanwhile(self):
        process = self.paused("rounds=2", "pause", "rounds=3", "pause", "rounds=4",
                              SLIPSTREAM_TRACE="whole.db")
        client = self.begin(process)
        self.go_on(process)
        self.end(client)
        self.finish(process)
        whole = self.dir / "whole.db"
        self.assertEqual([count(trace, "named_calls WHERE api = 'cuLaunchKernel'")
                          for trace in (self.trace, whole)], [3, 9])
        self.assertEqual((count(self.trace, "kernels"), count(whole, "kernels"), gaps(whole)),
                         (3, 9, {}))

    def test_cupti_stays_attached_while_a_kernel_runs_and_says_so(self):
        process = self.paused("pause", "spin", "pause", "attached=yes", "unspin", "pause",
                              "attached=no")
        client = self.begin(process)
        self.go_on(process)
        self.assertIn("CUPTI stays attached until", self.end(client))
        self.go_on(process)
        self.eventually(lambda: self.stats(process)["cupti"] == "detached")
        self.finish(process)

    def test_cupti_is_not_attached_while_a_kernel_runs_but_as_soon_as_it_has_ended(self):
        process = self.paused("spin", "pause", "attached=no", "unspin", "pause", "rounds=2",
                              "pause")
        client = self.begin(process)
        self.eventually(lambda: "no_cupti" in gaps(self.trace))
        self.go_on(process)
        self.eventually(lambda: count(self.trace, "timing_pauses") == 1)
        self.go_on(process)
        self.end(client)
        self.assertEqual(count(self.trace, "kernels"), 2)

    def test_a_cupti_before_12_6_is_never_detached(self):
        process = self.paused("pause", "attached=yes", SIM_CUPTI_VERSION=23)
        for name in "1.db", "2.db":
            done = self.slipstream("capture", process.pid, "--duration=1ms", "-o", name)
            self.assertIn("before CUDA 12.6", done.stderr)
        self.finish(process)

    def test_the_time_between_windows_is_not_idle(self):
        process = self.paused("pause", "rounds=2", "pause", "rounds=2", "pause")
        for name in "1.db", "2.db":
            client = self.begin(process, name)
            self.go_on(process)
            self.end(client)
        alone = [self.report(name)["devices"][0] for name in ("1.db", "2.db")]
        both, = self.report(self.dir)["devices"]
        for key in "span_ns", "idle_ns":
            self.assertEqual(both[key], alone[0][key] + alone[1][key])


class Every(CaptureCase):
    def test_the_newest_windows_are_kept_within_the_size(self):
        run = self.start(SLIPSTREAM, "run", "-o", "t.db", "--every=100ms", "--duration=5ms",
                         "--trace-size=1M", STEPS, "start", "serve=kernels",
                         env=environment(sim=True))
        self.await_pause(run)
        self.eventually(lambda: self.files() and self.files()[0] > "t-000003.db")
        said = self.finish(run)
        numbers = [int(name[2:-3]) for name in self.files()]
        self.assertEqual(numbers, list(range(numbers[0], numbers[0] + len(numbers))))
        sizes = [path.stat().st_size for path in self.dir.iterdir()]
        self.assertTrue(len(sizes) > 1 and sum(sizes) <= 1 << 20, sizes)
        self.assertRegex(said, rf"passed [\d,]+ through.*\n.*kept {len(sizes)} windows.*"
                               rf"{self.files()[-1]}'\n$")
        self.assertGreater(self.report(self.dir)["devices"][0]["kernels"], 0)

    def test_cupti_is_detached_before_a_delay_and_after_a_duration(self):
        self.finish(self.paused("attached=no", "pause", SLIPSTREAM_TRACE="late.db",
                                SLIPSTREAM_DELAY="1h"))
        process = self.paused("pause", "attached=no", SLIPSTREAM_TRACE="t.db",
                              SLIPSTREAM_DURATION="10ms")
        self.eventually(lambda: query(self.trace, "SELECT clean_exit FROM processes") == [(1,)]
                        and self.stats(process)["cupti"] == "detached")
        self.finish(process)

    def test_flags_that_contradict_it_are_refused(self):
        for flag in "--no-trace", "--duration=2s":
            done = self.slipstream("run", "--every=2s", flag, "true", status=125)
            self.assert_one_line(done.stderr, "--every")


class OtherProfiler(CaptureCase):
    def test_timings_resume_when_it_has_finished_and_it_can_start_again(self):
        for ending in "stay", "unsubscribe", "finalize":
            with self.subTest(ending):
                trace = self.dir / f"{ending}.db"
                process = self.paused("rounds=2", "profile=3", "rounds=3", f"unprofile={ending}",
                                      "pause", "rounds=5", "profile=7", "rounds=7",
                                      "unprofile=stay", SLIPSTREAM_TRACE=trace)
                self.eventually(lambda: count(trace, "timing_pauses") == 1)
                self.finish(process)
                self.assertEqual([count(trace, rows) for rows in ("kernels", UNLINKED)], [7, 0])
                # Its clock is not ours: each kernel ends between its launch and the next call.
                self.assertEqual(count(trace, """kernels k JOIN calls c ON c.id = call_id
                    JOIN calls next ON next.id = c.id + 1
                    WHERE k.end_ns BETWEEN c.start_ns - 1e4 AND next.end_ns + 1e4"""), 7)
                (start, end), = query(trace, "SELECT * FROM timing_pauses")
                (span,), = query(trace, "SELECT max(end_ns) - min(start_ns) FROM copies")
                device, = self.report(trace)["devices"]
                self.assertLessEqual(device["span_ns"], span - (end - start))
                self.assertEqual(query(trace, "SELECT span_ns, idle_ns FROM overlap_summary"),
                                 [(device["span_ns"], device["idle_ns"])])

    def test_it_is_left_alone_while_it_records(self):
        process = self.paused("profile=2", "rounds=1", "pause", "rounds=1", "unprofile=stay")
        time.sleep(0.6)
        self.slipstream("capture", process.pid, "--duration=10ms", "-o", "t.db")
        self.finish(process)
        self.assertIn("other_profiler", gaps(self.trace))

    def test_a_capture_after_it_has_timings_and_leaves_cupti_attached(self):
        process = self.paused("profile=0", "unprofile=stay", "sleep=600", "pause", "rounds=2",
                              "pause", "profile=1", "rounds=1", "unprofile=stay")
        client = self.begin(process)
        self.go_on(process)
        self.assertIn("another profiler uses it too", self.end(client))
        self.finish(process)
        self.assertEqual((count(self.trace, "kernels"), list(gaps(self.trace))), (2, ["window"]))
