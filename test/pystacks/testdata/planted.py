"""Keeps known memory at known lines. Each line of input is Python to run, and is answered with its value."""

import asyncio
import ctypes
import mmap
import multiprocessing
import os
import subprocess
import sys
import threading
import tracemalloc

MIB = 1 << 20
kept = []
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p


def chain(mebibytes):
    """Links pairs that hold bytes, so that no large list is needed."""
    link = None
    for _ in range(mebibytes * MIB // 512):
        link = (link, bytes(400))  # planted: chain
    kept.append(link)


class Shop:
    def order(self, count):
        orders = [None] * count
        for i in range(count):
            orders[i] = {"id": i, "note": "note %d" % i, "price": i * 0.5}  # planted: order
        kept.append(orders)


def large(mebibytes):
    for _ in range(mebibytes):
        kept.append(bytearray(MIB))  # planted: large


def grown(mebibytes):
    """Each block is resized from pymalloc into malloc, and then to a size that would fit pymalloc."""
    blocks = [bytearray(8) for _ in range(mebibytes * MIB // 400)]
    for block in blocks:
        block += bytes(2000)
        del block[400:]  # planted: grown
    kept.append(blocks)


def temporary(mebibytes):
    len([bytes(400) for _ in range(mebibytes * MIB // 400)])  # planted: temporary


def native(mebibytes):
    """ctypes releases the GIL around the call."""
    kept.append(libc.malloc(mebibytes * MIB))  # planted: native


def mapped(mebibytes):
    kept.append(mmap.mmap(-1, mebibytes * MIB, flags=mmap.MAP_PRIVATE))  # planted: mapped


def compare(*_):
    kept.append(bytearray(8 * MIB))  # planted: compare
    return 0


def nested():
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    libc.bsearch(b"a", b"a", 1, 1, callback)  # planted: nested


def threaded(mebibytes):
    chain(mebibytes)  # planted: threaded


def threads(count, mebibytes):
    started = [threading.Thread(target=threaded, args=(mebibytes,)) for _ in range(count)]
    for thread in started:
        thread.start()
    for thread in started:
        thread.join()


async def task(mebibytes):
    await asyncio.sleep(0)
    chain(mebibytes)  # planted: task


def generator(mebibytes):
    yield
    yield chain(mebibytes)  # planted: generator


def größe(mebibytes):
    large(mebibytes)  # planted: größe


def deep(depth):
    return deep(depth - 1) if depth else large(4)


def compiled(count):
    """Each function is freed before the next is made, which then takes its address."""
    for i in range(count):
        scope = {}
        source = "\n" * i + f"def made_{i}(): return bytearray(1 << 20)"
        exec(compile(source, f"made_{i}.py", "exec"), scope)
        kept.append(scope[f"made_{i}"]())
        scope.clear()


def forked(mebibytes):
    chain(mebibytes)  # planted: forked
    os._exit(0)


def spawned(mebibytes):
    chain(mebibytes)  # planted: spawned
    os._exit(0)


def executed(mebibytes):
    chain(mebibytes)  # planted: executed
    os.kill(os.getpid(), 9)


def children(mebibytes):
    for method, target in (("fork", forked), ("spawn", spawned)):
        child = multiprocessing.get_context(method).Process(target=target, args=(mebibytes,))
        child.start()
        child.join()
    subprocess.run([sys.executable, __file__], input=f"executed({mebibytes})", text=True, check=False)


def churn():
    """Keeps threads busy with and without the GIL, for as long as the process lives."""

    def work():
        while True:
            libc.free(ctypes.c_void_p(libc.malloc(MIB)))
            [str(i) for i in range(100)]

    for _ in range(2):
        threading.Thread(target=work, daemon=True).start()


def traced(function):
    """Returns what tracemalloc has at the line that is planted in a function."""
    with open(__file__, encoding="utf-8") as source:
        line = 1 + [text.endswith(f"# planted: {function}\n") for text in source].index(True)
    found = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, __file__, line)])
    return sum(trace.size for trace in found.traces)


if __name__ == "__main__":
    sys.stdin.reconfigure(encoding="utf-8")
    for command in sys.stdin:
        print(eval(command), flush=True)
