"""Waits for so many full collections: witness.py COUNT"""

import gc
import sys
import time

wanted, deadline = gc.get_stats()[2]["collections"] + int(sys.argv[1]), time.monotonic() + 60
kept: "list[object]" = []
while gc.get_stats()[2]["collections"] < wanted and time.monotonic() < deadline:
    kept.append(set())
    time.sleep(0.05)
print("collected" if time.monotonic() < deadline else "never collected")
with open("/proc/self/status") as status:
    print([line for line in status if line.startswith(("SigIgn", "SigBlk", "SigCgt"))])
sys.exit(7)
