"""Runs a scenario's code under memray or tracemalloc, and prints the bytes of each of its lines as JSON."""

import collections
import json
import os
import runpy
import sys
import tempfile
import threading
import tracemalloc


def job():
    """Returns what memray sees at the peak."""
    import memray

    with tempfile.TemporaryDirectory() as folder:
        with memray.Tracker(folder + "/job.bin"):
            runpy.run_path(os.path.join(os.path.dirname(__file__), "job.py"))
        for record in memray.FileReader(folder + "/job.bin").get_high_watermark_allocation_records():
            lines = [line for _, file, line in record.stack_trace() if file.endswith("/job.py")]
            if lines:
                yield lines[0], record.size


def traced(module):
    snapshot = tracemalloc.take_snapshot()
    tracemalloc.stop()
    for entry in snapshot.statistics("lineno"):
        if entry.traceback[0].filename == module.__file__:
            yield entry.traceback[0].lineno, entry.size


def app(requests):
    import app

    client = app.app.test_client()
    tracemalloc.start()
    for _ in range(int(requests)):
        client.get("/cart?user=ada")
    return traced(app)


def pool():
    """Returns what one worker keeps."""
    import pool

    block = pool.share(64 * pool.MIB)
    block.unlink()
    pool.table, pool.barrier = block, threading.Barrier(1)
    tracemalloc.start()
    pool.score(0)
    return traced(pool)


sizes = collections.Counter()
for line, size in globals()[sys.argv[1]](*sys.argv[2:]):
    sizes[line] += size
print(json.dumps(sizes))
