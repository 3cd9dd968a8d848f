"""Reads a preprocessed cuda.h and prints a header that lists each export and its arity."""
import re
import sys

DECLARATION = re.compile(r"CUresult\s+(cu\w+)\s*\(([^;{]*)\)\s*;")

arities = {name: 0 if parameters.strip() == "void" else parameters.count(",") + 1
           for name, parameters in DECLARATION.findall(sys.stdin.read())}
print("#define DRIVER_API(X) \\")
for name, arity in sorted(arities.items()):
    print(f"    X({name}) /* {arity} */ \\")
print()
