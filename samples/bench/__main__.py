"""Measures the bare driver, the shim, pinned memory and hand-written pipelines side by side.

It runs binaries that are already built. Status 1 means that a section could not finish; a missed
target is reported and leaves the status at 0.
"""
from __future__ import annotations

import argparse
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable, Collection
from pathlib import Path

from . import copies, costs, crowded, jobs, model, programs, reuse
from .figures import Results, Section
from .plot import bandwidth_svg
from .subjects import Bench, Environment, Failure

SECTIONS: dict[str, Callable[[Bench], None]] = {section.__name__: section for section in (
    jobs.jobs, crowded.crowded, copies.link, copies.handler, copies.pauses, copies.small,
    reuse.reuse, programs.landing, programs.ahead, jobs.overlap, costs.launches, costs.stacks,
    costs.setup, costs.footprint, copies.cores, copies.crowd, programs.workloads,
    programs.frameworks, costs.growth, model.predictions)}
PARTS: dict[str, Collection[str]] = {"jobs": jobs.REAL_JOBS, "crowded": crowded.SITUATIONS,
                                     "reuse": reuse.PARTS, "predictions": model.PARTS}


def description(name: str) -> str:
    return " ".join((SECTIONS[name].__doc__ or "").split())


def list_sections() -> str:
    lines = ["sections:"]
    for name in SECTIONS:
        parts = f" Parts: {', '.join(PARTS[name])}." if name in PARTS else ""
        lines += textwrap.wrap(f"  {name:11} {description(name)}{parts}", 100,
                               subsequent_indent=" " * 14)
    return "\n".join(lines)


def choice(text: str) -> tuple[str, list[str]]:
    name, colon, rest = text.partition(":")
    parts = rest.split(",") if colon else []
    if name not in SECTIONS:
        raise argparse.ArgumentTypeError(f"'{name}' is no section; choose from "
                                         + ", ".join(SECTIONS))
    for part in parts:
        if part not in PARTS.get(name, ()):
            raise argparse.ArgumentTypeError(f"'{part}' is no part of {name}, which has "
                                             + ", ".join(PARTS.get(name, ["none"])))
    return name, parts


def tuning(text: str) -> tuple[str, Environment]:
    if not re.fullmatch(r"\w+=[^,]+(,\w+=[^,]+)*", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not like THREADS=8,PINNED_MEMORY=32M")
    settings = (setting.split("=", 1) for setting in text.split(","))
    return text, {f"SLIPSTREAM_{name.upper()}": value for name, value in settings}


def other_build(text: str) -> tuple[str, Path]:
    label, path = re.findall(r"^(?:(\w+)=)?(.*)", text)[0]
    library = Path(path).resolve()
    if not library.is_file():
        raise argparse.ArgumentTypeError(f"'{path}' is no file; name a libslipstream.so")
    if re.search(r"[\s:]", str(library)):
        raise argparse.ArgumentTypeError(f"LD_PRELOAD cannot hold a space or a colon: '{library}'")
    return label or "other", library


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python3 -m samples.bench", description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog=list_sections())
    parser.add_argument("sections", nargs="*", type=choice, metavar="SECTION[:PART,...]",
                        help="all of them by default")
    parser.add_argument("--build", type=Path, default=Path("build"), help="where the binaries are")
    parser.add_argument("--out", type=Path, help="a folder for the results (BUILD/bench)")
    parser.add_argument("--force", action="store_true", help="replace results that are in --out")
    parser.add_argument("--also", type=tuning, action="append", default=[], metavar="NAME=VALUE",
                        help="one more subject: the shim with these SLIPSTREAM_ variables")
    parser.add_argument("--against", type=other_build, action="append", default=[],
                        metavar="[LABEL=]LIBRARY",
                        help="another build's libslipstream.so, measured beside this one")
    parser.add_argument("--longer", type=int, choices=range(1, 101), default=1, metavar="N",
                        help="measure N times as long in `jobs`, `crowded` and `reuse`")
    args = parser.parse_intermixed_args()
    if len(dict(args.against)) < len(args.against):
        parser.error("give each --against a label of its own, as in --against old=PATH")
    if args.out and (args.out / "results.json").exists() and not args.force:
        parser.error(f"{args.out} already holds results; --force replaces them")
    return args


def describe_machine() -> dict[str, str]:
    try:
        gpu = subprocess.check_output(["nvidia-smi", "--query-gpu=name,driver_version",
                                       "--format=csv,noheader"], text=True).splitlines()[0]
    except (OSError, subprocess.CalledProcessError, IndexError):
        gpu = "unknown"
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    huge_pages = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    settings = [f"{name}={value}" for name, value in os.environ.items()
                if name.startswith("SLIPSTREAM_")]
    return {"GPU and driver": gpu,
            "CPU": f"{cpu[1] if cpu else os.uname().machine}, {len(os.sched_getaffinity(0))} CPUs",
            "huge pages": huge_pages.read_text().strip() if huge_pages.exists() else "none",
            "settings": " ".join(settings) or "the defaults"}


def run_section(name: str, bench: Bench) -> None:
    results = bench.results
    section = Section(name, description(name))
    results.sections.append(section)
    print(f"{name}: {section.description}", flush=True)
    start = time.monotonic()
    try:
        SECTIONS[name](bench)
    except (Failure, OSError, LookupError, ValueError, ArithmeticError, sqlite3.Error,
            subprocess.SubprocessError) as error:
        section.error = str(error) if isinstance(error, Failure) else repr(error)
        print(f"  FAILED: {section.error}", flush=True)
    section.seconds = time.monotonic() - start
    print(f"  ({section.seconds:.1f} s)", flush=True)
    results.save()
    if name == "link" and section.rows:
        (results.folder / "bandwidth.svg").write_text(bandwidth_svg(section.rows))


def main() -> int:
    args = read_arguments()
    build = args.build.resolve()
    for needed in ("lib/libslipstream.so", "samples/bench/worker", "samples/bench/crowded",
                   "samples/bench/cupti_alone.so"):
        if not (build / needed).exists():
            print(f"{build / needed} is missing: `make gpu-programs` builds it where there is nvcc",
                  file=sys.stderr)
            return 2
    if subprocess.run([build / "samples/bench/worker", "--pool=4K"], input=b"").returncode != 0:
        print("CUDA did not start: the benchmark needs an NVIDIA GPU", file=sys.stderr)
        return 2
    results = Results(args.out or build / "bench", describe_machine())
    results.machine.update({f"build '{label}'": str(path) for label, path in args.against})
    results.folder.mkdir(parents=True, exist_ok=True)
    print(*results.machine.values(), sep="; ", flush=True)
    chosen = args.sections or [(name, []) for name in SECTIONS]
    with tempfile.TemporaryDirectory(dir=build) as shared:
        for name, parts in chosen:
            with tempfile.TemporaryDirectory(dir=shared) as scratch:
                run_section(name, Bench(build, Path(scratch), results, dict(args.also),
                                        dict(args.against), [name for name, _ in chosen], parts,
                                        args.longer))
    for line in results.build_summary():
        print(line)
    print(f"{results.verdict()}. See {results.folder}/results.md")
    return int(any(section.error for section in results.sections))


if __name__ == "__main__":
    sys.exit(main())
