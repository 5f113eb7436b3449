"""Healthy: gathers rows, and sorts and compresses them a chunk at a time."""

import pickle
import random
import zlib

from pace import requests

chunk: list[tuple[float, str]] = []
for n in requests(100):
    chunk += [(random.random(), f"customer-{n}-{k}") for k in range(50)]
    if len(chunk) >= 15_000:
        zlib.compress(pickle.dumps(sorted(chunk)), 1)
        chunk = []
