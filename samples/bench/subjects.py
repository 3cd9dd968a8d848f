"""The processes that are measured, and how they take turns."""
from __future__ import annotations

import copy
import os
import random
import re
import select
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from .figures import Results, Samples, split_subject

KIB = 1 << 10
MIB = 1 << 20
ANSWER_LIMIT_S = 90
SHIM_SUBJECTS = ("shim", "traced", "ahead")

STAGING = "IN_PLACE=off"
# The first of each may take this many times as long as the second, where that is measured too.
CLOSE_PAIRS = [("ahead", "shim", 1.05), ("shim", STAGING, 1.03)]

Environment = dict[str, str]
Answers = dict[str, list[list[float]]]  # the numbers that each subject gave in each round
Measured = TypeVar("Measured")


class Failure(Exception):
    """Ends one section; the others still run."""


class Subject:
    """One worker process, or several that get each command at the same moment."""

    def __init__(self, command: Sequence[str], env: Environment, processes: int = 1,
                 cpus: Sequence[int] = (), folder: Path | None = None) -> None:
        confine = (lambda: os.sched_setaffinity(0, cpus)) if cpus else None
        self.workers = [subprocess.Popen(command, env=env, cwd=folder, preexec_fn=confine,
                                         bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
                        for _ in range(processes)]
        self.command = "start"
        self.route = "runtime"

    def via(self, route: str) -> Subject:
        """The same processes, calling the driver in another way; see routes.cuh."""
        other = copy.copy(self)
        other.route = route
        return other

    def send(self, command: str) -> None:
        self.command = command
        for worker in self.workers:
            assert worker.stdin
            with suppress(BrokenPipeError):  # receive() says how it ended
                worker.stdin.write(command.encode() + b"\n")

    def receive(self) -> list[float]:
        """The numbers in the answer, each the mean over the processes."""
        answers = []
        for worker in self.workers:
            assert worker.stdout
            if not select.select([worker.stdout], [], [], ANSWER_LIMIT_S)[0]:
                worker.kill()
                raise Failure(f"no answer to '{self.command}' in {ANSWER_LIMIT_S} s")
            line = worker.stdout.readline()
            if not line:
                raise Failure(f"a worker ended with status {worker.wait()} in '{self.command}'")
            answers.append([float(word) for word in line.split()])
        return [sum(column) / len(column) for column in zip(*answers)]

    def ask(self, command: str) -> list[float]:
        self.send(command)
        return self.receive()

    def status(self, key: str) -> int:
        """A number from the first worker's /proc/PID/status."""
        text = Path(f"/proc/{self.workers[0].pid}/status").read_text()
        return int(text.split(f"\n{key}:")[1].split()[0])

    def dismiss(self) -> None:
        for worker in self.workers:
            assert worker.stdin
            worker.stdin.close()

    def reap(self) -> None:
        for worker in self.workers:
            try:
                worker.wait(10)
            except subprocess.TimeoutExpired:
                print(f"  worker {worker.pid} did not end in 10 s and is killed", flush=True)
                worker.kill()
                worker.wait()


@contextmanager
def running(subjects: dict[str, Subject]) -> Iterator[dict[str, Subject]]:
    try:
        yield subjects
    finally:
        for subject in subjects.values():
            subject.dismiss()
        for subject in subjects.values():
            subject.reap()


@contextmanager
def on_one_core(subjects: Mapping[str, Subject]) -> Iterator[None]:
    """The cores of a virtual machine are not equally fast, so the threads that launch kernels share
    one: each subject's main thread, and PyTorch's for the backward pass."""
    cores = os.sched_getaffinity(0)
    threads = [int(task.name) for subject in subjects.values() for worker in subject.workers
               for task in Path(f"/proc/{worker.pid}/task").iterdir()
               if int(task.name) == worker.pid or "autograd" in (task / "comm").read_text()]
    for thread in threads:
        os.sched_setaffinity(thread, [max(cores)])
    yield
    for thread in threads:
        os.sched_setaffinity(thread, cores)


def ask_all(subjects: Mapping[str, Subject], *commands: str) -> None:
    """For what is not timed: all subjects do it at once."""
    for command in commands:
        for subject in subjects.values():
            subject.send(command)
        for subject in subjects.values():
            subject.receive()


def with_and_without_hooks(subjects: Mapping[str, Subject]) -> dict[str, Subject]:
    """All by the driver API, and the shim's process past its hooks too: twice, to show noise."""
    unhooked = subjects["shim"].via("unhooked")
    return {"unhooked": unhooked, "unhooked again": unhooked,
            **{name: subject.via("driver") for name, subject in subjects.items()}}


def take_turns(names: Sequence[str], measure: Callable[[str], Measured], rounds: int,
               budget_s: float, least_rounds: int = 3) -> dict[str, list[Measured]]:
    """Measures each subject once a round, in an order that changes, since each leaves its mark on
    the caches. After `least_rounds` it also stops when the budget is spent."""
    samples: dict[str, list[Measured]] = {name: [] for name in names}
    deadline = time.monotonic() + budget_s
    for done in range(rounds):
        if done >= least_rounds and time.monotonic() > deadline:
            break
        for name in random.sample(names, len(names)):
            samples[name].append(measure(name))
    return samples


def repeats(name: str, processes: int) -> list[str]:
    """Names for several processes of one subject: "bare", "bare#2" and so on."""
    return [name, *(f"{name}#{number}" for number in range(2, processes + 1))]


def subject_of(repeat: str) -> str:
    return repeat.partition("#")[0]


def join_repeats(rounds: Mapping[str, list[Measured]]) -> dict[str, list[Measured]]:
    joined: dict[str, list[Measured]] = {}
    for name, values in rounds.items():
        joined.setdefault(subject_of(name), []).extend(values)
    return joined


def columns(answers: Answers) -> list[Samples]:
    """Takes apart the rounds of a measurement that gives several numbers."""
    width = len(next(iter(answers.values()))[0])
    return [{name: [answer[i] for answer in rounds] for name, rounds in answers.items()}
            for i in range(width)]


def printed(output: str, label: str) -> list[float]:
    """The numbers on a sample's lines that read 'LABEL: NUMBER UNIT'."""
    values = [float(text) for text in re.findall(rf"^{label}: ([\d.]+)", output, re.MULTILINE)]
    if not values:
        raise Failure(f"no '{label}' in the output: {output!r}")
    return values


@dataclass
class Bench:
    """What a section needs. `tunings` are further subjects: the shim with other settings.
    `other_builds` are other copies of libslipstream.so, by label. The parent of `scratch` lasts
    for all of the run's `sections`. `parts` are what was chosen of this section; none means all."""

    build: Path
    scratch: Path
    results: Results
    tunings: dict[str, Environment]
    other_builds: dict[str, Path]
    sections: Sequence[str] = ()
    parts: Sequence[str] = ()
    longer: int = 1

    def in_every_build(self, names: Sequence[str]) -> list[str]:
        """Adds LABEL:NAME for each other build, after each subject that loads the shim."""
        return [f"{prefix}{name}" for name in names
                for prefix in ["", *(f"{label}:" for label in self.other_builds
                                     if name.startswith(SHIM_SUBJECTS))]]

    def environment(self, subject: str, trace: Path | None = None) -> Environment:
        """'traced' is LD_PRELOAD and nothing else; 'shim' and the modes write no trace unasked."""
        env = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
        label, subject = split_subject(subject)
        if subject == "bare":
            return env
        if subject == "CUPTI alone":
            env["CUDA_INJECTION64_PATH"] = str(self.build / "samples/bench/cupti_alone.so")
            return env
        if subject == "traced":
            trace = trace or self.scratch / "trace-%p.db"
        env["LD_PRELOAD"] = str(self.other_builds.get(label, self.build / "lib/libslipstream.so"))
        env["SLIPSTREAM_TRACE"] = str(trace or "off")
        env["SLIPSTREAM_MODE"] = subject if subject in ("off", "ahead") else "exact"
        return {**env, **self.tunings.get(subject, {})}

    def workers(self, names: Sequence[str], pool_mib: int, processes: int = 1,
                cpus: Sequence[int] = (), flags: Sequence[str] = ()) -> dict[str, Subject]:
        command = [str(self.build / "samples/bench/worker"), f"--pool={pool_mib}M", *flags]
        return {name: Subject(command, self.environment(name), processes, cpus)
                for name in self.in_every_build(names)}

    def run(self, program: str, *arguments: object, env: Environment | None = None) -> str:
        """Runs a program from the build folder and returns what it printed."""
        command = [str(self.build / program), *map(str, arguments)]
        done = subprocess.run(command, env=env or self.environment("bare"), text=True,
                              stdout=subprocess.PIPE, timeout=ANSWER_LIMIT_S, check=False)
        if done.returncode != 0:
            raise Failure(f"{' '.join(command)} ended with status {done.returncode}")
        return done.stdout
