#!/usr/bin/env python3
"""Runs the tests from binaries that are already built, and counts them.

    tests/run.py [--build DIR] [--gpu] [WORD...]

With words, only the tests whose name holds one of them run. It needs nothing but Python, so a
machine with a GPU and no development packages can run binaries that were built elsewhere.
"""
import argparse
import collections
import os
import re
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
counts = collections.Counter()


def note(outcome, name, detail=""):
    counts[outcome] += 1
    if outcome != "passed":
        print(f"{outcome.upper()} {name}: {detail}", flush=True)


def run_check_program(program):
    with tempfile.NamedTemporaryFile("r") as log:
        done = subprocess.run([program], capture_output=True, text=True, errors="replace",
                              cwd=ROOT, env={**os.environ, "CK_TAP_LOG_FILE_NAME": log.name})
        results = [line for line in log if line.startswith(("ok", "not ok"))]
    failures = [line for line in results if line.startswith("not ok")]
    skips = re.findall(r"^skip (.*)", done.stdout, re.MULTILINE)
    counts["passed"] += len(results) - len(failures) - len(skips)
    for line in skips:
        note("skipped", program, line)
    for line in failures:
        note("failed", program, line.strip())
    if not failures and (done.returncode != 0 or not results):
        note("failed", program, f"exit status {done.returncode}, {len(results)} results")
    if done.returncode != 0:
        print(done.stderr, flush=True)


def run_units(build, wanted):
    for source in sorted(ROOT.glob("tests/unit/**/test_*.c")):
        name = source.relative_to(ROOT).with_suffix("")
        if not wanted(str(name)):
            continue
        variants = ["", "asan"] + (["tsan"] if name.name.endswith("_threads") else [])
        for variant in variants:
            program = build / variant / name
            if program.exists():
                run_check_program(program)
            else:
                note("failed", program, "not built")


class Result(unittest.TestResult):
    """Counts each test once, however many of its sub-tests fail."""

    def addSuccess(self, test):
        note("passed", test.id())

    def addSkip(self, test, reason):
        note("skipped", test.id(), reason)

    def addError(self, test, err):
        note("failed", test.id(), "\n" + self._exc_info_to_string(err, test))

    addFailure = addError

    def addSubTest(self, test, subtest, err):
        if err:
            counts["failed"] -= getattr(test, "counted", 0)
            test.counted = 1
            self.addError(subtest, err)


def flatten(suite):
    for item in suite:
        yield from flatten(item) if isinstance(item, unittest.TestSuite) else [item]


def run_scripts(folder, wanted):
    for source in sorted((ROOT / "tests" / folder).glob("test_*.py")):
        module = unittest.defaultTestLoader.loadTestsFromName(f"tests.{folder}.{source.stem}")
        tests = [test for test in flatten(module) if wanted(test.id())]
        if tests:
            start = time.monotonic()
            unittest.TestSuite(tests).run(Result())
            print(f"ran {folder}/{source.name} in {time.monotonic() - start:.1f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--gpu", action="store_true", help="run tests/gpu and nothing else")
    parser.add_argument("words", nargs="*")
    args = parser.parse_args()
    build = args.build.resolve()
    os.environ["TEST_BUILD"] = str(build)
    sys.dont_write_bytecode = True
    sys.path[0] = str(ROOT)

    def wanted(name):
        return not args.words or any(word in name for word in args.words)

    if not args.gpu:
        run_units(build, wanted)
    run_scripts("gpu" if args.gpu else "e2e", wanted)
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 1 if counts["failed"] or not sum(counts.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
