"""On real traces of the samples, the top finding is the true one and names the right line."""
import json

from tests.gpu import test_samples
from tests.support.harness import ROOT

# Sample, arguments, mode; then the finding's kind, and the function and text of its source line.
CASES = [
    ("serial_loop", [], "off", "pageable_copies", "run_serial", "cudaMemcpy("),
    ("serial_loop", ["--upload-only"], "off", "pageable_copies", "run_serial",
     "cudaMemcpy(device_input"),
    ("serial_loop", [], "exact", "blocking_copies", "run_serial", "cudaMemcpy("),
    ("serial_loop", ["--pinned"], "exact", "blocking_copies", "run_serial", "cudaMemcpy("),
    ("out_of_core", [], "off", "pageable_copies", "replace_oldest_tile", "cudaMemcpy(slot_of"),
    ("out_of_core", ["--pinned"], "off", "blocking_copies", "replace_oldest_tile",
     "cudaMemcpy(slot_of"),
    ("bandwidth", ["--memory", "pageable"], "off", "pageable_copies", "load_ms", "cudaMemcpy("),
    ("issue_order", ["--order", "sequential"], "off", "blocking_copies", "sequential",
     "cudaMemcpy(parts."),
    ("many_queues", ["--queues", "one-stream"], "off", "same_stream", "process",
     "cudaMemcpyAsync(arrays."),
]
PIPELINES = [("serial_loop", "--pipelined"), ("issue_order", "--order", "depth-first"),
             ("issue_order", "--order", "breadth-first"),
             ("many_queues", "--queues", "stream-each")]
FAULTS = {"pageable_copies", "blocking_copies", "same_stream", "legacy_stream", "issue_order"}


class Findings(test_samples.SampleCase):
    """The samples run one at a time, as a GPU that is shared would change their timelines."""

    def analyze(self, name, *arguments, mode="off"):
        trace = self.sample(name, *arguments, mode=mode)
        text = self.slipstream("report", trace).stdout
        return json.loads(self.slipstream("report", "--format", "json", trace).stdout), text

    def test_the_top_finding_and_its_line(self):
        for name, arguments, mode, kind, function, source in CASES:
            with self.subTest(sample=name, arguments=arguments, mode=mode):
                report, text = self.analyze(name, *arguments, mode=mode)
                self.assertTrue(report["complete"] and report["findings"], text)
                top = report["findings"][0]
                self.assertEqual(top["kind"], kind, text)
                self.assertRegex(top["site"] or "", rf"{function} at {name}\.cu:\d+$", text)
                lines = (ROOT / "samples" / f"{name}.cu").read_text().splitlines()
                # A call that spans two lines may be put on either.
                self.assertIn(source, "".join(lines[top["line"] - 2:top["line"]]), text)
                self.assertTrue(report["devices"][0]["lanes_agree"], text)

    def test_pipelines_overlap_and_the_lanes_agree_with_their_concurrency(self):
        for command in PIPELINES:
            with self.subTest(command):
                report, text = self.analyze(*command)
                [device] = report["devices"]
                if device["advertised_engines"] < 2:
                    self.skipTest("one copy engine")
                self.assertEqual([lane["lane"] for lane in device["engines"] if lane["is_engine"]],
                                 ["h2d", "d2h"], text)
                self.assertTrue(device["lanes_agree"], text)
                self.assertEqual(device["most_engines_seen"], 2, text)
                self.assertGreater(device["kernel_share"], 0.5, text)
                self.assertFalse(FAULTS & {row["kind"] for row in report["findings"][:1]}, text)
