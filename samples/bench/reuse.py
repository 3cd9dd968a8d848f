"""The section on buffers that are pinned in place."""
from __future__ import annotations

import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from .figures import Row, Samples, at_least, at_most, paired_ratio, size_name
from .subjects import (ANSWER_LIMIT_S, KIB, MIB, Answers, Bench, Environment, Failure, Subject,
                       ask_all, columns, join_repeats, printed, repeats, running, take_turns)

SHARE_OF_PINNED = {256 * KIB: 0.80, 4 * MIB: 0.92, 64 * MIB: 0.97}
MOST_LOSS = 1.03
EPOCHS_PROCESSES = 4  # of each subject, so that no one process decides the result
NOT_IN_PLACE = "not in place"
# The second has the same kind of pages as a pin in place, so it shows what those alone cost.
BY_HAND = ("pinned", "registered")
# Open MPI wants leave to run as root, and looks for ssh even for a local job.
MPI_SETTINGS = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
                "OMPI_MCA_plm_rsh_agent": "false"}


def environment(bench: Bench, name: str) -> Environment:
    if name == NOT_IN_PLACE:
        return {**bench.environment("shim"), "SLIPSTREAM_IN_PLACE": "off"}
    return bench.environment(name)


def start(bench: Bench, names: Sequence[str], command: Sequence[str] = ()) -> dict[str, Subject]:
    """All on the same core."""
    return {name: Subject(command or [str(bench.build / "samples/bench/reuse")],
                          environment(bench, name), cpus=[max(os.sched_getaffinity(0))])
            for name in names}


def scaled(samples: Samples, factor: float) -> Samples:
    return {name: [value * factor for value in values] for name, values in samples.items()}


def same_buffer(bench: Bench, subjects: Mapping[str, Subject], direction: str, size: int) -> None:
    count = max(6, min(300, 128 * MIB // size))

    def measure(name: str) -> list[float]:
        subject, memory = ("bare", name) if name in BY_HAND else (name, "pageable")
        return subjects[subject].ask(f"same {direction} {memory} {size} {count}")

    for name in "shim", "shim", *BY_HAND:
        measure(name)
    times, cpu = columns({**take_turns(["shim", *BY_HAND], measure, 31, 1.2, least_rounds=9),
                          "bare": [measure("bare")]})
    # Both wait by spinning, so the share of a core shows whether any other thread works too.
    busy = {name: [a / b for a, b in zip(cpu[name], times[name])] for name in ("shim", "pinned")}
    targets = [at_least("of pinned", paired_ratio(times["pinned"], times["shim"]),
                        SHARE_OF_PINNED[size]),
               at_most("cores busy, shim/pinned", paired_ratio(busy["shim"], busy["pinned"]), 1.02)]
    bench.results.add(Row(f"{direction} {size_name(size)}", "µs", scaled(times, 1e3), targets, size,
                          scaled(cpu, 1e3)))


def add_loss(bench: Bench, case: str, answers: Answers) -> None:
    """By the sums too, since a median would hide the rare step that pins."""
    times, cpu, *_ = columns(answers)
    shim, off = times["shim"], times[NOT_IN_PLACE]
    targets = [at_most(f"shim/{NOT_IN_PLACE}", paired_ratio(shim, off), MOST_LOSS),
               at_most("in total", sum(shim) / sum(off), MOST_LOSS)]
    bench.results.add(Row(case, "ms", times, targets, cpu=cpu))


def never_reused(bench: Bench, subjects: Mapping[str, Subject], case: str, command: str) -> None:
    add_loss(bench, case, take_turns(["shim", NOT_IN_PLACE],
                                     lambda name: subjects[name].ask(command), 41, 0.8))


def copies(bench: Bench) -> None:
    with running(start(bench, ["bare", "shim", NOT_IN_PLACE])) as subjects:
        ask_all(subjects, f"sliding {4 * MIB} 20")
        for size in SHARE_OF_PINNED:
            for direction in "upload", "download":
                same_buffer(bench, subjects, direction, size)
        for size, count in (256 * KIB, 40), (16 * MIB, 1):
            never_reused(bench, subjects, f"{size_name(size)} freed every time",
                         f"freed {size} {count}")
        never_reused(bench, subjects, "256 KiB from ever new addresses", f"sliding {256 * KIB} 200")


def stalls(bench: Bench) -> None:
    env = {**bench.environment("shim"), "SLIPSTREAM_IN_PLACE_AFTER": "2", "SLIPSTREAM_THREADS": "1"}
    with running({"shim": Subject([str(bench.build / "samples/bench/reuse")], env)}) as subjects:
        subjects["shim"].ask(f"stalls {64 * MIB}")
        answers = [subjects["shim"].ask(f"stalls {256 * MIB}") for _ in range(5)]
    for what, longest in zip(("pinned", "released"), columns({"shim": answers})):
        bench.results.add(Row(f"another thread's longest launch while 256 MiB are {what}", "ms",
                              longest, [at_most("ms", statistics.median(longest["shim"]), 2),
                                        at_most("at worst", max(longest["shim"]), 2)]))


def halo(bench: Bench) -> None:
    program = bench.build / "samples/mpi/halo"
    if not program.exists() or not shutil.which("mpirun"):
        raise Failure("the halo sample needs mpirun, and MPI's headers when it is built")

    def measure(name: str) -> float:
        env = {**bench.environment("bare" if name == "pinned" else name), **MPI_SETTINGS}
        done = subprocess.run(["mpirun", "-n", "2", program, *["--pinned"] * (name == "pinned")],
                              env=env, text=True, stdout=subprocess.PIPE, timeout=ANSWER_LIMIT_S,
                              stdin=subprocess.DEVNULL, check=True)
        return printed(done.stdout, "time")[0]

    times = {**take_turns(["shim", "pinned"], measure, 2 * bench.longer, 0, 2 * bench.longer),
             "bare": [measure("bare")]}
    bench.results.add(Row("halo exchange, two ranks", "ms", times, [
        at_most("shim/pinned", paired_ratio(times["shim"], times["pinned"]), 1.10)]))


def epochs(bench: Bench) -> None:
    job = [sys.executable, "-B", str(Path(__file__).parents[1] / "jobs/epochs.py"), "--driven"]
    with running({each: Subject(job, environment(bench, name)) for name in ("shim", NOT_IN_PLACE)
                  for each in repeats(name, EPOCHS_PROCESSES)}) as subjects:
        for subject in subjects.values():
            subject.receive()
        ask_all(subjects, "set up")
        answers = take_turns(list(subjects), lambda name: subjects[name].ask("turn"),
                             15 * bench.longer, 4 * EPOCHS_PROCESSES * bench.longer, least_rounds=5)
    if len({tuple(answer[2] for answer in turns) for turns in answers.values()}) > 1:
        raise Failure("the job's results differ when buffers are pinned in place")
    add_loss(bench, "a step, with a DataLoader that forks each epoch", join_repeats(answers))


PARTS: dict[str, Callable[[Bench], None]] = {
    part.__name__: part for part in (copies, stalls, halo, epochs)}


def reuse(bench: Bench) -> None:
    """Buffers that are copied again and again on one core, against pinned memory; and programs in
    which pinning in place might not pay, against --in-place=off."""
    for name in bench.parts or PARTS:
        PARTS[name](bench)
