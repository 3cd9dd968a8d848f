"""The section that holds `slipstream predict` against what then happens."""
from __future__ import annotations

import json
import tarfile
from pathlib import Path
from typing import Any

from .figures import Row, at_most
from .subjects import Bench

RUNS = ["bandwidth", "out_of_core", "serial_loop", "serial_loop --upload-only",
        "persistent_kernel", "issue_order", "issue_order --pageable", "many_queues",
        "many_queues --pageable", "acquisition"]


def record(bench: Bench, run: str, mode: str) -> Path:
    sample, *arguments = run.split()
    trace = bench.scratch / f"{run.replace(' --', '_')}-{mode}.db"
    bench.run("bin/slipstream", "run", "--quiet", f"--mode={mode}", "-o", trace, "--",
              bench.build / "samples" / sample, *arguments)
    return trace


def predict(bench: Bench, trace: Path, *arguments: object) -> Any:
    return json.loads(bench.run("bin/slipstream", "predict", "--format=json", *arguments, trace))


def under_shim_ms(prediction: Any) -> float:
    """Where there are only bounds, the upper one, so that a gain that was not predicted shows."""
    scenario = next(each for each in prediction["scenarios"] if each["name"] == "exact")
    return float(scenario["predicted_ns"] or scenario["at_most_ns"]) / 1e6


def check(bench: Bench, run: str, machine: Path) -> None:
    off, exact = (record(bench, run, mode) for mode in ("off", "exact"))
    replay_error = max(abs(predict(bench, trace)["replay_error"]) for trace in (off, exact))
    prediction = predict(bench, off, "--nvtx=timed", "--machine", machine)
    times = {"--mode off": prediction["measured_ns"] / 1e6,
             "predicted": under_shim_ms(prediction),
             "predicted without doctor": under_shim_ms(predict(bench, off, "--nvtx=timed")),
             "then measured": predict(bench, exact, "--nvtx=timed")["measured_ns"] / 1e6}
    error = abs(times["predicted"] / times["then measured"] - 1)
    bench.results.add(Row(f"`{run}`", "ms", {name: [ms] for name, ms in times.items()},
                          [at_most("prediction's error, %", 100 * error, 15),
                           at_most("replay's error, %", 100 * replay_error, 5)]))


def predictions(bench: Bench) -> None:
    """Each sample's timed phase: predicted from a trace with `--mode off`, then measured under the
    shim. The replay's error is the larger of the two whole traces'."""
    machine = bench.scratch / "doctor.json"
    machine.write_text(bench.run("bin/slipstream", "doctor", "--format=json"))
    try:
        for run in RUNS:
            check(bench, run, machine)
    finally:
        with tarfile.open(bench.results.folder / "traces.tar.gz", "w:gz") as archive:
            for path in sorted(bench.scratch.iterdir()):
                archive.add(path, path.name)
