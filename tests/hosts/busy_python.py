"""Uses sqlite3, threads and a C++ extension, and prints what it gets. With "cuda", it first copies
through the driver, so that the shim's own SQLite and unwinder are at work beside these."""
import ctypes
import signal
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.hosts.driver import round_trip


def work(number):
    db = sqlite3.connect(":memory:")
    db.execute("CREATE TABLE t (n)")
    db.executemany("INSERT INTO t VALUES (?)", [(n,) for n in range(100 * number)])
    return db.execute("SELECT count(*), sqlite_source_id() FROM t").fetchone(), \
        ctypes.CDLL(sys.argv[1]).unwind_twice()


if "cuda" in sys.argv:
    round_trip()
with ThreadPoolExecutor(4) as pool:
    print(list(pool.map(work, range(8))))
print([signal.getsignal(number) for number in sorted(signal.valid_signals())])
print([hasattr(ctypes.CDLL(None), name) for name in ("unw_backtrace", "lzma_code", "sqlite3_open")])
