"""Writes one small valid file of each format into a folder: seed.py SLIPSTREAM FOLDER."""
import gzip
import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from tests.support import foreign


def main(slipstream, folder):
    folder.mkdir(parents=True, exist_ok=True)
    text = json.dumps(foreign.kineto_document(), separators=(",", ":")).encode()
    (folder / "kineto").write_bytes(text)
    (folder / "kineto.gz").write_bytes(gzip.compress(text, mtime=0))
    (folder / "nsys").unlink(missing_ok=True)
    foreign.write_nsys(folder / "nsys")
    subprocess.run([slipstream, "import", folder / "nsys", "-o", folder / "ours", "--force"],
                   check=True)
    # Small pages leave the fuzzer less empty space to mutate.
    with closing(sqlite3.connect(folder / "ours")) as db:
        db.executescript("DELETE FROM enum_values; PRAGMA page_size = 512; VACUUM")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
