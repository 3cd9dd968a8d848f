"""Three multiprocessing children each copy; with "parent", the parent does so first."""
import multiprocessing
import sys

from tests.hosts.driver import round_trip

if __name__ == "__main__":
    if "parent" in sys.argv:
        round_trip(4)
    context = multiprocessing.get_context(sys.argv[1])
    children = [context.Process(target=int if "idle" in sys.argv else round_trip, args=(count,))
                for count in (1, 2, 3)]
    for child in children:
        child.start()
    for child in children:
        child.join()
    sys.exit(any(child.exitcode for child in children))
