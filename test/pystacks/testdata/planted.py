"""Keeps known memory at known lines. Each line of input is Python to run, and is answered with its value."""

import ctypes
import mmap
import os
import sys
import threading
import time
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
            orders[i] = {"id": i, "note": f"note {i}", "price": i * 0.5}  # planted: order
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


def recycled():
    for size in range(1, 21):
        len([(i,) * size for i in range(3000)])  # planted: recycled


def native(mebibytes):
    """ctypes releases the GIL. It looks malloc up anew, as an address from before an attach is not the shim's."""
    libc["malloc"](mebibytes * MIB)  # planted: native


def mapped(mebibytes):
    kept.append(mmap.mmap(-1, mebibytes * MIB, flags=mmap.MAP_PRIVATE))  # planted: mapped


def called_back():
    kept.append(libc.malloc(8 * MIB))  # planted: called_back


def compare(*_):
    called_back()  # planted: compare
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
    import asyncio

    await asyncio.sleep(0)
    chain(mebibytes)  # planted: task


def generator(mebibytes):
    yield
    yield chain(mebibytes)  # planted: generator


def größe(mebibytes):
    large(mebibytes)  # planted: größe


def deep(depth):
    return deep(depth - 1) if depth else large(4)


def parsed(depth):
    """The parser takes some twenty native frames for each bracket."""
    for _ in range(20):
        compile("(" * depth + "0" + ")" * depth, "deep", "eval")


def array(mebibytes):
    import numpy

    kept.append(numpy.ones(mebibytes * MIB, dtype="u1"))  # planted: array


def column(mebibytes, allocator="mimalloc"):
    import pyarrow

    pool = getattr(pyarrow, allocator + "_memory_pool")()
    kept.append(pyarrow.allocate_buffer(mebibytes * MIB, pool))  # planted: column
    ctypes.memset(kept[-1].address, 1, kept[-1].size)


def resized(mebibytes):
    import pyarrow

    kept.append(pyarrow.allocate_buffer(MIB, resizable=True))
    kept[-1].resize(mebibytes * MIB)  # planted: resized


def foreign_thread():
    """Runs malloc as a thread of its own, of which the interpreter knows nothing."""
    thread = ctypes.c_ulong()
    libc.pthread_create(ctypes.byref(thread), None, libc.malloc, ctypes.c_void_p(MIB))
    libc.pthread_join(thread, None)


def subinterpreter():
    interpreters = __import__("_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters")
    other = interpreters.create()
    interpreters.run_string(other, "kept = [bytes(size) for size in range(2000)]")
    interpreters.destroy(other)


def compiled(count):
    """Each function is freed before the next is made, which then takes its address."""
    for i in range(count):
        scope = {}
        source = "\n" * i + f"def made_{i}(): return bytearray(1 << 20)"
        exec(compile(source, f"made_{i}.py", "exec"), scope)  # noqa: S102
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
    import multiprocessing
    import subprocess

    for method, target in (("fork", forked), ("spawn", spawned)):
        child = multiprocessing.get_context(method).Process(target=target, args=(mebibytes,))
        child.start()
        child.join()
    subprocess.run([sys.executable, __file__], input=f"executed({mebibytes})", text=True, check=False)


def churn():
    """Has threads allocate with and without the GIL, for as long as the process lives."""

    def work():
        while True:
            for _ in range(20):
                libc.free(ctypes.c_void_p(libc.malloc(MIB)))
                [str(i) for i in range(100)]
            time.sleep(0.002)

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
