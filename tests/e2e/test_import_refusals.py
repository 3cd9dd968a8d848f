"""Bad input gets one line and status 2, is never changed, and leaves nothing behind."""
import gzip
import os
import random
import sqlite3
from contextlib import closing

from tests.support.foreign import nsys_tables, work, write_kineto, write_nsys
from tests.support.harness import Case


class Refusals(Case):
    def refused(self, name, words):
        before = {path: path.is_file() and path.read_bytes() for path in self.dir.iterdir()}
        done = self.slipstream("import", name, "-o", "out.db", status=2)
        self.assertIn(words, done.stderr)
        self.assertIn(name, done.stderr)
        self.assertEqual((done.stdout, len(done.stderr.splitlines())), ("", 1))
        self.assertEqual({path: path.is_file() and path.read_bytes()
                          for path in self.dir.iterdir()}, before)

    def test_by_content(self):
        text = write_kineto(self.dir / "good.json").read_bytes()
        packed = gzip.compress(text)
        export = write_nsys(self.dir / "good.sqlite").read_bytes()
        cases = [
            (b"", "is empty"),
            (b"time,bytes\n1,2\n", "is no trace"),
            (b"NVIDIA Tegra Profiler Report 2025@1", "nsys export --type sqlite"),
            (text.decode().encode("utf-16"), "iconv"),
            (b"PK\x03\x04", "unpack it"),
            (b'{"name": "other"}', "traceEvents"),
            (b'{"traceEvents": []}', "ProfilerActivity.CUDA"),
            (b'{"traceEvents": [\n\n{"ts": oops}]}', "line 3 is not valid JSON"),
            (text + text, "not valid JSON"),
            (text[:len(text) // 2], "cut short"),
            (packed[:-4], "cut short"),
            (packed[:-8] + bytes(4) + packed[-4:], "gzip data is damaged"),
            (gzip.compress(export), "gunzip"),
            (export[:50], "cut short"),
            (export[:len(export) // 2], "cut short"),
            (b"[" * 65 + b"]" * 65, "limit of 64 levels"),
            (b'["' + b"x" * (10 << 20) + b'"]', "limit of 8 MiB"),
            (gzip.compress(b"[") + gzip.compress(b'"' + b"x" * (1 << 20) + b'",') * 100,
             "limit of 200 times"),
        ]
        for content, words in cases:
            with self.subTest(words):
                (self.dir / "bad input").write_bytes(content)
                self.refused("bad input", words)

    def test_what_is_no_file(self):
        os.mkfifo(self.dir / "fifo")
        (self.dir / "logs").mkdir()
        self.refused("fifo", "pipe")
        self.refused("logs", "folder")
        self.refused("absent", "No such file")

    def test_records_that_cannot_be_placed(self):
        write_kineto(self.dir / "device.json", [work("kernel", "k", 1, 1, device=-3)])
        write_kineto(self.dir / "size.json", [work("gpu_memcpy", "Memcpy", 1, 1, bytes=-1)])
        self.refused("device.json", "no valid device")
        self.refused("size.json", "negative size")

    def test_other_databases(self):
        write_nsys(self.dir / "shop", {"processes": [{"pid": 1}]})
        write_nsys(self.dir / "cpu only", {"StringIds": nsys_tables()["StringIds"]})
        self.refused("shop", "neither a Slipstream trace nor")
        self.refused("cpu only", "--trace=cuda")

    def test_an_endless_view_is_never_run(self):
        with closing(sqlite3.connect(self.dir / "view")) as db:
            db.execute("""CREATE VIEW CUPTI_ACTIVITY_KIND_KERNEL AS WITH RECURSIVE n(start) AS
                          (SELECT 1 UNION ALL SELECT start + 1 FROM n) SELECT * FROM n""")
        self.refused("view", "neither")

    def test_a_read_only_folder_stays_as_it_is(self):
        folder = self.dir / "read only ?#%"
        folder.mkdir()
        sources = [write_nsys(folder / "t.sqlite"), write_kineto(folder / "t.json")]
        folder.chmod(0o555)
        self.addCleanup(folder.chmod, 0o755)
        stamps = [path.stat().st_mtime_ns for path in (folder, *sources)]
        for source in sources:
            self.assertEqual(self.report(source)["devices"][0]["copies"], 2)
        self.assertEqual([path.stat().st_mtime_ns for path in (folder, *sources)], stamps)

    def test_seeded_damage_is_read_or_refused(self):
        self.slipstream("import", write_kineto(self.dir / "t.json"))
        write_nsys(self.dir / "t.sqlite")
        rng = random.Random(1)
        statuses = set()
        for name in ("t.json", "t.sqlite", "t.db"):
            original = (self.dir / name).read_bytes()
            used = [i for i, byte in enumerate(original) if byte not in b"\0 "]
            for number in range(40):
                damaged = bytearray(original)
                for place in rng.sample(used, rng.choice((1, 2, 8))):
                    damaged[place] = rng.choice((rng.randrange(256), rng.choice(b"0129-e"), 255))
                (self.dir / "damaged").write_bytes(damaged)
                done = self.slipstream("report", "damaged", status=None)
                self.assertIn(done.returncode, (0, 2), f"{name}, mutation {number}")
                self.assertTrue(done.stderr if done.returncode else done.stdout)
                statuses.add(done.returncode)
        self.assertEqual(statuses, {0, 2})
