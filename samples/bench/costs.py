"""Sections on what the shim costs: set-up, launches, memory and idle CPU."""
from __future__ import annotations

import platform
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from .copies import Batch, warm_up
from .figures import Row, Samples, at_most, paired_ratio
from .subjects import (KIB, MIB, Bench, Subject, ask_all, on_one_core, running, take_turns,
                       with_and_without_hooks)

IDLE_S = 0.5


def extra(samples: Samples, subject: str = "shim") -> float:
    return statistics.median(samples[subject]) - statistics.median(samples["bare"])


def setup(bench: Bench) -> None:
    """New processes. The set-up shows as the longest of the first 128 uploads of 4 MiB."""
    first_ms: Samples = defaultdict(list)
    threads: Samples = defaultdict(list)
    longest_ms: Samples = defaultdict(list)
    subjects = {f"{name} {i}": subject for i in range(3)
                for name, subject in bench.workers(["bare", "shim"], 512).items()}
    with running(subjects):
        ask_all(subjects, "launches 1", f"prepare upload pageable sync {MIB} 1")
        for key, subject in subjects.items():
            name = key.split()[0]
            first_ms[name].append(Batch("upload", MIB, 1).times_ms(subject)[0])
            threads[name].append(subject.status("Threads"))
            longest_ms[name].append(Batch("upload", 4 * MIB, 128).times_ms(subject)[1])
    bench.results.add(Row("a program's first copy, 1 MiB", "ms", dict(first_ms), []))
    bench.results.add(Row("threads after that copy", "threads", dict(threads),
                          [at_most("extra, both asleep", extra(threads), 2)]))
    bench.results.add(Row("longest copy", "ms", dict(longest_ms),
                          [at_most("set-up", extra(longest_ms), 20)]))


def launches(bench: Bench) -> None:
    """Empty kernels launched back to back, after the shim has set itself up."""
    def measure(callers: Mapping[str, Subject], count: int) -> Samples:
        def launch_us(name: str) -> float:
            return callers[name].ask(f"launches {count} {callers[name].route}")[0] * 1e3

        with on_one_core(callers):
            return take_turns(list(callers), launch_us, 1001, 3)

    with running(bench.workers(["bare", "shim", "CUPTI alone", "traced"], 256)) as subjects:
        warm_up(subjects)
        ask_all(subjects, "launches 100")
        times = measure(with_and_without_hooks(
            {name: subjects[name] for name in bench.in_every_build(["shim"])}), 250)
        bench.results.add(Row("by the driver API", "µs", times, [
            at_most("shim/unhooked", paired_ratio(times["shim"], times["unhooked"]), 1.03)]))
        times = measure(subjects, 2000)
        bench.results.add(Row("by the runtime", "µs", times, [
            at_most("traced/bare", paired_ratio(times["traced"], times["bare"]), 1.45)]))


def stacks(bench: Bench) -> None:
    """A recorded call from Python, with two frames and with 50 more: the calling thread's CPU."""
    command = [sys.executable, "-B", str(Path(__file__).with_name("stack_worker.py"))]
    settings: dict[str, dict[str, str]] = {"traced": {}, "no stacks": {"SLIPSTREAM_STACKS": "off"}}
    with running({name: Subject(command, {**bench.environment("traced"), **more},
                                folder=bench.scratch)
                  for name, more in settings.items()}) as subjects:
        cases = {f"{name}, {frames + 2} frames": (subject, f"{frames} 500")
                 for name, subject in subjects.items() for frames in (0, 50)}
        ask_all(subjects, "50 500")
        with on_one_core(subjects):
            times = take_turns(list(cases), lambda name: cases[name][0].ask(cases[name][1])[0],
                               101, 3)
    added = statistics.median(deep - shallow for deep, shallow
                              in zip(times["traced, 52 frames"], times["traced, 2 frames"]))
    bench.results.add(Row(f"cuStreamSynchronize from Python {platform.python_version()}", "µs",
                          times, [at_most("50 Python frames", added, 2)]))


def footprint(bench: Bench) -> None:
    """Memory after 1 GiB uploads behind long kernels, and CPU use while nothing is copied."""
    with running(bench.workers(["bare", "shim", "traced"], 1024)) as subjects:
        def pinned_mib() -> Samples:
            return {name: [subject.ask("pinned")[0] / MIB] for name, subject in subjects.items()}

        def device_mib_taken(name: str, command: str) -> list[float]:
            # Only a process without the shim sees landing memory as taken.
            before = subjects["bare"].ask("free")[0]
            subjects[name].ask(command)
            return [(before - subjects["bare"].ask("free")[0]) / MIB]

        ask_all(subjects, f"loop pageable {4 * KIB} 2 1 upload")
        pinned = pinned_mib()
        bench.results.add(Row("pinned, after small copies", "MiB", pinned,
                              [at_most("extra", extra(pinned), 0)]))
        warm_up(subjects)
        landing = {name: device_mib_taken(name, f"loop pageable {1024 * MIB} 2 40 upload")
                   for name in subjects}
        bench.results.add(Row("landing memory", "MiB", landing,
                              [at_most("extra", extra(landing), 512)]))
        pinned = pinned_mib()
        bench.results.add(Row("pinned", "MiB", pinned, [at_most("extra", extra(pinned), 64)]))

        before_ms = {name: subject.ask("cpu")[0] for name, subject in subjects.items()}
        time.sleep(IDLE_S)
        idle = {name: [(subject.ask("cpu")[0] - before_ms[name]) / IDLE_S / 10]
                for name, subject in subjects.items()}
        bench.results.add(Row("CPU while idle", "% of a core", idle,
                              [at_most("extra", extra(idle), 0.1)]))


def growth(bench: Bench) -> None:
    """Resident memory of a traced process over a million launches and copies."""
    with running(bench.workers(["traced"], 256)) as subjects:
        warm_up(subjects)

        def resident_mib_after(calls: int) -> Samples:
            for subject in subjects.values():
                subject.ask(f"calls {calls}")
            return {name: [subject.status("VmRSS") / KIB] for name, subject in subjects.items()}

        before = resident_mib_after(200_000)
        after = resident_mib_after(1_000_000)
    bytes_a_call = (after["traced"][0] - before["traced"][0]) * MIB / 1e6
    bench.results.add(Row("after 200,000 calls", "MiB", before, []))
    bench.results.add(Row("after a million more", "MiB", after,
                          [at_most("growth, bytes a call", bytes_a_call, 8)]))
