"""Calls each hooked function of the echo driver by one route, and prints what went astray.

    echo_caller.py export|dlsym|cuGetProcAddress[_v2] cold|started HEADER NAME=OFFSET...
"""
import ctypes
import json
import mmap
import os
import re
import sys
from pathlib import Path

WORDS = 12
ERROR_UNKNOWN = 999
Function = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_size_t] * WORDS)


class Entry(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char_p), ("arguments", ctypes.c_size_t * WORDS)]


def distinct_arguments():
    """Each is a valid pointer to zeroes, a count that stays inside them, and fits an int."""
    libc = ctypes.CDLL(None)
    libc.mmap.restype = ctypes.c_size_t
    base = libc.mmap(ctypes.c_size_t(1 << 16), ctypes.c_size_t(2 << 20), 3,
                     mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, ctypes.c_size_t(0))
    assert base < 1 << 18, "no low memory"
    return [base + 1032 * (i + 1) for i in range(WORDS)]


def take_log(driver):
    log = ctypes.POINTER(Entry)()
    return [(log[i].name.decode(), list(log[i].arguments))
            for i in range(driver.echo_take_log(ctypes.byref(log)))]


def resolve(driver, resolver, name):
    base, version, per_thread = re.fullmatch(r"(.*?)(?:_v(\d))?(_ptds|_ptsz)?", name).groups()
    version, flags = 13000 + int(version or 1), 2 if per_thread else 1
    address, status = ctypes.c_void_p(), ctypes.c_int()
    take_log(driver)
    getattr(driver, resolver)(base.encode(), ctypes.byref(address), version,
                              ctypes.c_uint64(flags), ctypes.byref(status))
    asked = [(who, words[2] & 0xffffffff, words[3]) for who, words in take_log(driver)]
    assert asked == [(resolver, version, flags)], (name, asked)
    return address.value


def compared_words(name, arity):
    """An IPC handle is passed by value: on the stack on x86-64, elsewhere as a copy's address."""
    if not name.startswith("cuIpcOpen"):
        return range(arity)
    return [*range(arity - 1), *range(6, WORDS)] if os.uname().machine == "x86_64" else [0]


def shim_address():
    """dlsym would hide an export where the program could not have found the driver's."""
    maps = Path("/proc/self/maps").read_text()
    return int(re.search(r"^(\w+)-.*libslipstream.so$", maps, re.MULTILINE)[1], 16)


def main(route, state, header, *hooks):
    arities = dict(re.findall(r"X\((\w+)\) /\* (\d+)", Path(header).read_text()))
    driver = ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL if route == "export" else 0)
    arguments = distinct_arguments()
    if state == "started":
        assert driver.cuInit(0) == 0
    result = {"called": 0, "unhooked": [], "astray": [], "own_calls": set()}
    base = shim_address()
    for name, offset in (hook.split("=") for hook in hooks):
        if name not in arities or name.startswith(("cuInit", "cuGetProcAddress")):
            continue
        hook = base + int(offset, 16)
        if route.startswith("cuGetProcAddress"):
            address = resolve(driver, route, name)
        else:
            address = hook if route == "export" else ctypes.cast(getattr(driver, name),
                                                                 ctypes.c_void_p).value
        if address != hook:
            result["unhooked"].append(name)
        returned = Function(address)(*arguments)
        log = take_log(driver)
        # A memset's value may be a single byte.
        mask = 0xff if "Memset" in name else 0xffffffff
        compared = compared_words(name, int(arities[name]))
        arrived = [who for who, words in log if who == name and
                   all(words[i] & mask == arguments[i] & mask for i in compared)]
        if returned != ERROR_UNKNOWN or len(arrived) != 1:
            result["astray"].append([name, returned, [who for who, _ in log]])
        result["own_calls"] |= {who for who, _ in log if who != name}
        result["called"] += 1
    print(json.dumps(result, default=sorted))


main(*sys.argv[1:])
