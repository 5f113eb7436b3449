"""Holds objects of many kinds, and prints what the interpreter says of them as one line of JSON.

It waits for a line before it makes them.
"""

import array
import collections
import gc
import json
import os
import re
import sys
import tempfile

import shop


def pool_statistics():
    with tempfile.TemporaryFile("w+") as file:
        saved = os.dup(2)
        os.dup2(file.fileno(), 2)
        sys._debugmallocstats()
        os.dup2(saved, 2)
        file.seek(0)
        found = re.search(r"bytes in allocated blocks += +([\d,]+)", file.read())
    return int(found[1].replace(",", "")) if found else 0


def name_of(kind):
    return kind.__name__ if kind.__module__ == "builtins" else f"{kind.__module__}.{kind.__name__}"


def main():
    gc.disable()  # a collection would stop tracking some tuples
    tuples = sum(type(found) is tuple for found in gc.get_objects())
    print(flush=True)
    sys.stdin.readline()
    orders = [shop.Order(n) for n in range(150_000)]
    del orders[::3]
    held = {
        "shop.Line": [shop.Line(n) for n in range(40_000)],
        "shop.Basket": [shop.Basket(range(200)) for _ in range(2000)],
        "shop.Wide": [shop.Wide() for _ in range(3000)],
        "set": [set(range(100)) for _ in range(1000)],
        "collections.deque": [collections.deque(range(250)) for _ in range(1000)],
        "bytearray": [bytearray(b"x" * 5000) for _ in range(1000)],
        "array.array": [array.array("d", range(1000)) for _ in range(500)],
        "bytes": [b"x" * size for size in range(1000, 5000)],
    }
    views = [memoryview(data) for data in held["bytearray"]]
    # Only this frame refers to it.
    local = b"y" * len(held) * 5_000_000
    sizes = {name: sum(map(sys.getsizeof, objects)) for name, objects in held.items()}
    sizes["bytes"] += len(local)
    for line in held["shop.Line"]:
        line.tags["self"] = views  # which has the collector track the dictionary
    table = [dict.fromkeys(range(100), views) for _ in range(1000)]
    counts = collections.Counter(map(type, gc.get_objects()))
    untracked = {id(d) for d in gc.get_referents(*gc.get_objects()) if type(d) is dict and not gc.is_tracked(d)}
    counts[dict] += len(untracked)
    truth = {"Counts": {name_of(kind): count for kind, count in counts.items()}, "Sizes": sizes}
    truth["NewTuples"] = counts[tuple] - tuples
    truth["Tables"] = sum(map(sys.getsizeof, table))
    truth["Pooled"] = pool_statistics()
    print(json.dumps(truth), flush=True)
    sys.stdin.read()


main()
