"""Runs the scenarios of tests/exact/scenarios with and without the shim, and judges them."""
import collections
import ctypes
import dataclasses
import errno
import fcntl
import functools
import mmap
import os
import platform
import re
import resource
import struct
import subprocess
import tempfile
from pathlib import Path

from tests.support.harness import BUILD, ROOT, environment, query

SCENARIOS = BUILD / "tests/exact/scenarios"
REWRITE_ALL = {"SLIPSTREAM_WARM_UP": 0, "SLIPSTREAM_MIN_SIZE": 1, "SLIPSTREAM_THREADS": 3}
# Every copy of a few MiB wraps this ring many times and outgrows this landing memory.
TIGHT = {"SLIPSTREAM_PINNED_MEMORY": "256K", "SLIPSTREAM_LANDING_MEMORY": "2M"}
AHEAD = {"SLIPSTREAM_MODE": "ahead"}
# Launches, waits and small copies then take the short way through their hooks.
UNTRACED = {"SLIPSTREAM_TRACE": "off"}
# Undoes REWRITE_ALL, since an empty variable counts as unset. These scenarios' paths hold even so.
DEFAULTS = {**dict.fromkeys(REWRITE_ALL, ""), "SCENARIO_WARM_UP": 1,
            "SLIPSTREAM_STEP_BACK": "off"}
WITH_DEFAULTS = [
    "ahead_loop_reads_results_a_round_later",
    "ahead_unread_destination_is_used_again",
    "host_function_writes_the_source",
    "kernel_writes_an_alias_of_the_source",
    "large_copies_wrap_the_default_ring",
    "one_block_of_the_source_is_filled_lazily",
    "persistent_kernel_waits_for_an_upload",
    "signals_interrupt_the_copying_thread",
]

SYS_USERFAULTFD, SYS_IOCTL, SYS_PROCESS_VM_READV = {
    "x86_64": (323, 16, 310), "aarch64": (282, 29, 270)}[platform.machine()]
PAGEABLE_MEMORY_ACCESS, USES_HOST_PAGE_TABLES = 88, 100  # CUdevice_attribute
SETTINGS = {
    "upload_larger_than_the_landing_memory": {"SLIPSTREAM_LANDING_MEMORY": "8M"},
    "persistent_kernel_waits_for_an_upload_that_cannot_land": {"SLIPSTREAM_LANDING_MEMORY": "0"},
    "thread_that_a_kernel_waits_for_writes_the_source": {"SLIPSTREAM_EARLY_READ": "off"},
    "kernel_writes_the_pageable_source": {"SIM_ATTRIBUTES": f"{PAGEABLE_MEMORY_ACCESS}=1"},
    "coherent_system_is_left_alone": {
        "SIM_ATTRIBUTES": f"{PAGEABLE_MEMORY_ACCESS}=1,{USES_HOST_PAGE_TABLES}=1"},
    "program_wants_all_device_memory": {"SIM_MEMORY_MIB": 4096},
    "ahead_memory_in_flight_is_bounded": {"SLIPSTREAM_LANDING_MEMORY": "14M"},
    "ahead_parameters_cannot_be_described": {"SIM_FAIL_NAME": "cuFuncGetParamInfo"},
    "ahead_large_download_goes_in_parts": {"SLIPSTREAM_LANDING_MEMORY": "4M"},
    "ahead_kernel_fills_the_gpu_while_an_upload_lands": {"SIM_DMA_MIB_PER_S": 16},
    "ahead_tiny_pinned_staging_buffer_is_used_again": {"SLIPSTREAM_MIN_SIZE": "auto"},
    "ahead_small_copies_do_not_stall_the_stream": {"SLIPSTREAM_MIN_SIZE": "auto"},
    "driver_that_reads_bytes_that_never_came_does_not_hang": {"SLIPSTREAM_MIN_SIZE": "auto"},
    "landed_chunks_outlast_the_kernel": {"SIM_DMA_MIB_PER_S": 16},
    "landing_is_left_off_on_a_shared_gpu": {
        "SIM_TIME_SLICE_US": 20000, "SLIPSTREAM_STEP_BACK": "on", "SLIPSTREAM_MIN_SIZE": "auto"},
    "reused_buffers_take_turns_within_the_budget": {"SLIPSTREAM_IN_PLACE_MEMORY": "8M"},
    "reused_source_is_forked_while_it_is_pinned": {"SIM_REGISTER_US": 20000},
    "reused_source_is_protected_while_it_is_pinned": {"SIM_REGISTER_US": 2500},
    # With `on`, the manual allows that system call to fail.
    "reused_source_is_read_by_a_system_call_while_it_is_pinned": {"SLIPSTREAM_IN_PLACE": "auto"},
    "ahead_reused_destination_is_copied_back_during_the_next_download": {
        "SIM_FAIL_NAME": "cuStreamWriteValue32_v2", "SIM_STALL_US": 100000},
    "two_devices": {"SIM_DEVICES": 2},
    "more_threads_copy_than_the_workers_can_serve": {"SLIPSTREAM_PINNED_MEMORY": "256K"},
    "launch_passes_a_late_wait_for_another_device": {"SIM_DEVICES": 2},
}
# What the simulated driver is like for all the scenarios of a file.
SIMULATOR_SETTINGS = {
    "newer_calls": {"SIM_DRIVER_VERSION": 99000},
    "reused_races": {"SIM_REGISTER_US": 700},
    "late_work": {"SIM_DMA_MIB_PER_S": 64},
}

COPIES = """
    SELECT d.name, host_address, bytes, a.name || coalesce('/' || r.name, '')
    FROM copy_calls
    LEFT JOIN enum_values d ON d.enum = 'direction' AND d.value = direction
    LEFT JOIN enum_values a ON a.enum = 'action' AND a.value = action
    LEFT JOIN enum_values r ON r.enum = 'reason' AND r.value = reason
"""


# A cold one needs a process of its own.
Scenario = collections.namedtuple("Scenario", "file is_cold")


@functools.cache
def scenarios():
    sources = (ROOT / "tests/exact/scenarios").glob("*.c")
    return {name: Scenario(source.stem, bool(cold)) for source in sources for cold, name in
            re.findall(r"^(COLD_)?SCENARIO\((\w+)\)", source.read_text(), re.MULTILINE)}


def kernel_version():
    return tuple(map(int, re.findall(r"\d+", platform.release())[:2]))


def open_userfaultfd(user_mode_only=False):
    """The descriptor, or -1."""
    return ctypes.CDLL(None).syscall(SYS_USERFAULTFD, os.O_CLOEXEC | user_mode_only)


@functools.cache
def kernel_switches_modes():
    """Whether a range that is registered for write protection can be for missing pages instead."""
    api, register, missing, write_protect = 0xc018aa3f, 0xc020aa00, 1, 2
    page = mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE)
    start = ctypes.addressof(ctypes.c_char.from_buffer(page))
    with open(open_userfaultfd(user_mode_only=True), "rb") as file:
        fcntl.ioctl(file, api, struct.pack("3Q", 0xaa, 0, 0))
        fcntl.ioctl(file, register, struct.pack("4Q", start, len(page), write_protect, 0))
        try:
            fcntl.ioctl(file, register, struct.pack("4Q", start, len(page), missing, 0))
        except OSError:
            return False
    return True


def pins_in_place(name):
    return scenarios()[name].file.startswith("reused")


def in_place_settings(after=2):
    """With these, this user's buffers are pinned in place, on either driver."""
    return {"SLIPSTREAM_IN_PLACE": "auto" if can_guard_pages() else "on",
            "SLIPSTREAM_IN_PLACE_AFTER": after, "SIM_PIN_PAGES": 1}


@functools.cache
def in_place_obstacle(sim):
    """Why no buffer can be pinned in place here, or an empty text."""
    if sim and os.geteuid() and 0 <= resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] < 1 << 30:
        return "the simulated driver pins pages only for root, or with a large `ulimit -l`"
    file = open_userfaultfd(user_mode_only=True)
    if file < 0 or kernel_version() < (5, 19):
        return "pinning in place needs userfaultfd and Linux 5.19"
    os.close(file)
    if sim and "SIM_PIN_PAGES" in subprocess.run(
            [SCENARIOS, "round_trips"], capture_output=True, text=True, timeout=300,
            env=environment(sim=True, SIM_PIN_PAGES=1, SCENARIO_SLOW_MS=1)).stderr:
        return "the simulated driver needs io_uring to pin pages"
    return ""


def settings_of(name):
    return {**(in_place_settings() if pins_in_place(name) else {}),
            **SIMULATOR_SETTINGS.get(scenarios()[name].file, {}), **SETTINGS.get(name, {})}


def copies_in(folder):
    return [row for trace in sorted(Path(folder).glob("*.db")) for row in query(trace, COPIES)]


@dataclasses.dataclass
class Outcome:
    lines: list
    failure: str = ""
    copies: list = dataclasses.field(default_factory=list)
    stderr: str = ""

    def said(self, word):
        return [line.split(" ", 1)[1] for line in self.lines if line.startswith(word + " ")]

    def differs_from(self, bare):
        """How the program could tell this run from the bare driver's, or an empty text."""
        if self.failure:
            return self.failure
        if self.said("note") != bare.said("note"):
            return f"noted {self.said('note')}, and on the bare driver {bare.said('note')}"
        lacking = sorted(set(bare.said("progress")) - set(self.said("progress")))
        return f"only on the bare driver: {lacking}" if lacking else ""

    def wrong_paths(self):
        wrong = []
        for line in self.said("expect"):
            direction, address, size, paths = line.split()
            taken = {row[3] for row in self.copies
                     if direction in ("any", row[0]) and int(address) in (0, row[1])
                     and int(size) == row[2]}
            if not any(path in paths.split("|") or path.split("/")[0] in paths.split("|")
                       for path in taken):
                wrong.append(f"{direction} of {size} bytes: wanted {paths}, took {sorted(taken)}")
        return wrong


def run_process(names, env):
    """The outcomes of those scenarios that began. A failure ends the process."""
    with tempfile.TemporaryDirectory(prefix="slipstream test ") as folder:
        done = subprocess.run([SCENARIOS, *names], cwd=folder, env=env, capture_output=True,
                              text=True, errors="replace", timeout=300)
        copies = copies_in(folder) if done.returncode == 0 else []
    outcomes, current = {}, Outcome([], stderr=done.stderr)
    for line in done.stdout.splitlines():
        if line.startswith("begin ") and line[6:] in names:
            current = outcomes[line[6:]] = Outcome([], copies=copies, stderr=done.stderr)
        current.lines.append(line)
    if done.returncode != 0 or "end" not in current.lines:
        current.failure = f"exit status {done.returncode}\n{done.stderr[-3000:]}"
    return outcomes or {names[0]: current}


def run(names, shim, sim, **variables):
    """Runs scenarios of equal settings in as few processes as their failures allow."""
    settings = {**(REWRITE_ALL if shim else {}), **settings_of(names[0]), **variables}
    env = environment(shim=shim, sim=sim, **settings)
    if not shim:
        env = {name: value for name, value in env.items() if not name.startswith("SLIPSTREAM_")}
    outcomes = {}
    while left := [name for name in names if name not in outcomes]:
        outcomes.update(run_process(left, env))
    return outcomes


def check_alike(case, bare, under_shim):
    """`under_shim` holds an outcome for each set of settings, by a name for that set."""
    if bare.failure:
        case.fail(f"on the bare driver: {bare.failure}")
    if bare.said("skip"):
        case.skipTest(bare.said("skip")[0])
    for label, outcome in under_shim.items():
        with case.subTest(label):
            if difference := outcome.differs_from(bare):
                case.fail(difference)


def check_paths(case, name, outcome, sim, **variables):
    """On a loaded machine a slow kernel can end before the copy behind it begins. The shim is
    then right to take another path, so the scenario runs again with slower kernels."""
    for slow_ms in (200, 1000) if sim else (200,):
        if outcome.failure or not outcome.wrong_paths():
            break
        outcome = run([name], True, sim, SCENARIO_SLOW_MS=slow_ms, **variables)[name]
    if outcome.failure:
        case.fail(outcome.failure)
    case.assertFalse(outcome.wrong_paths(), outcome.stderr)


def check_with_defaults(case, name, sim):
    if len(os.sched_getaffinity(0)) < 2:
        case.skipTest("with one core the shim leaves copies alone")
    settings = {**DEFAULTS, **(AHEAD if name.startswith("ahead_") else {})}
    if name.startswith("ahead_") and not can_guard_pages():
        case.skipTest("without userfaultfd no download runs ahead")
    check_paths(case, name, run([name], True, sim, **settings)[name], sim, **settings)


def forbid_userfaultfd():
    """Refuses the system call, as Docker's default filter does, and the device's request too."""
    new_from_device = 0xAA00
    forbid(new_from_device, SYS_USERFAULTFD)


def forbid_supplying_pages():
    uffdio_copy, no_system_call = 0xC028AA03, 0xFFFFFFFF
    forbid(uffdio_copy, no_system_call)


def forbid_querying_mappings():
    procmap_query, no_system_call = 0xC0686611, 0xFFFFFFFF
    forbid(procmap_query, no_system_call)


def forbid_copying_between_processes():
    no_request = 0xFFFFFFFF
    forbid(no_request, SYS_PROCESS_VM_READV)
    forbid(no_request, SYS_PROCESS_VM_READV + 1)


def forbid(ioctl_request, system_call):
    load, jump_if_equal, give = 0x20, 0x15, 0x06  # classic BPF
    refuse, allow = 0x50000 | errno.EPERM, 0x7FFF0000
    steps = [(load, 0, 0, 0), (jump_if_equal, 3, 0, system_call),
             (jump_if_equal, 0, 3, SYS_IOCTL), (load, 0, 0, 24),
             (jump_if_equal, 0, 1, ioctl_request), (give, 0, 0, refuse), (give, 0, 0, allow)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    no_new_privileges, set_seccomp, by_filter = 38, 22, 2
    prctl = ctypes.CDLL(None).prctl
    if prctl(no_new_privileges, 1, 0, 0, 0) or prctl(set_seccomp, by_filter, program, 0, 0):
        raise OSError("no seccomp filter could be set")


@functools.cache
def can_guard_pages():
    """Whether this user may have a userfaultfd that also takes the kernel's faults."""
    file = open_userfaultfd()
    if file >= 0:
        os.close(file)
    return file >= 0 or os.access("/dev/userfaultfd", os.R_OK | os.W_OK)


def check(case, name, outcomes, sim):
    """`outcomes` holds one outcome for the bare driver and one for each variant that ran."""
    if pins_in_place(name) and in_place_obstacle(sim):
        case.skipTest(in_place_obstacle(sim))
    check_alike(case, outcomes["bare"],
                {label: outcome for label, outcome in outcomes.items() if label != "bare"})
    if not outcomes["exact"].failure:
        check_paths(case, name, outcomes["exact"], sim)
    if name.startswith("ahead_") and not outcomes["ahead"].failure:
        if not can_guard_pages():
            case.skipTest("without userfaultfd no download runs ahead")
        check_paths(case, name, outcomes["ahead"], sim, **AHEAD)


def add_tests(case_class, names):
    """Gives the class one test per scenario, which calls its `check`."""
    for name in names:
        setattr(case_class, f"test_{name}", lambda self, name=name: self.check(name))


def first_seed():
    """TEST_SEED in the environment moves every seeded test to other seeds."""
    return int(os.environ.get("TEST_SEED", 1))
