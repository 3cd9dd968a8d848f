"""Sections that time whole programs: the samples, and the work of real users."""
from __future__ import annotations

import json
import math
import statistics
import sys
from pathlib import Path
from typing import Any

from .copies import never_slower, warm_up
from .figures import Row, Samples, at_least, at_most, paired_ratio
from .subjects import KIB, MIB, Bench, Subject, ask_all, on_one_core, printed, running, take_turns

# The repeats within one process share its memory's placement, so they cannot show what that costs.
LOOP_PROCESSES = 3


def ratio(samples: Samples, top: str, bottom: str) -> float:
    return statistics.median(samples[top]) / statistics.median(samples[bottom])


def pinned_copy_ms(bench: Bench) -> float:
    return printed(bench.run("samples/serial_loop", "--calibrate"), "pinned copy")[0]


def reported_device(bench: Bench, *arguments: object) -> Any:
    report = bench.run("bin/slipstream", "report", "--format=json", *arguments)
    return json.loads(report)["devices"][0]


def serial_loop(bench: Bench, names: list[str], *arguments: object) -> Samples:
    """Milliseconds per iteration. 'pinned' and 'pipelined' are the sample's own, with no shim."""
    def run(name: str) -> list[float]:
        own = [f"--{name}"] if name in ("pinned", "pipelined") else []
        length = ["--iterations=8", "--repeats=3"] if name == "bare" else ["--iterations=40",
                                                                           "--repeats=5"]
        trace = bench.scratch / "loop.db" if name == "traced" else None
        if trace:
            trace.unlink(missing_ok=True)
        env = bench.environment("bare" if own else name, trace)
        return printed(bench.run("samples/serial_loop", *arguments, *own, *length, env=env),
                       "per iteration")

    runs = take_turns(bench.in_every_build(names), run, LOOP_PROCESSES * bench.longer, math.inf)
    return {name: [ms for times in each for ms in times] for name, each in runs.items()}


def landing(bench: Bench) -> None:
    """`serial_loop --upload-only`: 64 MiB uploads and kernels as long as one pinned upload."""
    times = serial_loop(bench, ["bare", "shim", "traced", "pinned", "pipelined", *bench.tunings],
                        "--upload-only", "--kernel-ms", pinned_copy_ms(bench))
    bench.results.add(Row("iteration", "ms", times, [
        at_most("shim/pinned", ratio(times, "shim", "pinned"), 0.62),
        at_most("traced/pinned", ratio(times, "traced", "pinned"), 0.85)]))
    device = reported_device(bench, bench.scratch / "loop.db")
    share = 100 * device["overlap_ns"] / device["kernel_busy_ns"]
    bench.results.add(Row("kernel time overlapped by copies", "%", {"traced": [share]},
                          [at_least("share", share, 60)]))


def busy_together(bench: Bench, case: str, loop: list[object]) -> Row:
    """What the report says of the loop's timed part under run-ahead."""
    trace = bench.scratch / "ahead.db"
    bench.run("bin/slipstream", "run", "--quiet", "--force", "--mode=ahead", "-o", trace, "--",
              bench.build / "samples/serial_loop", *loop, "--iterations=40")
    device = reported_device(bench, "--nvtx=timed", trace)
    busy_ns = {engine["lane"]: engine["busy_ns"] for engine in device["engines"]}
    # A lower bound: it supposes that all copying outside kernels was in both directions.
    together_ns = device["both_directions_ns"] - device["copy_only_ns"]
    parts_ns = {"kernels": device["kernel_busy_ns"], "h2d": busy_ns["h2d"], "d2h": busy_ns["d2h"],
                "all three": max(0, together_ns)}
    shares = {name: [100 * ns / device["span_ns"]] for name, ns in parts_ns.items()}
    return Row(f"{case}: busy in the report", "% of the span", shares, [])


def ahead(bench: Bench) -> None:
    """`serial_loop --unaligned` with 64 MiB each way and a kernel as long as two pinned copies,
    or as one, and `acquisition`."""
    copy_ms = pinned_copy_ms(bench)
    loop = ["--unaligned", "--kernel-ms", 2 * copy_ms]
    times = serial_loop(bench, ["bare", "shim", "ahead", "pinned", "pipelined"], *loop)
    bench.results.add(Row("iteration", "ms", times, [
        at_most("ahead/pipelined", ratio(times, "ahead", "pipelined"), 1.08)]))
    busy = busy_together(bench, "iteration", loop)
    busy.targets.append(at_least("all three", busy.samples["all three"][0], 1))
    bench.results.add(busy)
    # By the second, the shim has pinned the uploads' sources in place, if it can.
    for later, untimed in ("", 4), (", after 800 iterations", 800):
        case = f"iteration, a kernel as long as one copy{later}"
        short: list[object] = ["--unaligned", f"--kernel-ms={copy_ms}", f"--warm-up={untimed}"]
        times = serial_loop(bench, ["shim", "ahead", "pipelined"], *short)
        bench.results.add(Row(case, "ms", times, [
            at_most("ahead/pipelined", ratio(times, "ahead", "pipelined"), 1.08)]))
        bench.results.add(busy_together(bench, case, short))
    times = serial_loop(bench, ["shim", "ahead"], *loop, "--read=each")
    bench.results.add(Row("iteration, each result read at once", "ms", times,
                          [at_most("ahead/shim", ratio(times, "ahead", "shim"), 1.05)]))
    backlog = {name: printed(bench.run("samples/acquisition", env=bench.environment(name)),
                             "worst backlog")
               for name in bench.in_every_build(["bare", "shim", "ahead"])}
    bench.results.add(Row("acquisition, worst backlog", "packets", backlog,
                          [at_most("ahead", backlog["ahead"][0], 5)]))


def workloads(bench: Bench) -> None:
    """The work of real users, in CUDA C++. The layers take turns in 1 GiB of host memory."""
    with running(bench.workers(["bare", "shim", *bench.tunings], 1024)) as subjects:
        def compare(case: str, command: str, steps: int, pinned: bool = True) -> None:
            def measure(name: str) -> float:
                subject = subjects["bare" if name == "pinned" else name]
                memory = "pageable" if pinned and name != "pinned" else "pinned"
                return subject.ask(command.format(memory=memory, steps=steps))[0] * steps

            times = take_turns([*subjects] + ["pinned"] * pinned, measure, 11, 0.6)
            bench.results.add(Row(case, "ms", times, [never_slower(times)]))

        warm_up(subjects)
        compare("40 layers of 200 MB, each followed by a 4 ms kernel",
                "loop {memory} 200000000 {steps} 4 upload", 40)
        compare("200 pairs of 768 KiB and 96 KiB asynchronous uploads between 50 µs kernels",
                f"pairs {{memory}} {768 * KIB} {96 * KIB} {{steps}} 0.05", 200)
        compare("already pinned: 20 times 16 MiB up, a 0.5 ms kernel, 16 MiB down",
                f"loop {{memory}} {16 * MIB} {{steps}} 0.5 both", 20, pinned=False)


def frameworks(bench: Bench) -> None:
    """Single operations in PyTorch. ResNet-50 trains in float32 on batches of 64."""
    command = [sys.executable, "-B", str(Path(__file__).with_name("python_worker.py")),
               str(bench.scratch)]
    with running({name: Subject(command, bench.environment(name))
                  for name in bench.in_every_build(["bare", "shim", "traced", "CUPTI alone"])}
                 ) as subjects:
        def run(name: str) -> float:
            return subjects[name].ask("run")[0]

        def measure(workload: str, rounds: int, budget_s: float) -> Samples:
            chosen = {name: subjects[name] for name in subjects if name != "CUPTI alone"}
            ask_all(chosen, f"prepare {workload}")
            return take_turns(list(chosen), run, rounds, budget_s)

        for method in ("cuda", "cpu"):
            times = measure(f"tensor_{method}", 7, 1)
            bench.results.add(Row(f"`.{method}()` of 256 MiB", "ms", times, [
                at_least("speed-up, traced", paired_ratio(times["bare"], times["traced"]), 4)]))
        ask_all(subjects, "prepare training_step")
        with on_one_core(subjects):
            times = take_turns(list(subjects), run, 21, 10)
        bench.results.add(Row("ResNet-50 step, batch already on the GPU", "ms", times, [
            at_most("traced/bare", paired_ratio(times["traced"], times["bare"]), 1.03)]))
        subjects["bare"].ask("write_checkpoint")
        times = measure("load_checkpoint", 3, 0)
        bench.results.add(Row("2 GB safetensors file with `device='cuda'`, which pins by itself",
                              "ms", times, [never_slower(times)]))
