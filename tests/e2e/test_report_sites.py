"""Raw stacks become the program's own function and line, as far as its binary still tells."""
import json
import os
import re
import select
import shutil
import socket

from tests.support.harness import BUILD, ROOT, Case, environment, query
from tests.support.traces import Trace

LOAD_ADDRESS = 0x55550000000
LINES = {match[1]: number for number, line
         in enumerate((ROOT / "tests/sites/caller.c").read_text().splitlines(), 1)
         if (match := re.search(r"site: (\w+)", line))}
FUNCTIONS = ["main", "inlined_upload", "cudaMemcpyChecked"]
RUNTIME_FRAMES = 3


class Sites(Case):
    def setUp(self):
        super().setUp()
        self.program = shutil.copy(BUILD / "tests/sites/caller", self.dir / "my app")
        self.stacks = [[int(word) for word in line.split()]
                       for line in self.execute(self.program).stdout.splitlines()]
        self.offsets = [stack[RUNTIME_FRAMES] for stack in self.stacks]
        self.build_id = re.search(r"Build ID: (\w+)",
                                  self.execute("readelf", "-n", self.program).stdout)[1]

    def sites(self, **options):
        with Trace(self.dir / "t.db") as trace:
            trace.add("modules", id=1, path=str(self.program), load_address=LOAD_ADDRESS,
                      build_id=self.build_id)
            for number, stack in enumerate(self.stacks):
                for depth, offset in enumerate(stack):
                    trace.add("stack_frames", stack_id=number, depth=depth, module_id=1,
                              address=LOAD_ADDRESS + offset)
                t = 1000 * number + 10
                trace.copy((t, t + 900 - 100 * number), memory="pageable", stack_id=number)
        return self.read_sites("t.db", **options)

    def read_sites(self, name, **options):
        done = self.slipstream("report", "--format=json", name, **options)
        return json.loads(done.stdout)["findings"][0]["sites"]

    def check_lines(self, sites):
        self.assertEqual([site["site"] for site in sites],
                         [f"{name} at caller.c:{LINES[name]}" for name in FUNCTIONS])

    def test_with_debugging_information(self):
        self.check_lines(self.sites())

    def test_with_the_runtimes_inner_symbols_stripped(self):
        self.execute("objcopy", "-N", "libcudart_static_0123abcd", "-N", "__cudart512",
                     self.program)
        self.check_lines(self.sites())

    def test_without_an_index_of_addresses(self):
        self.execute("objcopy", "-R", ".debug_aranges", self.program)
        self.check_lines(self.sites())

    def test_with_a_separate_debug_file(self):
        self.execute("objcopy", "--only-keep-debug", self.program, "app.debug")
        self.execute("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", self.program)
        self.check_lines(self.sites())

    def test_with_symbols_only(self):
        self.execute("objcopy", "--strip-debug", self.program)
        self.assertEqual([site["site"] for site in self.sites()][:2],
                         [f"main in my app+{offset:#x}" for offset in self.offsets[:2]])

    def test_stripped_and_without_asking_a_server(self):
        self.execute("objcopy", "--strip-all", self.program)
        with socket.create_server(("127.0.0.1", 0)) as server:
            sites = self.sites(env=environment(
                DEBUGINFOD_URLS=f"http://127.0.0.1:{server.getsockname()[1]}",
                DEBUGINFOD_TIMEOUT=1, DEBUGINFOD_CACHE_PATH=self.dir / "cache"))
            self.assertEqual(select.select([server], [], [], 0)[0], [])
        self.assertEqual([site["site"] for site in sites],
                         [f"my app+{offset:#x}" for offset in self.offsets])

    def test_a_rebuilt_binary_gives_no_wrong_line(self):
        self.build_id = self.build_id[::-1]
        self.assertEqual({(site["function"], site["line"]) for site in self.sites()},
                         {(None, None)})

    def test_a_module_that_is_a_pipe_is_not_opened(self):
        self.program.unlink()
        os.mkfifo(self.program)
        self.assertEqual(self.sites()[0]["module"], str(self.program))

    def test_import_keeps_the_names_for_another_machine(self):
        self.sites()
        self.slipstream("import", "-o", "named.db", "t.db")
        self.program.unlink()
        self.assertEqual(query(self.dir / "named.db", "SELECT function FROM intercepted_copies"),
                         [(name,) for name in FUNCTIONS])
        self.check_lines(self.read_sites("named.db"))
