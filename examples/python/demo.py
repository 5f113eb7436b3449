"""Two Python processes that share a table and report their memory.

memcensus run -- python3 examples/python/demo.py [SECONDS]
"""

import mmap
import os
import sys
import time

import memcensus

MIB = 1 << 20


def main(seconds: float) -> None:
    client = memcensus.Client("pricer")

    table_fd = os.memfd_create("price-table")
    os.ftruncate(table_fd, 32 * MIB)
    table = mmap.mmap(table_fd, 0)
    with client.span("load prices"):
        for _ in range(32):
            table.write(b"p" * MIB)
    client.providers["prices"] = lambda report: report.shared("prices", table_fd)

    if worker := os.fork():
        os.waitpid(worker, 0)
        return

    table.find(b"missing", 0)  # touches every page
    uploads = {user: [b"u" * (64 << 10) for _ in range(100)] for user in ("ada", "grace")}

    def report_uploads(report: memcensus.Report) -> None:
        for user, files in uploads.items():
            size = sum(map(sys.getsizeof, files))
            report.node(("uploads", memcensus.Private(user)), size, allocator="malloc", files=len(files))

    client.providers["uploads"] = report_uploads
    client.mark("ready")
    time.sleep(seconds)
    os._exit(0)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 3)
