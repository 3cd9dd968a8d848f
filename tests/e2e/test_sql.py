"""`slipstream sql` reads and never writes, and docs/schema.md tells the truth."""
import json
import os
import re
import sqlite3
from contextlib import closing

from tests.support.foreign import kineto_document
from tests.support.harness import ROOT, Case, query
from tests.support.traces import MIB, code, write_example

MANUAL = (ROOT / "docs/schema.md").read_text()
ANSWERS = [
    [(0, 0.2, 16.7, 25.0)],
    [(0, "d2h", 20.9, 41.9), (0, "h2d", 41.9, 10.5)],
    [("passed", "mode_off", 4, 24 * MIB)],
    [("d2h", "pinned", 8 * MIB, 2, 41.9), ("h2d", "pageable", 4 * MIB, 2, 10.5)],
    [("0x1000", 2, 4 * MIB)],
    [("copy", "/src/app.cu", 10, 2, 0.812), ("context_sync", "/src/app.cu", 13, 2, 0.39),
     ("copy", "/src/app.cu", 12, 2, 0.004), ("kernel", None, None, 2, 0.004)],
    [("_Z4workv", 2, 0.8)],
    [("step 0", 2, 12 * MIB), ("step 1", 2, 12 * MIB)],
    [(0, "_Z4workv", 600.0)],
    [("calls_dropped", 7)],
]


class Sql(Case):
    def setUp(self):
        super().setUp()
        self.path = write_example(self.dir / "t.db")

    def rows(self, sql, trace="t.db"):
        return [tuple(row.values())
                for row in json.loads(self.slipstream("sql", "-fjson", trace, sql).stdout)]

    def test_the_manuals_ten_queries(self):
        with closing(sqlite3.connect(self.path)) as db, db:
            db.execute("INSERT INTO gaps (kind, records) VALUES (?, 7)",
                       [code("gap", "calls_dropped")])
        queries = re.findall(r"```sql\n(.*?)```", MANUAL, re.S)
        self.assertEqual(len(queries), len(ANSWERS))
        for sql, answer in zip(queries, ANSWERS):
            self.assertCountEqual(self.rows(sql), answer, sql)
            self.assertCountEqual(query(self.path, sql), answer, sql)

    def test_the_manual_names_every_table_and_column(self):
        tables = json.loads(self.slipstream("sql", "-fjson", "--tables", "t.db").stdout)
        self.assertCountEqual([table["name"] for table in tables],
                              re.findall(r"^\| `(\w+)` \|", MANUAL, re.M))
        for table in tables:
            row = re.search(rf"^\| `{table['name']}` \|.*", MANUAL, re.M)[0]
            if table["name"] != "program_copies":
                self.assertEqual([name for name in table["columns"].split(", ")
                                  if f"`{name}`" not in row], [], table["name"])

    def test_formats(self):
        sql = "select -1 as a, 0.5 as b, '=x' as c, null as d, x'00ff' as e"
        self.assertEqual(self.rows(sql), [(-1, 0.5, "=x", None, "00ff")])
        self.assertEqual(self.slipstream("sql", "-fcsv", "t.db", sql).stdout,
                         "a,b,c,d,e\n-1,0.5,'=x,,00ff\n")
        self.assertEqual(self.slipstream("sql", "t.db", sql).stdout,
                         " a    b  c      d     e\n-1  0.5  =x  NULL  00ff\n")

    def test_a_query_from_stdin_with_a_byte_order_mark_and_crlf(self):
        done = self.slipstream("sql", "t.db", encoding="utf-8",
                               input="\ufeffselect count(*) n\r\nfrom kernels; -- two\r\n")
        self.assertEqual(done.stdout.split(), ["n", "2"])

    def test_table_valued_functions(self):
        self.assertEqual(self.rows("select sum(value) from json_each('[1, 2]')"), [(3,)])

    def test_another_tools_trace(self):
        (self.dir / "k.json").write_text(json.dumps(kineto_document()))
        self.assertEqual(self.rows("select overlap_ns from overlap_summary", "k.json"),
                         [(100_000,)])
        self.slipstream("sql", "k.json", "delete from kernels", status=2)

    def test_nothing_is_written(self):
        before = self.path.read_bytes()
        for sql in ("delete from kernels", "drop table gaps", "attach 'new.db' as new", "vacuum",
                    "vacuum into 'copy.db'", "pragma user_version = 9", "pragma query_only = 0",
                    "pragma journal_mode = wal", "create temp table t (a)", "commit",
                    "update sqlite_master set sql = ''", "select load_extension('x')",
                    "select 1; delete from kernels", "select nothing", "", " -- comment"):
            done = self.slipstream("sql", "t.db", sql, status=2)
            self.assertEqual((done.stdout, len(done.stderr.splitlines())), ("", 1), sql)
        self.assertEqual((os.listdir(self.dir), self.path.read_bytes()), (["t.db"], before))
