"""No correct program can tell that the shim is there: the scenarios, on the simulated driver."""
import os
from concurrent.futures import ThreadPoolExecutor

from tests.support import exactness
from tests.support.exactness import AHEAD, REWRITE_ALL, SCENARIOS, TIGHT, UNTRACED
from tests.support.harness import SHIM, Case, environment, query

# The simulated device's memory is the host's, and this one would take 8 GiB of it.
GPU_ONLY = {"copy_is_larger_than_4_gib"}


class Scenarios(Case):
    def check(self, name):
        def start(shim, seed, **variables):
            return pool.submit(lambda: exactness.run(
                [name], shim, True, SIM_SEED=exactness.first_seed() + seed, **variables)[name])

        with ThreadPoolExecutor() as pool:
            runs = {"bare": start(False, 0, SCENARIO_SLOW_MS=5),
                    "exact": start(True, 0),
                    "tight": start(True, 1, SCENARIO_SLOW_MS=10, **TIGHT),
                    "ahead": start(True, 2, **AHEAD),
                    "untraced": start(True, 3, SCENARIO_SLOW_MS=10, **UNTRACED)}
        exactness.check(self, name, {label: run.result() for label, run in runs.items()}, sim=True)


exactness.add_tests(Scenarios, exactness.scenarios().keys() - GPU_ONLY)


class Defaults(Case):
    """With the sizes and thread counts that users get."""

    def check(self, name):
        exactness.check_with_defaults(self, name, sim=True)


exactness.add_tests(Defaults, exactness.WITH_DEFAULTS)


class Traced(Case):
    """What a scenario leaves in the trace and on stderr."""

    def scenario(self, name, preexec_fn=None, status=0, **variables):
        env = environment(shim=True, sim=True,
                          **{**REWRITE_ALL, **exactness.settings_of(name), **variables})
        return self.execute(SCENARIOS, name, env=env, preexec_fn=preexec_fn, status=status)

    def rows(self, sql):
        return [row for trace in sorted(self.dir.glob("*.db")) for row in query(trace, sql)]

    def paths(self):
        return [row[3] for row in exactness.copies_in(self.dir)]

    def gaps(self):
        return dict(self.rows("SELECT name, since_ns FROM gaps "
                              "JOIN enum_values ON enum = 'gap' AND value = kind"))

    def assert_warned_once(self, done):
        self.assertEqual(len(done.stderr.splitlines()), 1, done.stderr)

    def test_landing_memory_is_capped(self):
        self.scenario("upload_larger_than_the_landing_memory", SLIPSTREAM_LANDING_MEMORY="8M",
                      SCENARIO_SLOW_MS=1000)
        self.assertEqual(self.rows("SELECT max(landed_bytes) FROM copy_calls"), [(8 << 20,)])

    def test_without_pinned_memory_copies_pass_and_it_says_so_once(self):
        self.assert_warned_once(self.scenario("round_trips", SIM_FAIL_NAME="cuMemHostRegister_v2"))
        self.assertEqual(self.paths(), ["passed/no_resources"] * 6)

    def test_without_streams_copies_pass_and_it_says_so_once(self):
        self.assert_warned_once(self.scenario("round_trips", SIM_FAIL_NAME="cuStreamCreate"))
        self.assertEqual(self.paths(), ["passed/no_resources"] * 6)

    def test_without_device_memory_copies_are_staged_and_it_says_so_once(self):
        self.assert_warned_once(
            self.scenario("round_trips", SIM_FAIL_NAME="cuMemCreate", SCENARIO_SLOW_MS=400))
        self.assertIn("staged/no_landing_memory", self.paths())
        self.assertEqual([path.split("/")[0] for path in self.paths()], ["staged"] * 6)

    def test_without_userfaultfd_downloads_wait_and_it_says_how_to_get_it(self):
        done = self.scenario("ahead_loop_reads_results_a_round_later",
                             preexec_fn=exactness.forbid_userfaultfd, SCENARIO_SLOW_MS=200,
                             **AHEAD)
        self.assert_warned_once(done)
        self.assertIn("vm.unprivileged_userfaultfd", done.stderr)
        downloads = {row[3] for row in exactness.copies_in(self.dir) if row[0] == "d2h"}
        self.assertEqual(downloads, {"staged/no_userfaultfd"})

    def test_without_process_vm_readv_a_program_with_a_fault_handler_is_left_alone(self):
        self.assert_warned_once(self.scenario(
            "writes_to_the_source_are_tracked_and_there_are_none",
            preexec_fn=exactness.forbid_copying_between_processes))
        self.assertEqual(self.paths()[-2:], ["passed/protected_memory"] * 2)

    def need_guards(self):
        if not exactness.can_guard_pages():
            self.skipTest("without userfaultfd no download runs ahead")

    def test_page_that_cannot_be_put_back_is_not_given_up_in_silence(self):
        self.need_guards()
        done = self.scenario("ahead_memory_is_freed_after_the_copy", status=None,
                             preexec_fn=exactness.forbid_supplying_pages, **AHEAD)
        self.assertRegex(done.stderr, r"(?m)^slipstream.* page")

    def test_no_stacks_defers_the_same_downloads(self):
        self.need_guards()
        name, settings = "ahead_site_that_reads_at_once_stops_deferring", {
            "SLIPSTREAM_STACKS": "off", **AHEAD}
        outcome = exactness.run([name], True, True, **settings)[name]
        exactness.check_paths(self, name, outcome, True, **settings)

    def test_future_function_is_named_once_when_it_is_called(self):
        for name, function in (("future_function_comes_from_the_resolver", "cuFutureDownload"),
                               ("future_version_comes_from_the_resolver", "cuMemcpyDtoHAsync"),
                               ("future_function_comes_from_dlsym", "cuFutureDownload"),
                               ("future_version_is_linked_after_cuda_starts", "cuMemcpyDtoHAsync")):
            with self.subTest(name):
                done = self.scenario(name)
                self.assert_warned_once(done)
                self.assertIn(function, done.stderr)
        self.assertEqual(self.scenario("future_functions_are_only_looked_up").stderr, "")

    def test_future_function_is_linked_from_the_start(self):
        done = self.scenario("future_function_is_linked_before_cuda_starts",
                             LD_PRELOAD=f"{SHIM}:libfuture_caller.so")
        self.assert_warned_once(done)
        self.assertIn("staged/unknown_call", self.paths())

    def test_reader_of_missing_bytes_is_told_why_it_is_stopped(self):
        self.need_guards()
        done = self.scenario("reader_of_bytes_that_never_came_is_stopped", SCENARIO_SLOW_MS=200,
                             **AHEAD)
        self.assertIn("never got its bytes", done.stderr)

    def test_forked_children_add_no_rows_and_no_trace(self):
        self.scenario("fork_while_a_thread_copies")
        self.assertEqual(self.rows("SELECT clean_exit FROM processes"), [(1,)])
        self.assertEqual(self.rows("SELECT count(*) FROM kernels"), [(2,)])
        self.assertEqual(self.rows("PRAGMA integrity_check"), [("ok",)])

    def test_child_that_starts_cuda_has_its_own_trace(self):
        self.scenario("fork_before_cuda_starts")
        self.assertEqual(self.rows("SELECT count(*) FROM copy_calls"), [(2,), (2,)])

    def test_trace_keeps_what_it_had_when_another_profiler_starts(self):
        self.scenario("other_profiler_starts_later")
        (kernels, last_end_ns), = self.rows("SELECT count(*), max(end_ns) FROM kernels")
        self.assertEqual(kernels, 1)
        self.assertGreaterEqual(self.gaps()["other_profiler"], last_end_ns)
        self.assertEqual(len(self.paths()), 8)

    def test_trace_says_that_another_profiler_came_first(self):
        self.scenario("other_profiler_starts_first")
        self.assertIn("other_profiler", self.gaps())
        self.assertEqual(self.rows("SELECT count(*) FROM kernels"), [(0,)])

    def shim_threads(self, **options):
        done = self.scenario("shim_installs_no_handlers_and_its_threads_block_signals",
                             SLIPSTREAM_TRACE="off", **options)
        return int(done.stdout.split("threads ")[1].split()[0])

    def test_workers_fit_the_affinity_and_the_ranks_on_the_node(self):
        cores = os.sched_getaffinity(0)
        alone = self.shim_threads(SLIPSTREAM_THREADS=1)
        self.assertEqual(self.shim_threads(SLIPSTREAM_THREADS=3), alone + 2)
        self.assertEqual(self.shim_threads(
            SLIPSTREAM_THREADS="auto", preexec_fn=lambda: os.sched_setaffinity(0, [min(cores)])),
            alone)
        self.assertEqual(self.shim_threads(SLIPSTREAM_THREADS="auto", LOCAL_WORLD_SIZE=len(cores)),
                         alone)

    def test_verify_is_silent_when_all_is_well(self):
        self.assertEqual(self.scenario("round_trips", SLIPSTREAM_VERIFY="on").stderr, "")
        self.assertEqual({path.split("/")[0] for path in self.paths()} - {"landed"}, {"staged"})
        self.assertGreater(self.rows("SELECT count(*) FROM copies JOIN enum_values "
                                     "ON enum = 'role' AND value = role AND name = 'verify'"),
                           [(0,)])

    def test_verify_catches_and_mends_a_corrupt_dma(self):
        """The scenario checks its bytes, so without the mending it fails."""
        env = environment(shim=True, sim=True, SIM_CORRUPT_DMA=1, SLIPSTREAM_TRACE="off",
                          **REWRITE_ALL)
        self.execute(SCENARIOS, "every_path_once", env=env, status=1)
        for dma in range(1, 1000):
            done = self.scenario("every_path_once", SLIPSTREAM_VERIFY="on", SIM_CORRUPT_DMA=dma,
                                 SCENARIO_SLOW_MS=2)
            if "corrupted a DMA" not in done.stderr:
                break
            self.assertGreater(len(done.stderr.splitlines()), 1, f"DMA {dma}: no warning")
        self.assertGreater(dma, 4)
        failed = {row[0] for row in exactness.copies_in(self.dir) if "verify_failed" in row[3]}
        self.assertEqual(failed, {"h2d", "d2h"})

    def test_verify_leaves_an_upload_that_must_not_wait_to_the_driver(self):
        self.scenario("kernel_waits_for_a_flag_set_after_a_small_upload", SLIPSTREAM_VERIFY="on")
        uploads = {row[3] for row in exactness.copies_in(self.dir) if row[0] == "h2d"}
        self.assertEqual(uploads, {"passed/unverifiable"})

    def test_verify_reads_back_and_mends_copies_that_ran_ahead(self):
        """In each scenario the first DMA is the deferred copy's."""
        self.need_guards()
        settings = {"SLIPSTREAM_VERIFY": "on", **AHEAD}
        for name in ("ahead_unordered_stream_reads_what_was_uploaded",
                     "ahead_memory_is_freed_after_the_copy"):
            with self.subTest(name):
                outcome = exactness.run([name], True, True, **settings)[name]
                exactness.check_paths(self, name, outcome, True, **settings)
                self.assertEqual(outcome.stderr, "")
                done = self.scenario(name, SIM_CORRUPT_DMA=1, SCENARIO_SLOW_MS=300, **settings)
                self.assertRegex(done.stderr, r"(?m)^slipstream.*verify")

    def test_verify_finds_a_kernel_that_reaches_pinned_memory_unseen(self):
        done = self.scenario("ahead_pinned_address_lies_deep_in_a_table", SCENARIO_SLOW_MS=1000,
                             SLIPSTREAM_VERIFY="on", **AHEAD)
        self.assertRegex(done.stderr, r"(?m)^slipstream.*verify: pinned memory changed")
        self.assertEqual(self.scenario("ahead_idle_pinned_memory_keeps_no_wait",
                                       SLIPSTREAM_VERIFY="on", **AHEAD).stderr, "")

    def test_without_userfaultfd_uploads_still_run_ahead(self):
        self.scenario("ahead_many_uploads_land_under_one_kernel", SCENARIO_SLOW_MS=1000,
                      preexec_fn=exactness.forbid_userfaultfd, **AHEAD)
        self.assertIn("deferred", self.paths())

    def test_downloads_wait_where_many_mappings_are_slow_to_search(self):
        self.need_guards()
        name = "ahead_process_has_many_mappings"
        self.scenario(name, preexec_fn=exactness.forbid_querying_mappings, **AHEAD)
        self.assertEqual(self.paths()[-1], "staged/many_mappings")
