"""Keeps 64 MiB, and prints its version and their size. Answers each line with whether a full collection has come."""

import gc
import sys

held = [b"x" * size for size in [4096 - sys.getsizeof(b"")] * 16384]
print("%d.%d%s" % (*sys.version_info[:2], sys.abiflags), sum(map(sys.getsizeof, held)), flush=True)
before, kept = gc.get_stats()[2]["collections"], []
for line in sys.stdin:
    kept.append(set())
    print(gc.get_stats()[2]["collections"] > before, flush=True)
