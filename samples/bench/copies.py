"""Sections that time plain copies."""
from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .figures import Row, Samples, Target, at_least, at_most, paired_ratio, size_name
from .subjects import (KIB, MIB, Bench, Subject, ask_all, running, take_turns,
                       with_and_without_hooks)

DIRECTIONS = ("upload", "download")
LARGE_SIZES = [MIB, 4 * MIB, 16 * MIB, 64 * MIB, 256 * MIB]
SMALL_SIZES = [4, KIB, 16 * KIB, 64 * KIB, 128 * KIB, 256 * KIB, 512 * KIB, 2 * MIB]
CONFINED_SIZES = [4, 64 * KIB, 256 * KIB, 512 * KIB, *LARGE_SIZES]
LEAST_REWRITTEN = 512 * KIB
WORKERS_SLEEP_AFTER_S = 0.001
SHARE_OF_PINNED = {"upload": [0.55, 0.68, 0.78, 0.85, 0.92],
                   "download": [0.50, 0.60, 0.75, 0.92, 0.95]}


@dataclass
class Batch:
    direction: str
    size: int
    count: int
    memory: str = "pageable"
    call: str = "sync"
    pause_ms: float = 0

    def times_ms(self, subject: Subject, memory: str | None = None) -> list[float]:
        """The mean and the longest copy. The worker checks every byte afterwards."""
        subject.ask(f"prepare {self.direction} {memory or self.memory} {self.call} "
                    f"{self.size} {self.count} {subject.route}")
        times = subject.ask(f"run {self.pause_ms}")
        subject.ask("check")
        if self.size >= LEAST_REWRITTEN:
            time.sleep(WORKERS_SLEEP_AFTER_S)
        return times

    def compare(self, subjects: Mapping[str, Subject], rounds: int, budget_s: float,
                pinned: bool = False) -> Samples:
        """Milliseconds per copy. The bare process also stands for pinned memory."""
        def measure(name: str) -> float:
            if name == "pinned":
                return self.times_ms(subjects["bare"], "pinned")[0]
            return self.times_ms(subjects[name])[0]

        return take_turns([*subjects] + ["pinned"] * pinned, measure, rounds, budget_s)

    def row(self, times_ms: Samples, targets: list[Target], prefix: str = "") -> Row:
        case = f"{prefix}{self.direction} {size_name(self.size)}"
        if self.size < MIB:
            samples = {name: [ms * 1e3 for ms in times] for name, times in times_ms.items()}
            return Row(case, "µs", samples, targets, self.size)
        samples = {name: [self.size / ms / 1e6 for ms in times] for name, times in times_ms.items()}
        return Row(case, "GB/s", samples, targets, self.size)


def batch_of(direction: str, size: int, total: int, most: int = 200, call: str = "sync") -> Batch:
    return Batch(direction, size, max(1, min(most, total // size)), call=call)


def warm_up(subjects: Mapping[str, Subject]) -> None:
    """Takes the shim past its warm-up and makes the workers touch their pools."""
    for direction in DIRECTIONS:
        ask_all(subjects, f"prepare {direction} pageable sync {32 * MIB} 8", "run 0", "check")


def never_slower(times: Samples) -> Target:
    base = "unhooked" if "unhooked" in times else "bare"
    return at_most(f"shim/{base} time", paired_ratio(times["shim"], times[base]), 1.05)


def link(bench: Bench) -> None:
    """Blocking copies back to back, against the speed of pinned memory."""
    with running(bench.workers(["bare", "shim", "traced", *bench.tunings], 1024)) as subjects:
        warm_up(subjects)
        for direction in DIRECTIONS:
            for size, share in zip(LARGE_SIZES, SHARE_OF_PINNED[direction]):
                batch = batch_of(direction, size, 128 * MIB)
                times = batch.compare(subjects, 31, 1.5, pinned=True)
                targets = [at_least("of pinned", paired_ratio(times["pinned"], times["shim"]),
                                    share)]
                targets += [at_least(f"of {label}'s",
                                     paired_ratio(times[f"{label}:shim"], times["shim"]), 0.95)
                            for label in bench.other_builds]
                if size >= 64 * MIB:
                    targets.append(at_most("traced/shim time",
                                           paired_ratio(times["traced"], times["shim"]), 1.03))
                if size == 256 * MIB:
                    targets.append(at_least("traced, of pinned",
                                            paired_ratio(times["pinned"], times["traced"]), 0.75))
                bench.results.add(batch.row(times, targets))


def handler(bench: Bench) -> None:
    """Blocking copies in a program with a SIGSEGV handler, where the kernel moves the bytes."""
    handling = {f"{name} with a handler": subject for name, subject
                in bench.workers(["shim"], 512, flags=["--handle-faults"]).items()}
    with running({**bench.workers(["bare", "shim"], 512), **handling}) as subjects:
        warm_up(subjects)
        for direction in DIRECTIONS:
            for size in 4 * MIB, 64 * MIB:
                batch = batch_of(direction, size, 128 * MIB)
                times = batch.compare(subjects, 31, 1)
                bench.results.add(batch.row(times, [at_least(
                    "times bare", paired_ratio(times["bare"], times["shim with a handler"]), 1)]))


def pauses(bench: Bench) -> None:
    """Copies 3 ms apart, so that each finds the copy threads asleep, and into untouched memory."""
    with running(bench.workers(["bare", "shim", *bench.tunings], 512)) as subjects:
        warm_up(subjects)
        routes = with_and_without_hooks(subjects)
        for direction in DIRECTIONS:
            for size in [4, 256 * KIB, 512 * KIB, *LARGE_SIZES[:-1]]:
                batch = Batch(direction, size, 1, pause_ms=3)
                times = batch.compare(routes, 101, 1.8 if size <= MIB else 0.3)
                bench.results.add(batch.row(times, [never_slower(times)]))
        batch = Batch("download", 512 * MIB, 1, memory="untouched")
        times = batch.compare(subjects, 5, 1.5)
        gain = at_least("speed-up", paired_ratio(times["bare"], times["shim"]), 10)
        bench.results.add(batch.row(times, [gain], "untouched memory, "))


def small(bench: Bench) -> None:
    """Small copies back to back."""
    with running(bench.workers(["bare", "shim", "traced", *bench.tunings], 256)) as subjects:
        warm_up(subjects)
        routes = with_and_without_hooks(subjects)
        for direction, call in (("upload", "sync"), ("download", "sync"), ("upload", "async")):
            for size in SMALL_SIZES:
                batch = batch_of(direction, size, 8 * MIB, most=100, call=call)
                times = batch.compare(routes, 61, 0.3)
                prefix = "asynchronous " if call == "async" else ""
                bench.results.add(batch.row(times, [never_slower(times)], prefix))


def separate_cores() -> list[int]:
    """The usable CPUs, with second threads of a core last."""
    def place_in_core(cpu: int) -> int:
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        if not siblings.exists():
            return 0
        first = siblings.read_text().replace("-", ",").split(",")[0]
        return int(int(first) != cpu)

    return sorted(os.sched_getaffinity(0), key=lambda cpu: (place_in_core(cpu), -cpu))


def confined(bench: Bench, cpus: Sequence[int]) -> None:
    with running(bench.workers(["bare", "shim", *bench.tunings], 256, cpus=cpus)) as subjects:
        warm_up(subjects)
        routes = with_and_without_hooks(subjects)
        del routes["unhooked again"]  # too slow with copies this large
        for direction in DIRECTIONS:
            for size in CONFINED_SIZES:
                batch = batch_of(direction, size, 8 * MIB, most=100)
                times = batch.compare(routes, 31, 1.5 if len(cpus) == 1 else 0.2)
                targets = [never_slower(times)]
                if len(cpus) == 4 and size == 256 * MIB:
                    targets.append(at_least("speed-up", paired_ratio(times["bare"], times["shim"]),
                                            2.5))
                prefix = "1 core, " if len(cpus) == 1 else f"{len(cpus)} cores, "
                bench.results.add(batch.row(times, targets, prefix))


def cores(bench: Bench) -> None:
    """Both processes confined to the same 1, 2 or 4 cores."""
    usable = separate_cores()
    for count in (1, 2, 4):
        if count <= len(usable):
            confined(bench, usable[:count])


def crowd(bench: Bench) -> None:
    """Eight processes copy at once through one GPU. Figures are per process."""
    with running(bench.workers(["bare", "shim"], 256, processes=8)) as subjects:
        warm_up(subjects)
        for direction in DIRECTIONS:
            for size in CONFINED_SIZES:
                batch = batch_of(direction, size, 32 * MIB, most=32)
                times = batch.compare(subjects, 15, 0.15)
                bench.results.add(batch.row(times, [never_slower(times)]))
