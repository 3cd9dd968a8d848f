#!/usr/bin/env python3
"""Takes each safeguard out of a copy of the shim in turn, and checks that a scenario notices.

    tests/exact/safeguards.py BUILD [WORD]

To notice is to get wrong bytes or a wrong error, to crash or to be held up; another path in the
trace counts only where the mode has the word `path`. It fails if nothing notices, or if a
safeguard's text is no longer in the source.
"""
import collections
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TRIES = 5  # some faults show only if a race goes one way

Safeguard = collections.namedtuple("Safeguard", "name file text replacement scenario mode",
                                   defaults=["exact"])
UPLOAD = "copy/strategy/staged_upload.c"
DEFERRED_DOWNLOAD = "copy/strategy/deferred_download.c"
ROUTE = "copy/device/route.c"
DROPPED, WAITS, KERNELS = "copy/ahead/dropped.c", "copy/ahead/waits.c", "cuda/kernels.c"
BUFFERS, ALIAS = "copy/inplace/buffers.c", "copy/inplace/alias.c"
PIN_CHECK = "copy/inplace/pin_check.c"
SAFEGUARDS = [
    # Staging, landing and the commit.
    Safeguard("the wait before a part of the ring is used again", UPLOAD,
              "ring->retired_up_to + host_copy->plan.ring_bytes",
              "route->submitted_bytes + host_copy->plan.ring_bytes", "round_trips", "tight"),
    Safeguard("the commit's ordering after earlier work", ROUTE,
              "route->landed_bytes += bytes;", "target = transfer->device;",
              "kernel_still_reads_the_destination"),
    Safeguard("the commit's ordering after the landed chunks", ROUTE,
              "route->ring->retired_up_to < route->landed_bytes", "false",
              "landed_chunks_outlast_the_kernel"),
    Safeguard("the commit's own stream", ROUTE,
              "stream = &route->ring->commit_stream;", "stream = transfer->stream;",
              "launch_passes_late_copies_in_the_upload_s_stream"),
    Safeguard("the commit's check for other kernels", "cuda/pending.c",
              "is_ours = !any_pending(&search);", "is_ours = search.effects;",
              "persistent_kernel_starts_after_the_upload_has_landed"),
    Safeguard("the capture check", "copy/admit/admit.c",
              "return REASON_CAPTURE;", "capture = CU_STREAM_CAPTURE_STATUS_NONE;",
              "captured_copies_keep_the_program_s_addresses"),

    # Reading early.
    Safeguard("the check for pending writers", "copy/device/overlap.c",
              "pending_host_writer()", "false", "host_function_writes_the_source"),
    Safeguard("the counting of writes to pinned memory", "hook/call.h",
              "call->effects |= EFFECT_WRITES_HOST;", "(void)0;",
              "private_source_lands_beside_a_kernel_that_writes_host_memory", "path"),
    Safeguard("the check for a second mapping", "copy/device/overlap.c",
              "pointer_may_alias_pinned(shape_range(&transfer->host))", "!transfer",
              "kernel_writes_an_alias_of_the_source"),
    Safeguard("the stubs for unknown functions", "hook/lookup.c",
              "*function = unknown_substitute(name, *function);", "(void)0;",
              "future_version_comes_from_the_resolver"),
    Safeguard("the search for linked unknown functions", "hook/unknown.c",
              "strcmp(name, exports[i]) == 0", "false", "future_function_is_linked_by_a_plugin"),

    # The program's resources.
    Safeguard("the second attempt after a shortage", "hook/call.h",
              "goes = call_make_room(call);", "goes = false;", "full_device_has_room_for_streams"),
    Safeguard("the forgetting of an ended context", "hook/contexts.c",
              "streams_context_ended(context);", "", "context_is_detached_after_a_kernel"),
    Safeguard("the lock around a primary context's start and end", "hook/contexts.c",
              "static pthread_mutex_t primary_locks",
              "static __thread pthread_mutex_t primary_locks",
              "primary_context_ends_and_starts_again_at_once", "path"),
    Safeguard("the look-up of every function at start", "hook/contexts.c",
              "entry_point_find_every_next();", "",
              "library_constructor_waits_for_a_thread_that_copies"),
    Safeguard("the copy that cannot fault", "copy/host/host_copy.c",
              "protection_faults_are_handled()", "false",
              "source_is_protected_after_it_has_been_uploaded_once"),
    Safeguard("the caller's protection keys", "copy/host/host_copy.c",
              "protection_key_rights()", "0", "caller_gives_up_the_right_to_write_the_destination"),

    # Pinning in place.
    Safeguard("in place: the invalidation of a pin", BUFFERS,
              "if (event->kind != WATCH_FAULT && !event->keeps_pages)", "if (false)",
              "reused_buffer_is_discarded"),
    Safeguard("in place: the look at the protection", PIN_CHECK,
              "!mapping.is_plain || !range_covers(mapping.range, pinned)", "false",
              "reused_buffer_is_protected_by_a_bare_system_call"),
    Safeguard("in place: the touch that meets a protection key", PIN_CHECK,
              "touch(buffer->inner_start, writing);", "(void)0;",
              "reused_buffer_gets_a_protection_key"),
    Safeguard("in place: the end of a pin at a guard region", "hook/remap.c",
              "advice == MADV_GUARD_INSTALL", "false",
              "reused_buffer_is_a_guard_region_for_a_while"),
    Safeguard("in place: the check that the watcher is still open", PIN_CHECK,
              "userfault_state() != USERFAULT_LOST", "true",
              "reused_buffer_is_discarded_after_the_watcher_was_closed"),
    Safeguard("in place: the following of a whole VMA", BUFFERS,
              "watch_follow(mapping.range)", "watch_follow(inner)",
              "reused_buffer_s_mapping_can_still_grow"),
    Safeguard("in place: the end of following before a remapping", BUFFERS,
              "before_remapping(event->range);", "",
              "reused_buffer_s_mapping_is_extended_and_moved_whole"),
    Safeguard("in place: the program's address for a short DMA", "copy/strategy/in_place.c",
              "bytes < IN_PLACE_MIN_BYTES ?", "!bytes ?",
              "reused_buffer_is_copied_in_part_and_then_beyond_its_pin"),
    Safeguard("in place: the wait of a thread that touches a part", ALIAS,
              "if (event->kind == WATCH_FAULT) {", "if (event->kind == WATCH_FAULT) { return 0;",
              "reused_source_is_read_while_it_is_pinned"),
    Safeguard("in place: the limit on the wait for the driver", ALIAS,
              "(fault_ns ? fault_ns + FAULT_LIMIT_NS : deadline_ns)", "UINT64_MAX",
              "reused_source_is_read_by_the_driver_while_it_is_pinned"),
    Safeguard("in place: the blocking of signals", ALIAS, "sigfillset(&all);",
              "sigemptyset(&all);", "reused_source_is_read_by_a_signal_handler_while_it_is_pinned"),
    Safeguard("in place: the refusal of locked pages", ALIAS, "(long)MS_INVALIDATE", "0L",
              "reused_buffer_stays_locked", "path"),
    Safeguard("in place: the gate for a fork", BUFFERS, "gate_enter(everything);",
              "gate_enter((struct range){0});", "reused_source_is_forked_while_it_is_pinned"),
    Safeguard("in place: the gate for a change of protection", "hook/remap.c", "gate_enter(range);",
              "gate_enter((struct range){0});", "reused_source_is_protected_while_it_is_pinned"),
    Safeguard("in place: the wait for an idle GPU before a release", "copy/inplace/registrar.c",
              "is_idle = are_kernels_done && context_is_idle(pin->context);", "is_idle = true;",
              "reused_buffers_are_pinned_and_freed_while_a_kernel_waits"),

    # Running ahead.
    Safeguard("the ordering of another stream behind a dropped wait", DROPPED,
              "driver.cuStreamWaitEvent(stream->handle, last.event, 0) != CUDA_SUCCESS", "false",
              "ahead_unordered_stream_reads_what_was_uploaded", "ahead"),
    Safeguard("the making up for another thread's dropped wait", DROPPED,
              "return !is_ordered && dropped_make_up();", "return false;",
              "ahead_another_thread_reads_what_was_uploaded", "ahead"),
    Safeguard("the making up before a query", WAITS,
              "dropped_make_up_for_query(call->polled_event, call->polled_stream);", "",
              "ahead_another_thread_finds_the_earlier_work_finished", "ahead"),
    Safeguard("the making up before any other call", WAITS,
              "was_delayed = dropped_make_up();", "",
              "ahead_mapping_is_removed_after_the_copy", "ahead"),
    Safeguard("the kept wait behind a kernel's first launch", "copy/ahead/threads.c",
              "pending_any(EFFECT_UNTRIED)", "false",
              "ahead_kernel_waits_for_a_new_thread_s_first_call", "ahead"),
    Safeguard("the kept waits once threads work side by side", "copy/ahead/threads.c",
              "are_independent = true;", "(void)0;",
              "ahead_kernel_waits_for_a_new_thread_s_first_call", "ahead"),
    Safeguard("the last look for kernels before a deferred commit", "copy/ahead/ahead.c",
              "if (pending_other_kernels(stream))", "if (false)",
              "ahead_kernel_fills_the_gpu_while_an_upload_lands", "ahead"),
    Safeguard("the end of running ahead once memory is managed", WAITS,
              "waits_stop(event->cause);", "", "ahead_managed_memory_brings_the_waits_back",
              "ahead"),
    Safeguard("the kept waits where another device reads the context's memory", WAITS,
              "(flags & CU_CTX_SYNC_MEMOPS)", "false",
              "ahead_synchronous_memory_operations_bring_the_waits_back", "ahead path"),
    Safeguard("the kept wait behind a host function", WAITS,
              "return REASON_HOST_WORK;", "(void)0;",
              "ahead_host_function_keeps_waits_while_it_is_pending", "ahead"),
    Safeguard("the kept wait behind a pinned copy", "hook/exposure.c",
              "if (is_done_with_host(info->request, copy))", "if (copy)",
              "ahead_pinned_staging_buffer_is_used_again", "ahead"),
    Safeguard("the kept wait behind a tiny pinned copy", "copy/strategy/deferred.c",
              "is_pinned ? MEMORY_PINNED : MEMORY_PAGEABLE", "MEMORY_PAGEABLE",
              "ahead_tiny_pinned_staging_buffer_is_used_again", "ahead untraced"),
    Safeguard("the search of a kernel's parameters", KERNELS,
              "found |= names_pinned(values[i], kernel->parameters.bytes[i]);", "(void)values;",
              "ahead_zero_copy_kernel_reads_registered_memory", "ahead"),
    Safeguard("the search of a large parameter", WAITS,
              "pending_any(EFFECT_SHARES_HOST |", "pending_any(0 |",
              "ahead_zero_copy_kernel_writes_pinned_memory", "ahead"),
    Safeguard("the search of a buffer of parameters", KERNELS,
              "launch.extra && buffer_may_name_pinned(launch.extra)", "false",
              "ahead_zero_copy_kernel_writes_pinned_memory", "ahead"),
    Safeguard("the kept wait behind parameters that the driver will not describe", KERNELS,
              "if (!kernel || !kernel->parameters.is_known)", "if (!kernel)",
              "ahead_parameters_cannot_be_described", "ahead"),
    Safeguard("the forgetting of unloaded kernels", "hook/exposure.c",
              "kernels_forget();", "(void)0;", "ahead_kernel_is_loaded_in_place_of_another",
              "ahead"),
    Safeguard("the handing over of an address by a launch", KERNELS,
              "bytes <= MAX_HANDING_BYTES", "false", "ahead_pinned_address_is_stored_by_a_kernel",
              "ahead"),
    Safeguard("the handing over of an address by an upload", "hook/exposure.c",
              "search_upload(info->request, copy->host_memory);", "(void)0;",
              "ahead_pinned_address_is_uploaded", "ahead"),
    Safeguard("the handing over of an address that the program asks for", "hook/pinning.c",
              "pinned_note_asked((uintptr_t)call->info.subject);", "(void)call;",
              "ahead_pinned_address_lies_deep_in_a_table", "ahead"),
    Safeguard("the end of what an event is known to cover", "cuda/streams_internal.h",
              "return link->queued >= queued;", "return true;",
              "ahead_kernel_fills_the_gpu_behind_an_awaited_event", "ahead"),
    Safeguard("the forgetting of a destroyed event", "hook/ordering.c",
              "order_forget_event(*(const CUevent *)call->info.subject);", "(void)call;",
              "ahead_kernel_fills_the_gpu_behind_an_awaited_event", "ahead"),
    Safeguard("the guard on a download's destination", DEFERRED_DOWNLOAD,
              "guard_raise(destination, fill->download_id)", "(char *)destination.start",
              "ahead_site_that_reads_at_once_stops_deferring", "ahead"),
    Safeguard("the return of guarded pages before a fork", "copy/ahead/waits.c",
              "guard_release((struct range){0, UINTPTR_MAX}, RESTORE_BY_COPY);", "",
              "ahead_child_of_a_fork_reads_the_destination", "ahead"),
    Safeguard("the end of a pin whose pages go back as copies", "copy/ahead/restorer.c",
              "watch_report_replaced(step);", "",
              "ahead_reused_destination_changes_while_it_lies_aside_or_is_back", "ahead"),
    Safeguard("the watching of pinned pages that have gone back", "watch/watch.c",
              "&& userfault_register_for_changes(away)", "",
              "ahead_reused_destination_changes_while_it_lies_aside_or_is_back", "ahead"),
    Safeguard("the wait for the ring before a download in place", "copy/ahead/fetcher.c",
              "fetcher->last_used_ring ?", "false ?",
              "ahead_reused_destination_gets_a_shorter_download_first", "ahead"),
    Safeguard("the look at a pin before a deferred download", DEFERRED_DOWNLOAD,
              "&& pin_check_unchanged(buffer)", "",
              "reused_buffer_is_moved_after_the_watcher_was_closed", "ahead"),
    Safeguard("the look at a pin once the guard is up", DEFERRED_DOWNLOAD,
              "buffer->is_lost ?", "false ?",
              "ahead_reused_destination_is_copied_back_during_the_next_download", "ahead"),
    Safeguard("the check that landing memory is free", "copy/ahead/regions.c",
              "&& is_free(regions, *start, bytes)", "|| !is_free(regions, 0, 0)",
              "ahead_many_uploads_land_under_one_kernel", "ahead"),
    Safeguard("the second look at a tracked destination", "copy/ahead/guard.c",
              "is_aside && !may_fault", "is_aside", "tracking_begins_between_two_downloads",
              "ahead"),
    Safeguard("the wait for a guarded page outside the driver", "copy/dispatch.c",
              "&& guard_any_unfilled()", "&& false",
              "driver_that_reads_bytes_that_never_came_does_not_hang", "ahead"),
    Safeguard("the exit that does not wait for its own thread", "copy/ahead/waits.c",
              "exit_follows_the_waits() && pthread_mutex_trylock(&waits.lock) == 0",
              "exit_follows_the_waits() || true",
              "ahead_signal_handler_exits_before_the_kernel_ends", "ahead"),
]


def copy_source(build):
    """With its objects and their dates, so that only what is changed is compiled."""
    tree = build / "safeguards"
    shutil.rmtree(tree, ignore_errors=True)
    for folder in "shim", "common", "schema", "packaging":
        shutil.copytree(ROOT / folder, tree / folder)
    shutil.copy(ROOT / "Makefile", tree)
    (tree / "build").mkdir()
    (tree / "build/deps").symlink_to(build / "deps")
    if build == ROOT / "build":  # the objects' lists of headers name that folder
        for folder in "shim", "common", "schema":
            shutil.copytree(build / "obj" / folder, tree / "build/obj" / folder)
    return tree


def build_without(safeguard, tree):
    file = tree / "shim" / safeguard.file
    source = file.read_text()
    if source.count(safeguard.text) != 1:
        sys.exit(f"shim/{safeguard.file} does not hold `{safeguard.text}` exactly once")
    file.write_text(source.replace(safeguard.text, safeguard.replacement))
    subprocess.run(["make", "-s", "-j2", "BUILD=build", "CFLAGS=-O1 -w", "LINT=shim",
                    "build/lib/libslipstream.so"], cwd=tree, check=True, stdout=subprocess.DEVNULL,
                   env={**os.environ, "MAKEFLAGS": ""})
    file.write_text(source)
    return (tree / "build/lib/libslipstream.so").rename(tree / f"{SAFEGUARDS.index(safeguard)}.so")


def judge(safeguard, weakened):
    """Returns a verdict's first word and its reason."""
    from tests.support import exactness
    name = safeguard.scenario
    words = {"tight": exactness.TIGHT, "ahead": exactness.AHEAD, "untraced": exactness.UNTRACED}
    settings = {key: value for word in safeguard.mode.split()
                for key, value in words.get(word, {}).items()}
    bare = exactness.run([name], False, True)[name]
    if "ahead" in safeguard.mode and not exactness.can_guard_pages():
        return "skipped", "without userfaultfd no download runs ahead"
    if exactness.pins_in_place(name) and exactness.in_place_obstacle(True):
        return "skipped", exactness.in_place_obstacle(True)
    if bare.said("skip"):
        return "skipped", bare.said("skip")[0]

    def run(**variables):
        return exactness.run([name], True, True, **settings, **variables)[name]

    if found := bare.failure or run().differs_from(bare):
        return "FAILED", f"{name} fails with the safeguard in place: {found}"
    for attempt in range(1, TRIES + 1):
        outcome = run(LD_PRELOAD=weakened, SIM_SEED=attempt, SCENARIO_SLOW_MS=100 * attempt)
        wrong_paths = outcome.wrong_paths() if "path" in safeguard.mode else []
        if found := outcome.differs_from(bare) or "\n".join(wrong_paths):
            return "noticed", f"{name}, run {attempt}: {found.splitlines()[-1]}"
    return "FAILED", f"{name} does not notice"


def main(build, word=""):
    build = Path(build).resolve()
    os.environ["TEST_BUILD"] = str(build)  # before tests.support is imported
    sys.path.insert(0, str(ROOT))
    chosen = [safeguard for safeguard in SAFEGUARDS if word in safeguard.name]
    tree = copy_source(build)
    counts = collections.Counter()
    with ThreadPoolExecutor(3) as pool:
        verdicts = [pool.submit(judge, each, build_without(each, tree)) for each in chosen]
        for safeguard, verdict in zip(chosen, verdicts):
            outcome, reason = verdict.result()
            counts[outcome] += 1
            print(f"{outcome}: {safeguard.name}\n    {reason}", flush=True)
    shutil.rmtree(tree)
    print(f"safeguards: {counts['noticed']} noticed when taken out, {counts['FAILED']} failed, "
          f"{counts['skipped']} skipped")
    return 1 if counts["FAILED"] or not chosen else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
