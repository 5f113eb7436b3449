"""A pool whose workers read one block of shared memory, and each keep a cache."""

import multiprocessing
import sys
from multiprocessing.shared_memory import SharedMemory

MIB = 1 << 20
WORKERS, PIECE = 3, 400
cache = []


def attach(name, everyone):
    global table, barrier
    table, barrier = SharedMemory(name), everyone


def score(_):
    for start in range(0, table.size, PIECE):
        cache.append(bytes(table.buf[start : start + PIECE]))  # planted: score
    barrier.wait()
    return len(cache)


def share(size):
    block = SharedMemory(create=True, size=size)
    for start in range(0, size, 4096):
        block.buf[start] = 1
    return block


if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    block = share(64 * MIB)
    with context.Pool(WORKERS, attach, (block.name, context.Barrier(WORKERS))) as pool:
        print(sum(pool.map(score, range(WORKERS), 1)), flush=True)
        sys.stdin.read()
    block.close()
    block.unlink()
