"""The page watcher counts registrations, and tells every subscriber."""
from tests.support.exactness import can_guard_pages, kernel_switches_modes
from tests.support.harness import BUILD, Case


def both(*events):
    return "".join(f" first:{event} second:{event}" for event in events)


class Watcher(Case):
    def test_a_page_is_watched_until_its_last_removal_wherever_it_moves(self):
        if not can_guard_pages():
            self.skipTest("no userfaultfd")
        gap = "" if kernel_switches_modes() else " first:gap:9-10"
        self.assertEqual(self.execute(BUILD / "tests/watch/subscribers").stdout.splitlines(), [
            "read",  # added once and removed once
            "read" + both("fault:2-3"),  # added twice and removed once
            "madvise" + both("discarded:3-4"),
            "mremap" + both("moved:4-6", "unmapped:4-6"),
            "read" + both("fault:12-13"),  # its count of 2 moved with it
            "read",
            "mmap" + both("unmapped:6-7"),
            "read",  # the old mapping's count ended with it
            "read",  # a page that is only followed does not fault
            "read" + gap + both("fault:9-10"),  # until it is added too
            "madvise" + both("discarded:9-10"),  # and is still followed after its removal
            "read",
            "mremap" + both("moved:10-11", "unmapped:10-11"),
            "madvise",  # but not at a new place
            "madvise" + both("discarded:9-10"),  # its stretch is needed
            "madvise",  # this one's is not
        ])
