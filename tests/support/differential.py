"""Runs generated programs with and without the shim, and compares them."""
import collections
import dataclasses
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor

from tests.support.exactness import REWRITE_ALL, UNTRACED, can_guard_pages, copies_in, first_seed
from tests.support.harness import BUILD, environment

DIFFERENTIAL = BUILD / "tests/differential/differential"


@dataclasses.dataclass
class Batch:
    """Programs that share a process. Only `full` ones have memory that ends run-ahead."""
    first: int
    count: int
    buffer_kib: int
    kind: str
    settings: dict

    def arguments(self):
        return [str(word) for word in (self.first, self.count, self.buffer_kib, self.kind)]


def batches(small_count, large_count):
    """Six batches. Small buffers meet a ring as small; large ones cross the 2 MiB up to which an
    asynchronous upload must not wait."""
    small = {"SLIPSTREAM_PINNED_MEMORY": "256K"}
    large = {"SLIPSTREAM_PINNED_MEMORY": "16M", "SLIPSTREAM_LANDING_MEMORY": "4M"}
    result, first = [], (first_seed() - 1) * 100000
    for count, kib, settings in (small_count, 320, small), (large_count, 6000, large):
        for kind, share in ("full", count * 3 // 10), ("pinned", count // 2), ("plain", count // 5):
            result.append(Batch(first, share, kib, kind, settings))
            first += share
    return result


def run(batch, sim, mode):
    """`mode` is the shim's, or None for the bare driver."""
    settings = {**REWRITE_ALL, **batch.settings, "SLIPSTREAM_MODE": mode} if mode else {}
    if sim:
        settings["SIM_SEED"] = batch.first + len(mode or "")
    with tempfile.TemporaryDirectory(prefix="slipstream test ") as folder:
        done = subprocess.run([DIFFERENTIAL, *batch.arguments()], cwd=folder, text=True,
                              env=environment(shim=bool(mode), sim=sim, **settings),
                              capture_output=True, errors="replace", timeout=900)
        copies = copies_in(folder)
    done.paths = collections.Counter(row[3] for row in copies)
    done.deferred = collections.Counter(row[0] for row in copies if row[3].startswith("deferred"))
    done.repeat = " ".join([f"{name}={value}" for name, value in settings.items()]
                           + ["differential", *batch.arguments()])
    return done


def run_all(plan, sim, mode, at_once):
    with ThreadPoolExecutor(at_once) as pool:
        return list(pool.map(lambda batch: run(batch, sim, mode), plan))


def check_right(case, batch, done):
    lines = done.stdout.splitlines()
    seeds = [line.split()[0] for line in lines if not line.endswith(" right")]
    if done.returncode != 0 or seeds or len(lines) != batch.count:
        case.fail(f"{len(seeds)} programs failed, with seeds {seeds[:20]}; exit status "
                  f"{done.returncode}\n{done.repeat}\n{done.stderr[-6000:]}")


def check_agreement(case, plan, bare_runs, shim_runs):
    for batch, bare, under_shim in zip(plan, bare_runs, shim_runs):
        with case.subTest(under_shim.repeat):
            check_right(case, batch, under_shim)
            differing = [ours.split()[0] for ours, theirs in
                         zip(under_shim.stdout.splitlines(), bare.stdout.splitlines())
                         if ours != theirs]
            case.assertFalse(differing[:20], "these seeds differ from the bare driver")


def check_actions(case, plan, shim_runs):
    actions = collections.Counter()
    for under_shim in shim_runs:
        for path, count in under_shim.paths.items():
            actions[path.split("/")[0]] += count
    programs = sum(batch.count for batch in plan)
    print(f"{programs} generated programs, copies by action: {dict(actions)}")
    case.assertGreater(actions["staged"] + actions["deferred"], 3 * programs)
    case.assertGreater(actions["landed"] + actions["deferred"], programs // 50)


class Tests:
    """For a test case that sets `plan`, `sim` and `at_once`."""
    bare = None

    def bare_runs(self):
        type(self).bare = self.bare or run_all(self.plan, self.sim, None, self.at_once)
        return self.bare

    def compare(self, mode):
        runs = run_all(self.plan, self.sim, mode, self.at_once)
        check_agreement(self, self.plan, self.bare_runs(), runs)
        check_actions(self, self.plan, runs)
        return runs

    def test_bare_driver_matches_the_model(self):
        for batch, done in zip(self.plan, self.bare_runs()):
            with self.subTest(done.repeat):
                check_right(self, batch, done)

    def test_exact_mode_matches_the_bare_driver(self):
        self.assertFalse(any(done.deferred for done in self.compare("exact")))

    def test_untraced_exact_mode_matches_the_bare_driver(self):
        plan = [dataclasses.replace(batch, settings={**batch.settings, **UNTRACED})
                for batch in self.plan]
        check_agreement(self, plan, self.bare_runs(),
                        run_all(plan, self.sim, "exact", self.at_once))

    def test_untraced_ahead_mode_with_small_copies_left_alone_matches_the_bare_driver(self):
        plan = [dataclasses.replace(batch, settings={**batch.settings, **UNTRACED,
                                                     "SLIPSTREAM_MIN_SIZE": "64K"})
                for batch in self.plan]
        chosen = [i for i, batch in enumerate(plan) if batch.kind == "pinned"]
        plan, bare_runs = [plan[i] for i in chosen], [self.bare_runs()[i] for i in chosen]
        check_agreement(self, plan, bare_runs, run_all(plan, self.sim, "ahead", self.at_once))

    def test_ahead_mode_matches_the_bare_driver(self):
        runs = self.compare("ahead")
        paths = sum((done.paths for batch, done in zip(self.plan, runs) if batch.kind != "full"),
                    collections.Counter())
        rewritten = sum(count for path, count in paths.items() if not path.startswith("passed"))
        print(f"without managed memory, {paths['deferred']} of {rewritten} rewritten copies "
              f"({paths['deferred'] / rewritten:.0%}) had their wait dropped")
        self.assertGreater(paths["deferred"], rewritten // 50)
        for batch, done in zip(self.plan, runs):
            if batch.kind == "plain":
                with self.subTest(done.repeat):
                    self.check_deferred(done.deferred, batch.count // 10)
        # Together: these keep most waits, and on a shared GPU the large ones may keep all.
        self.check_deferred(sum((done.deferred for batch, done in zip(self.plan, runs)
                                 if batch.kind == "pinned"), collections.Counter()), 1)

    def check_deferred(self, deferred, least):
        self.assertGreater(deferred["h2d"], least)
        if can_guard_pages():
            self.assertGreater(deferred["d2h"], least)
