"""Requests that arrive at random, as those of many clients do."""

import random
import sys
import time
from collections.abc import Iterator

SECONDS = float(sys.argv[1])


def requests(per_second: float, seconds: float = SECONDS) -> Iterator[int]:
    start, due, n = time.monotonic(), 0.0, 0
    while time.monotonic() - start < seconds:
        yield n
        n, due = n + 1, due + random.expovariate(per_second)
        time.sleep(max(0.0, start + due - time.monotonic()))
