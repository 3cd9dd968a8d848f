"""The section that times copies where cores, link, driver or GPU are wanted by others too."""
from __future__ import annotations

import itertools
import math
import os
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

from .copies import WORKERS_SLEEP_AFTER_S, DIRECTIONS
from .figures import Row, Samples, Target, at_most, is_clearly_within, size_name
from .subjects import (CLOSE_PAIRS, KIB, MIB, STAGING, Answers, Bench, Subject, ask_all, columns,
                       join_repeats, repeats, running, take_turns)

ROUNDS = 3
MOST_ROUNDS = 24
NOT_SLOWER = 1.10
SPAN_MS = 20
REHEARSAL_MS = 40
WORST_SMALL_COPY_US = 600
PINNING_MS = 800  # for the hundred copies of 256 MiB that it takes to pay for their pin
# The driver sends the smallest uploads without a copy engine.
SMALL_COPIES = [(4 * KIB, "pageable"), (4 * KIB, "pinned"), (52 * KIB, "pageable")]


@dataclass
class Load:
    """A step of steps.cuh, and how it is repeated."""

    step: str
    size: int = 0
    memory: str = "pageable"
    threads: int = 1
    pause_ms: float = 0
    most_steps: float = 1e9

    def __str__(self) -> str:
        return " ".join(map(str, vars(self).values()))

    @property
    def name(self) -> str:
        return f"{self.step.replace('_', ' ')} {size_name(self.size) if self.size else ''}".strip()


@dataclass
class Figures:
    """One for each round; times are in µs."""

    mean: Samples
    worst: Samples
    cpu: Samples
    neighbour: Samples
    steps: Samples
    neighbour_steps: Samples


def defaults(samples: Samples) -> list[str]:
    """Where nothing can be pinned in place, as in most containers, the second is the default."""
    return [name for name in ("shim", STAGING) if name in samples]


def not_slower(times: Samples, steps: Samples, bound: float = NOT_SLOWER) -> list[Target]:
    """By the mean of all steps. Each bound is widened by what the two bare processes differ by."""
    mean = {name: sum(time * count for time, count in zip(values, steps[name])) / sum(steps[name])
            for name, values in times.items()}
    fast, slow = sorted(mean[name] for name in ("bare", "bare again"))
    return [*(at_most(f"{name}/bare", mean[name] / fast, round(bound * slow / fast, 2))
              for name in defaults(times)),
            *(at_most(f"{top}/{bottom}", mean[top] / mean[bottom], round(limit * slow / fast, 2))
              for top, bottom, limit in CLOSE_PAIRS if bottom in mean)]


def unsettled(times: Samples, bound: float) -> list[str]:
    """The subjects that need more rounds."""
    bare = times["bare"] + times["bare again"]
    names: set[str] = set()
    for name in defaults(times):
        if not is_clearly_within(times[name], bare, bound):
            names |= {name, "bare", "bare again"}
    for top, bottom, limit in CLOSE_PAIRS:
        if bottom in times and not is_clearly_within(times[top], times[bottom], limit):
            names |= {top, bottom}
    return sorted(names)


def rehearse(subjects: Mapping[str, Subject], preparation: str,
             span_ms: float = REHEARSAL_MS) -> None:
    """Long enough for the shim to pin what it will, which the bare driver has no need of. One
    subject at a time: all at once would teach the shim that cores are scarce."""
    ask_all(subjects, preparation)
    for name, subject in subjects.items():
        subject.ask(f"run {SPAN_MS / 4 if name.startswith('bare') else span_ms}")


@dataclass
class Crowd:
    bench: Bench
    subjects: Mapping[str, Subject]

    def measure(self, load: Load, neighbour: Load | None = None, span_ms: float = SPAN_MS,
                other_process: Subject | None = None, bound: float = NOT_SLOWER,
                judges_neighbour: bool = False) -> Figures:
        """Subjects that are clearly within their bounds stop early. Every round taken counts."""
        span_ms *= self.bench.longer
        command = f"prepare {load}" + (f" beside {neighbour}" if neighbour else "")
        processes = {name: itertools.cycle(subjects) for name, subjects in join_repeats(
            {name: [subject] for name, subject in self.subjects.items()}).items()}

        def turn(name: str) -> list[float]:
            subject = next(processes[name])
            subject.ask(command)
            if other_process:
                other_process.send(f"run {span_ms}")
            *times_ms, steps, neighbour_steps = subject.ask(f"run {span_ms}")
            if other_process:
                other_process.receive()
            time.sleep(WORKERS_SLEEP_AFTER_S)
            return [*(ms * 1e3 for ms in times_ms), steps, neighbour_steps]

        rehearse(self.subjects, command)
        answers: Answers = {name: [] for name in processes}
        names = list(processes)
        for _ in range(MOST_ROUNDS // ROUNDS):
            for name, more in take_turns(names, turn, ROUNDS, math.inf).items():
                answers[name] += more
            figures = Figures(*columns(answers))
            names = sorted({*unsettled(figures.mean, bound),
                            *(unsettled(figures.neighbour, bound) if judges_neighbour else [])})
        return figures

    def add(self, case: str, figures: Figures, *targets: Target, bound: float = NOT_SLOWER) -> None:
        self.bench.results.add(Row(case, "µs", figures.mean,
                                   [*not_slower(figures.mean, figures.steps, bound), *targets],
                                   cpu=figures.cpu))

    def both_ways(self, prefix: str, sizes: list[int], neighbour: Load | None = None) -> None:
        for load in (Load(direction, size) for size in sizes for direction in DIRECTIONS):
            self.add(f"{prefix}: {load.name}", self.measure(load, neighbour))


def start(bench: Bench) -> dict[str, Subject]:
    """Each of a batch's rounds has a process of its own, since two of one subject differ."""
    names = bench.in_every_build(["bare", "bare again", "shim", "ahead", *bench.tunings])
    return {each: process(bench, name) for name in names
            for each in repeats(name, 1 if name.startswith("bare") else ROUNDS)}


def process(bench: Bench, name: str) -> Subject:
    return Subject([str(bench.build / "samples/bench/crowded")],
                   bench.environment(name.removesuffix(" again")), folder=bench.scratch)


def warm_up(subjects: Mapping[str, Subject]) -> None:
    for direction in DIRECTIONS:
        rehearse(subjects, f"prepare {Load(direction, 64 * MIB)}")


def quiet(crowd: Crowd) -> None:
    loads = [Load(direction, size, pause_ms=pause_ms) for direction in DIRECTIONS
             for size, pause_ms in ((MIB, 0), (4 * MIB, 0), (64 * MIB, 0), (4 * MIB, 2))]
    loads += [Load("produce_consume", size) for size in (512 * KIB, 2 * MIB, 4 * MIB)]
    for load in loads:
        figures = crowd.measure(load)
        size = load.size * (1 if load.step in DIRECTIONS else 2)
        crowd.add(f"quiet: {load.name}" + (", 2 ms apart" if load.pause_ms else ""), figures, *(
            at_most(f"{name}, CPU-seconds per GB", statistics.mean(figures.cpu[name]) * 1e3 / size,
                    0.35 if size > 8 * MIB else 0.5) for name in defaults(figures.cpu)))
    for load in (Load(step, size) for direction in DIRECTIONS for step, size in (
            (direction, 256 * KIB), (f"rows_64_{direction}", 4 * MIB),
            (f"rows_256_{direction}", 4 * MIB))):
        crowd.add(f"quiet: {load.name}", crowd.measure(load))


def mappings(crowd: Crowd) -> None:
    ask_all(crowd.subjects, "mappings 30000")
    for load in (Load("download_and_read_later", size) for size in (64 * KIB, 4 * MIB)):
        crowd.add(f"30,000 mappings: {load.name}", crowd.measure(load))
    ask_all(crowd.subjects, "mappings 0")


def busy(crowd: Crowd) -> None:
    cores = len(os.sched_getaffinity(0))
    for threads in filter(None, (cores - 1, cores)):
        crowd.both_ways(f"{threads} busy threads", [2 * MIB, 4 * MIB, 32 * MIB],
                        Load("keep_core_busy", threads=threads))


def openmp(crowd: Crowd) -> None:
    for size in (2 * MIB, 4 * MIB, 16 * MIB):
        for direction in DIRECTIONS:
            crowd.add(f"OpenMP region, then {direction} {size_name(size)}",
                      crowd.measure(Load(f"openmp_{direction}", size)))


def threads(crowd: Crowd) -> None:
    for load in (Load("round_trip", size, threads=count) for count in (8, 16, 64)
                 for size in (MIB, 4 * MIB)):
        crowd.add(f"{load.threads} threads: {load.name}", crowd.measure(load, span_ms=2 * SPAN_MS))


def files(crowd: Crowd) -> None:
    for case, step in (("upload 32 MiB from a mapped file that is not cached", "file_upload"),
                       ("download 32 MiB into a new mapped file", "file_download")):
        crowd.add(case, crowd.measure(Load(step, 32 * MIB)))


def shared_gpu(crowd: Crowd) -> None:
    with running({"other": process(crowd.bench, "bare")}) as others:
        ask_all(others, f"prepare {Load('long_kernels')}")
        for load in (Load("upload_then_kernel", size) for size in (3 * MIB, 8 * MIB, 32 * MIB)):
            crowd.add(f"beside another process's kernels: {load.name}",
                      crowd.measure(load, span_ms=3 * SPAN_MS, other_process=others["other"]))


def latency(crowd: Crowd) -> None:
    """An urgent stream's small work, while another thread makes a large copy for each 50 ms."""
    kernel = Load("empty_kernel", pause_ms=0.1)
    for step in (*DIRECTIONS, "upload_behind_kernel"):
        large = Load(step, 256 * MIB, pause_ms=5, most_steps=crowd.bench.longer)
        # The moment in which a buffer is pinned in place has a target of its own, in `reuse`.
        rehearse(crowd.subjects, f"prepare {kernel} beside {Load(step, large.size)}", PINNING_MS)
        copies = [replace(kernel, step=step, size=size, memory=memory)
                  for size, memory in SMALL_COPIES if step in DIRECTIONS]
        for load in (*copies, kernel):
            figures = crowd.measure(load, large, span_ms=50)
            case = f"beside {large.name}: {load.name}" + (f", {load.memory}" if load.size else "")
            limits = [at_most(name, max(figures.worst[name]), WORST_SMALL_COPY_US)
                      for name in defaults(figures.worst)]
            # No CPU time: it would mostly be the large copy's.
            crowd.bench.results.add(Row(case, "µs", figures.mean,
                                        not_slower(figures.mean, figures.steps)))
            crowd.bench.results.add(Row(f"{case}, at worst", "µs", figures.worst,
                                        limits if load.size else []))


def frees(crowd: Crowd) -> None:
    for step, size, call in (("allocate_on_device", 32 * MIB, "cudaFree"),
                             ("allocate_pinned", 4 * MIB, "cudaFreeHost")):
        for pause_ms, pace, bound in ((0, "flat out", 1.5), (2, "every 2 ms", NOT_SLOWER)):
            for load in (Load("upload", 4 * MIB), Load("upload", 64 * MIB)):
                # Beside these, one call may wait for a tenth of a second.
                span_ms = SPAN_MS * (5 if call == "cudaFree" and not pause_ms else 1)
                figures = crowd.measure(load, Load(step, size, pause_ms=pause_ms), span_ms,
                                        bound=bound, judges_neighbour=True)
                case = f"beside {call} {pace}: {load.name}"
                crowd.add(case, figures, bound=bound)
                crowd.bench.results.add(Row(f"{case}, the allocating thread", "µs",
                                            figures.neighbour,
                                            not_slower(figures.neighbour, figures.neighbour_steps,
                                                       bound)))


@contextmanager
def bound_to_one_core(subjects: Mapping[str, Subject]) -> Iterator[None]:
    """Only each main thread, as if it had called sched_setaffinity itself."""
    cores = os.sched_getaffinity(0)
    main_threads = [subject.workers[0].pid for subject in subjects.values()]
    for thread in main_threads:
        os.sched_setaffinity(thread, [max(cores)])
    yield
    for thread in main_threads:
        os.sched_setaffinity(thread, cores)


def bound(crowd: Crowd) -> None:
    with bound_to_one_core(crowd.subjects):
        crowd.both_ways("bound to a core after copying", [4 * MIB])
    with running(start(crowd.bench)) as fresh:
        ask_all(fresh, f"prepare {Load('empty_kernel')}")
        with bound_to_one_core(fresh):
            warm_up(fresh)
            Crowd(crowd.bench, fresh).both_ways("bound to a core before copying",
                                                [MIB, 4 * MIB, 64 * MIB])


SITUATIONS: dict[str, Callable[[Crowd], None]] = {situation.__name__: situation for situation in (
    quiet, mappings, busy, openmp, threads, files, shared_gpu, bound, latency, frees)}


def crowded(bench: Bench) -> None:
    """Copies beside busy cores, other copies, frees and other processes. Figures are a step's."""
    with running(start(bench)) as subjects:
        warm_up(subjects)
        for name in bench.parts or SITUATIONS:
            SITUATIONS[name](Crowd(bench, subjects))
