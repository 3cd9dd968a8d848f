"""Checks that includes run one way: python3 .ci/check_layers.py [ROOT].

A file may include only its own layer and those below it, and modules (x.c with x.h) may not include
each other in a circle.
"""
import graphlib
import re
import sys
from pathlib import Path

# Each product from the top down. Folders on one line may not include each other. A folder that is
# not listed belongs to the nearest one around it.
SHARED = ["common/live", "schema", "common/host", "common"]
PRODUCTS = [
    ["shim/hook",
     "shim",
     "shim/copy",
     "shim/copy/strategy",
     "shim/copy/ahead shim/copy/admit shim/copy/inplace",
     "shim/copy/device",
     "shim/copy/host",
     "shim/copy/transfer",
     "shim/trace shim/events",
     "shim/cuda",
     "shim/watch",
     "shim/base",
     *SHARED],
    ["analyzer",
     "analyzer/cmd",
     "analyzer/compare analyzer/predict analyzer/doctor analyzer/live",
     "analyzer/output/html",
     "analyzer/output analyzer/launch",
     "analyzer/analysis/jobs",
     "analyzer/analysis/explain",
     "analyzer/analysis/measure",
     "analyzer/model",
     "analyzer/import",
     "analyzer/base",
     *SHARED],
]

LAYERS = {folder for product in PRODUCTS for line in product for folder in line.split()}
ALLOWED = {(upper, lower) for product in PRODUCTS for depth, line in enumerate(product)
           for upper in line.split() for lower in [upper, *" ".join(product[depth + 1:]).split()]}


def layer_of(path: Path) -> str | None:
    return next((str(folder) for folder in path.parents if str(folder) in LAYERS), None)


def read_includes(root: Path) -> list[tuple[Path, Path]]:
    """Each (file, header). The compiler looks beside the file first, and then in the root."""
    includes = []
    for top in sorted({layer.split("/")[0] for layer in LAYERS}):
        for path in sorted((root / top).rglob("*.[chS]")):
            for name in re.findall(r'^\s*#\s*include\s*"(.+?)"', path.read_text(), re.MULTILINE):
                header = path.parent / name if (path.parent / name).exists() else root / name
                includes.append((path.relative_to(root), header.resolve().relative_to(root)))
    return includes


def find_circle(includes: list[tuple[Path, Path]]) -> list[str]:
    modules: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
    for path, header in includes:
        user, used = str(path.with_suffix("")), str(header.with_suffix(""))
        if user != used:
            modules.add(used, user)
    try:
        modules.prepare()
    except graphlib.CycleError as error:
        return list(error.args[1])
    return []


def main() -> int:
    includes = read_includes(Path(sys.argv[1] if len(sys.argv) > 1 else ".").resolve())
    errors = [f"{path}: includes {header}, which is not in a layer below {layer_of(path)}"
              for path, header in includes if (layer_of(path), layer_of(header)) not in ALLOWED]
    if circle := find_circle(includes):
        errors.append("modules include each other in a circle: " + " -> ".join(circle))
    for error in errors:
        print(error, file=sys.stderr)
    if errors:
        print("The layers are listed in .ci/check_layers.py.", file=sys.stderr)
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main())
