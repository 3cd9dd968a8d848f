"""`slipstream compare` on traces, and on programs that can tell whether they are preloaded."""
import json
import signal

from tests.support.harness import Case
from tests.support.traces import MIB, Trace

PRELOADED = 'case "$LD_PRELOAD" in *libslipstream*) %s;; *) %s;; esac'


class CompareCase(Case):
    def compare(self, *arguments):
        return json.loads(self.slipstream("compare", "--format=json", *arguments).stdout)


class Traces(CompareCase):
    def write(self, name, upload_us, hidden_us=0, **options):
        (self.dir / name).parent.mkdir(exist_ok=True)
        with Trace(self.dir / name, **options) as trace:
            trace.copy((3, 3 + upload_us), 8 * MIB, memory="pageable", line=10)
            start = 3 + upload_us - hidden_us
            trace.kernel((start, start + 1000), 21)
            trace.call("context_sync", (start + 300, start + 1000), line=14)
        return name

    def write_set(self, folder, uploads_us):
        return [self.write(f"{folder}/{i}.db", us) for i, us in enumerate(uploads_us)]

    def test_two_traces_show_each_change_and_claim_nothing(self):
        pair = self.write("a.db", 1000), self.write("b.db", 250, hidden_us=250)
        result = self.compare(*pair)
        rows = {row["name"]: (row["before"], row["after"]) for key in
                ("figures", "engine_busy_ns", "call_site_host_ns") for row in result[key]}
        self.assertEqual((result["verdict"], result["speed_up"]),
                         ("undecided", {"value": 2, "low": None, "high": None}))
        self.assertEqual(rows["span_ns"], (2_000_000, 1_000_000))
        self.assertEqual(rows["hidden_share"], (0, 1))
        self.assertEqual(rows["device 0, h2d"], (1_000_000, 250_000))
        self.assertEqual(rows["h2d, main at app.cu:10"], (1_006_000, 256_000))
        self.assertEqual(rows["sync, main at app.cu:14"], (700_000, 700_000))
        text = self.slipstream("compare", *pair).stdout
        self.assertIn("this may be noise", text)
        self.assertRegex(text, r"h2d, main at app.cu:10 +1.01 ms +256 us +-74.6%")

    def test_sets_tell_a_gain_from_noise(self):
        old = self.write_set("old", [1000, 1040, 960, 1020])
        same = self.write_set("same", [990, 1030, 950])
        self.write_set("new", [500, 530, 480])
        self.assertEqual(self.compare(*old, "vs", *same)["verdict"], "no_measurable_difference")
        self.assertIn("No measurable difference", self.slipstream("compare", "old", "same").stdout)
        self.assertEqual(self.compare("new", "old")["verdict"], "slower")
        result = self.compare("old", "new")
        self.assertEqual(result["verdict"], "faster")
        self.assertTrue(1.25 < result["speed_up"]["low"] < 4 / 3 < result["speed_up"]["high"] < 1.4)

    def test_the_ranks_of_a_job_are_no_repeated_runs(self):
        for rank in range(3):
            self.write(f"old/{rank}.db", 1000 + rank, rank=rank)
            self.write(f"new/{rank}.db", 500 + rank, rank=rank)
        self.assertEqual(self.compare("old", "new")["verdict"], "undecided")

    def test_thresholds(self):
        pair = self.write("a.db", 1000), self.write("b.db", 250, hidden_us=125)
        for limit, status in (("1.7", 0), ("speed-up=1.8x", 1), ("1.5,hidden-share=50", 0),
                              ("hidden-share=51", 1), ("fast", 2), ("0", 2)):
            with self.subTest(limit):
                done = self.slipstream("compare", *pair, "--fail-under", limit, status=status)
                self.assertEqual(done.stderr.count("\n"), status != 0)

    def test_bad_input_gets_one_line(self):
        self.write("a.db", 1000)
        with Trace(self.dir / "empty.db"):
            pass
        for expected, *arguments in (
                ("two traces", "a.db"), ("'vs'", "a.db", "a.db", "a.db"), ("'vs'", "a.db", "vs"),
                ("missing", "a.db", "missing"), ("no GPU work", "a.db", "empty.db"),
                ("a.db", "a.db", "a.db", "--force", "-o", "a.db"),
                ("from 2", "--runs=1", "true"), ("no program", "--runs=2"),
                ("--runs", "--check-stdout", "true"),
                ("traces only", "--runs=2", "--nvtx=a", "true"),
                ("absent", "--runs=2", "--", "./absent")):
            with self.subTest(arguments):
                done = self.slipstream("compare", *arguments, status=2)
                self.assertEqual((done.stdout, done.stderr.count("\n")), ("", 1))
                self.assertIn(expected, done.stderr)


class Runs(CompareCase):
    def shell(self, script, *flags, status=0):
        return self.slipstream("compare", "--runs=2", *flags, "--", "sh", "-c", script,
                               status=status)

    def test_runs_alternate_after_a_discarded_pair(self):
        script = PRELOADED % ('echo "$SLIPSTREAM_MODE,$SLIPSTREAM_TRACE"', "echo bare") + " >> log"
        result = self.compare("--runs=3", "--mode=ahead", "--", "sh", "-c", "echo noise;" + script)
        self.assertEqual((self.dir / "log").read_text().split(),
                         ["bare", "ahead,off", "ahead,off", "bare"] * 2)
        ratios = [bare / shim for bare, shim in zip(result["bare_ns"], result["shim_ns"])]
        self.assertEqual(len(ratios), 3)
        speed_up = result["speed_up"]
        self.assertAlmostEqual(speed_up["value"] ** 3 / (ratios[0] * ratios[1] * ratios[2]), 1, 3)
        self.assertTrue(speed_up["low"] <= speed_up["value"] <= speed_up["high"])

    def test_exit_statuses_must_match(self):
        done = self.shell(PRELOADED % ("exit 3", "exit 0"), status=1)
        self.assertIn("status 0 and a run under the shim with status 3", done.stderr)
        self.assertEqual(done.stdout, "")
        self.assertIn("All ended with status 3", self.shell("exit 3").stdout)

    def test_stdout_is_checked_on_request(self):
        script = "echo same;" + PRELOADED % ("echo a", "echo b")
        self.shell(script)
        self.assertIn("in line 2", self.shell(script, "--check-stdout", status=1).stderr)
        self.assertIn("same stdout", self.shell("seq 20000", "--check-stdout").stdout)

    def test_a_threshold_on_the_speed_up(self):
        self.assertIn("under the limit", self.shell("true", "--fail-under=1e6", status=1).stderr)

    def test_an_interrupt_ends_the_series_and_leaves_no_file(self):
        self.shell("echo >> log; kill -TERM $$", "-o", "result", status=-signal.SIGTERM)
        self.assertEqual([path.name for path in self.dir.iterdir()], ["log"])
        self.assertEqual((self.dir / "log").read_text(), "\n")
