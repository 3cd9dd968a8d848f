"""The section that times the PyTorch and CuPy programs of samples/jobs."""
from __future__ import annotations

import functools
import importlib.util
import json
import random
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from .figures import (Row, Samples, Target, at_least, at_most, is_clearly_within, paired_ratio,
                      split_subject)
from .subjects import (CLOSE_PAIRS, STAGING, Answers, Bench, Failure, Subject, ask_all, columns,
                       join_repeats, on_one_core, repeats, running, subject_of, take_turns)

PROGRAMS = Path(__file__).resolve().parents[1] / "jobs"
IDLE_THREADS_SLEEP_AFTER_S = 0.01
CLOSE_PAIRS_BUDGET_S = 20
CLOSE_PAIRS_ROUNDS = 8  # between two looks at whether that is enough
SHARED_CORE_BUDGET_S = 40
COPY_RATE_ROUNDS = 8  # more of the traced subject, whose first ones follow a crowded set-up

CAPTURED = "after a capture"

# Subjects that are another one with a flag for the job, or with a trace.
FLAGGED = {"tuned": ("bare", "--tuned"), "ahead with .item()": ("ahead", "--item"),
           CAPTURED: ("shim",)}
TRACED = {"off": "off", "traced": "traced", "ahead, traced": "ahead"}

COPY_RATE = """
SELECT 1.0 * sum(bytes) / sum(calls.end_ns - calls.start_ns)
FROM copy_calls JOIN calls ON calls.id = call_id
JOIN enum_values ON enum = 'direction' AND value = direction AND name = ?
WHERE EXISTS (SELECT 1 FROM nvtx_ranges AS range JOIN strings ON strings.id = name_id
              WHERE text LIKE 'timed %' AND calls.start_ns BETWEEN range.start_ns AND range.end_ns)
"""

TIMED_FROM_NS = """
SELECT min(start_ns) - (SELECT min(start_ns) FROM calls)
FROM nvtx_ranges JOIN strings ON strings.id = name_id WHERE text LIKE 'timed %'
"""


@dataclass
class Job:
    command: str
    step: str
    subjects: Sequence[str] = ("bare", "shim", "traced", "ahead", "tuned")
    budget_s: float = 1
    least_gb_per_s: tuple[str, float] | None = None  # in a direction, with host time counted
    is_launch_bound: bool = False
    # Of a subject, where two may differ by as much as the shim costs. The GPU's memory limits them.
    processes: Mapping[str, int] = field(default_factory=dict)


JOBS = {
    "infer": Job("infer.py", "a batch", (*Job.subjects, "ahead with .item()", "ahead, traced")),
    "train": Job("train.py", "a step", least_gb_per_s=("h2d", 30)),
    "load": Job("load.py --checkpoint={scratch}/llama", "the model"),
    "offload": Job("offload.py --checkpoint={scratch}/llama", "a token",
                   least_gb_per_s=("h2d", 35)),
    "decode": Job("decode.py", "a token", ("bare", "shim", CAPTURED, "traced", "ahead"),
                  budget_s=4, is_launch_bound=True,
                  processes={"bare": 4, "shim": 4, CAPTURED: 4, "ahead": 2, STAGING: 2}),
    "swap": Job("swap.py", "an image", least_gb_per_s=("d2h", 25),
                processes={"shim": 3, "ahead": 3, STAGING: 3}),
    "frames": Job("frames.py", "a frame"),
    "long_kernels": Job("train.py --float32 --steps=20 --log-every=20", "a step",
                        ("bare", "traced", "ahead, traced")),
}
REAL_JOBS = [name for name in JOBS if name != "long_kernels"]


@dataclass
class Timings:
    ms: Samples
    cpu_ms: Samples
    shared_core_ms: Samples  # of a launch-bound job
    differing: list[str]  # the subjects whose results differ from those of the one that ran longest


def trace_of(bench: Bench, job: str, subject: str) -> Path:
    return bench.scratch.parent / f"{job}-{''.join(filter(str.isalnum, subject))}.db"


@functools.cache
def lacks_bytecode() -> bool:
    """Some installers leave it out, and then each process would compile PyTorch for itself."""
    torch = importlib.util.find_spec("torch")
    return bool(torch and torch.cached and not Path(torch.cached).exists())


def start(bench: Bench, job: str, subject: str) -> Subject:
    label, name = split_subject(subject_of(subject))
    base, *flags = FLAGGED.get(name, (TRACED.get(name, name),))
    trace = trace_of(bench, job, subject) if name in TRACED else None
    env = bench.environment(f"{label}:{base}" if label else base, trace)
    env["PYTHONHASHSEED"] = "0"
    if trace:
        trace.unlink(missing_ok=True)
        env["NVTX_INJECTION64_PATH"] = env["LD_PRELOAD"]
    program, *arguments = (word.format(scratch=bench.scratch) for word in JOBS[job].command.split())
    bytecode = f"-Xpycache_prefix={bench.build / 'bytecode'}" if lacks_bytecode() else "-B"
    return Subject([sys.executable, bytecode, str(PROGRAMS / program), "--driven", *arguments,
                    *flags], env)


def with_repeats(job: Job, subjects: Sequence[str]) -> list[str]:
    return [each for name in subjects for each in repeats(name, job.processes.get(name, 1))]


def run_at_once(subjects: Mapping[str, Subject], goes_on: Callable[[], bool]) -> Answers:
    answers: Answers = {name: [] for name in subjects}
    while goes_on():
        for name in random.sample(list(subjects), len(subjects)):
            subjects[name].send("run")
        for name, subject in subjects.items():
            answers[name].append(subject.receive())
    return answers


def capture_once(bench: Bench, subjects: Mapping[str, Subject]) -> Answers:
    """All these subjects work meanwhile, so that they stay at the same turn."""
    traces = {bench.scratch / f"{name}.db": subject.workers[0].pid
              for name, subject in subjects.items() if name.startswith(CAPTURED)}
    clients = [subprocess.Popen([bench.build / "bin/slipstream", "capture", str(pid),
                                 "--duration=500ms", "--quiet", "-o", trace])
               for trace, pid in traces.items()]
    answers = run_at_once(subjects, lambda: any(client.poll() is None for client in clients))
    for trace in traces:
        if not json.loads(bench.run("bin/slipstream", "report", "-fjson", trace))["devices"]:
            raise Failure("a capture holds no GPU work")
    return answers


def measure_on_a_shared_core(subjects: Mapping[str, Subject], budget_s: float) -> Answers:
    """A core's speed changes by half within a tenth of a second, so subjects that take turns need
    minutes to be told apart by 2%. Here they all run at once, and meet the same changes."""
    deadline = time.monotonic() + budget_s
    return run_at_once(subjects, lambda: time.monotonic() < deadline)


def close_pairs(job: Job) -> list[tuple[str, str, float]]:
    runs_ahead = "ahead with .item()" in job.subjects
    return [*CLOSE_PAIRS,
            *((name, "tuned", 1.08) for name in ("ahead", "ahead with .item()") if runs_ahead)]


def settle_close_pairs(job: Job, answers: Answers, turn: Callable[[str], list[float]],
                       budget_s: float) -> None:
    """Subjects that differ by little need more rounds than the slow ones can afford."""
    close = [name for name in answers if any(split_subject(subject_of(name))[1] in pair[:2]
                                             for pair in close_pairs(job))]
    deadline = time.monotonic() + budget_s
    while close and (left_s := deadline - time.monotonic()) > 0:
        for name, more in take_turns(close, turn, CLOSE_PAIRS_ROUNDS, left_s, 1).items():
            answers[name] += more
        ms = join_repeats(columns(answers)[0])
        if all(is_clearly_within(ms[top], ms[bottom], bound)
               for top, bottom, bound in close_pairs(job) if top in ms and bottom in ms):
            return


def measure(bench: Bench, job: Job, subjects: dict[str, Subject]) -> Timings:
    def turn(name: str) -> list[float]:
        time.sleep(0 if job.is_launch_bound else IDLE_THREADS_SLEEP_AFTER_S)
        return subjects[name].ask("run")

    # A trace is to hold only turns that had the GPU to themselves.
    untraced = {name: subject for name, subject in subjects.items() if name not in TRACED}
    captured = capture_once(bench, untraced)
    shared: Answers = {}
    with on_one_core(subjects) if job.is_launch_bound else nullcontext():
        answers = take_turns(list(subjects), turn, 31, job.budget_s * bench.longer,
                             1 + bench.longer)
        if job.is_launch_bound:
            shared = measure_on_a_shared_core(untraced, SHARED_CORE_BUDGET_S * bench.longer)
        else:
            settle_close_pairs(job, answers, turn, CLOSE_PAIRS_BUDGET_S * bench.longer)
    if job.least_gb_per_s:
        answers["traced"] += [turn("traced") for _ in range(COPY_RATE_ROUNDS)]
    ms, cpu_ms, _ = columns(answers)
    checksums = columns({name: captured.get(name, []) + answers[name] + shared.get(name, [])
                         for name in answers})[2]
    expected = max(checksums.values(), key=len)
    return Timings(join_repeats(ms), join_repeats(cpu_ms),
                   join_repeats(columns(shared)[1]) if shared else {},
                   [name for name, sums in checksums.items() if sums != expected[:len(sums)]])


def run(bench: Bench, names: Sequence[str], subjects_of: Callable[[Job], Sequence[str]]
        ) -> Iterator[tuple[str, Timings]]:
    """One job that fails does not stop the others. All processes import their libraries side by
    side, before anything is timed. The traces are complete once the iteration is over."""
    failures = []
    start_s = time.monotonic()
    with ExitStack() as stack:
        started = {job: stack.enter_context(running({
            subject: start(bench, job, subject)
            for subject in with_repeats(JOBS[job], subjects_of(JOBS[job]))})) for job in names}
        for job, subjects in list(started.items()):
            try:
                for subject in subjects.values():
                    subject.receive()
            except Failure as failure:
                failures.append(f"{job}: {failure}")
                del started[job]
        print(f"  (imports: {time.monotonic() - start_s:.1f} s)", flush=True)
        ending: list[Subject] = []
        for job, subjects in started.items():
            try:
                ask_all(subjects, "set up")
                while ending:
                    ending.pop().reap()
                timings = measure(bench, JOBS[job], subjects)
                if timings.differing:
                    failures.append(f"{job}: other results in {', '.join(timings.differing)}")
                yield job, timings
            except Failure as failure:
                failures.append(f"{job}: {failure}")
            for subject in subjects.values():
                subject.dismiss()
                ending.append(subject)
    if failures:
        raise Failure("; ".join(failures))


def time_targets(bench: Bench, job: Job, ms: Samples) -> list[Target]:
    limits = [("shim", "bare", 1.02 if job.is_launch_bound else 1.05), *close_pairs(job),
              (CAPTURED, "bare", 1.03), ("ahead, traced", "traced", 1.05),
              *(("shim", f"{label}:shim", 1) for label in bench.other_builds)]
    return [at_most(f"{top}/{bottom}", paired_ratio(ms[top], ms[bottom]), bound)
            for top, bottom, bound in limits if top in ms and bottom in ms]


def add_time_rows(bench: Bench, name: str, timings: Timings) -> None:
    job = JOBS[name]
    shim = "shim" if "shim" in timings.cpu_ms else "traced"
    targets = [*([] if job.is_launch_bound else time_targets(bench, job, timings.ms)),
               at_most(f"{shim}/bare CPU",
                       paired_ratio(timings.cpu_ms[shim], timings.cpu_ms["bare"]), 2),
               at_most("subjects with other results", len(timings.differing), 0)]
    bench.results.add(Row(f"{name}: {job.step}", "ms", timings.ms, targets, cpu=timings.cpu_ms))
    if job.is_launch_bound:
        bench.results.add(Row(f"{name}: {job.step}, all subjects at once on one core", "ms of CPU",
                              timings.shared_core_ms,
                              time_targets(bench, job, timings.shared_core_ms)))


def copy_gb_per_s(trace: Path, direction: str) -> float:
    with closing(sqlite3.connect(f"{trace.as_uri()}?mode=ro", uri=True)) as db:
        rate = db.execute(COPY_RATE, [direction]).fetchone()[0]
    if rate is None:
        raise Failure(f"{trace.name} holds no timed copy")
    return float(rate)


def hidden_percent(bench: Bench, trace: Path) -> float:
    """From the first timed turn on."""
    with closing(sqlite3.connect(f"{trace.as_uri()}?mode=ro", uri=True)) as db:
        start_ns = db.execute(TIMED_FROM_NS).fetchone()[0]
    report = bench.run("bin/slipstream", "report", "--format=json", f"--from={start_ns}ns", trace)
    device = json.loads(report)["devices"][0]
    return float(100 * device["overlap_ns"] / device["copy_busy_ns"])


def add_trace_rows(bench: Bench, name: str, subjects: Sequence[str]) -> None:
    job = JOBS[name]
    traces = {subject: trace_of(bench, name, subject) for subject in subjects
              if split_subject(subject)[1] in TRACED}
    if job.least_gb_per_s:
        direction, least = job.least_gb_per_s
        rates = {subject: [copy_gb_per_s(trace, direction)] for subject, trace in traces.items()}
        bench.results.add(Row(f"{name}: {direction} copies, host time counted", "GB/s", rates,
                              [at_least("traced", rates["traced"][0], least)]))
    if "ahead, traced" in traces:
        shares = {subject: [hidden_percent(bench, trace)] for subject, trace in traces.items()}
        bench.results.add(Row(f"{name}: copy time hidden", "%", shares,
                              [at_least("ahead", shares["ahead, traced"][0], 70)]))


def add_rows(bench: Bench, names: Sequence[str]) -> None:
    def subjects_of(job: Job) -> list[str]:
        # With this one more, the section `predictions` need not run the jobs again.
        off = ["off"] if "predictions" in bench.sections else []
        others = [f"{label}:shim" for label in bench.other_builds if "shim" in job.subjects]
        return [*job.subjects, *off, *bench.tunings, *others]

    measured = []
    try:
        for name, timings in run(bench, names, subjects_of):
            add_time_rows(bench, name, timings)
            measured.append(name)
    finally:
        for name in measured:
            add_trace_rows(bench, name, subjects_of(JOBS[name]))


def jobs(bench: Bench) -> None:
    """Real jobs in PyTorch and CuPy, from samples/jobs. Every subject's results must agree."""
    add_rows(bench, bench.parts or REAL_JOBS)


def overlap(bench: Bench) -> None:
    """The job `train` with kernels that set its pace: in float32, the loss read every 20 steps."""
    add_rows(bench, ["long_kernels"])
