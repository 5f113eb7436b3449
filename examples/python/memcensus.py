"""A memcensus client in Python, written from docs/protocol.md.

It needs only the standard library, so copy it into your program. See demo.py.
"""

import contextlib
import fcntl
import gc
import itertools
import os
import socket
import struct
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from urllib.parse import quote, unquote

SLOTS = (57, 1017, 16377, 65529)
NOBODY = 65534


class Private(str):
    """A string that anonymizing must replace."""


def _escape(text: str) -> str:
    return ("!" if isinstance(text, Private) else "") + quote(text[:1000], safe="", errors="replace")


def _path(path: str | tuple[str, ...]) -> str:
    return "/".join(map(_escape, path.split("/") if isinstance(path, str) else path))


def _now() -> int:
    return time.time_ns() // 1000


class Report:
    """What one provider says in one dump.

    A path is a string such as "cache/images", or a tuple of its elements, any of
    which may be Private.
    """

    def __init__(self, detail: str, anonymize: bool) -> None:
        self.detail = detail
        self.anonymize = anonymize
        self.lines: list[str] = []

    def node(self, path: str | tuple[str, ...], size: int, allocator: str = "", **counts: int) -> None:
        """Report size bytes, allocated from a node such as "malloc" if one is named."""
        self.lines.append(f"node {_path(path)} size={size}")
        if allocator:
            self.lines.append(f"from {_path(allocator)}")
        self.lines += [f"number {_escape(name)} {count} objects" for name, count in counts.items()]

    def heap(self, name: str, parts: dict[str, str], parent: str = "", collected: bool = False, usage: str = "") -> None:
        """Declare the nodes below name to be a heap. parts gives roles to paths below it."""
        self.lines.append(f"heap {_escape(name)} parent={_escape(parent)} collected={collected:d} usage={_escape(usage)}")
        self.lines += [f"part {_path(path)} {_escape(role)}" for path, role in parts.items()]

    def shared(self, path: str | tuple[str, ...], fd: int, importance: int = 0) -> None:
        """Claim the shared memory behind fd. Equally important claims share it."""
        file = os.fstat(fd)
        self.lines += [
            f"segment {file.st_dev} {file.st_ino} {file.st_size}",
            f"node {_path(path)} size={file.st_size}",
            f"owns shared_memory/{file.st_dev}-{file.st_ino} importance={importance}",
        ]


Provider = Callable[[Report], None]


class _Recorder:
    """One connection, whose writers take turns so that lines stay whole."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._writing = threading.Lock()
        # The program must not wait long for a recorder that has stopped reading.
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", 1, 0))

    def send(self, *lines: str) -> None:
        with self._writing:
            try:
                self.connection.sendall("".join(f"{line}\n" for line in lines).encode(), socket.MSG_NOSIGNAL)
            except OSError:
                with contextlib.suppress(OSError):
                    self.connection.shutdown(socket.SHUT_RDWR)


class Client:
    """This process's listeners and its connections to recorders. Make one, early. It lasts until exit.

    A child that is forked without exec becomes a client of its own, with the same
    providers.
    """

    def __init__(self, process_type: str) -> None:
        self.process_type = process_type
        self.providers: dict[str, Provider] = {}
        self._span_ids = itertools.count(1)
        self._open()
        os.register_at_fork(after_in_child=self._reopen)

    def mark(self, name: str) -> None:
        self._broadcast(f"mark {_now()} {_escape(name)}")

    def collection(self, name: str, seconds: float, full: bool) -> None:
        """Say that a declared heap has just been collected, with a pause of that length."""
        pause = max(0, int(seconds * 1e6))
        self._broadcast(f"gc {pause} {_now() - pause} {_escape(name)} full={full:d}")

    @contextlib.contextmanager
    def span(self, name: str) -> Iterator[None]:
        span_id = next(self._span_ids)
        self._broadcast(f"begin {span_id} {_now()} {_escape(name)}")
        try:
            yield
        finally:
            self._broadcast(f"end {span_id} {_now()}")

    def _broadcast(self, line: str) -> None:
        for recorder in list(self._recorders):
            recorder.send(line)

    def _open(self) -> None:
        self._recorders: list[_Recorder] = []
        self._sockets: list[socket.socket] = []
        self._slot: int | None = None
        self._locks: dict[str, threading.Lock] = {}
        for name in filter(None, os.environ.get("MEMCENSUS_DIAL", "").split(":")):
            with contextlib.suppress(OSError):
                connection = self._new_socket()
                connection.connect(f"\0{name}")
                self._attach(connection, hidden=False)
        with contextlib.suppress(OSError):
            listener = self._new_socket()
            listener.bind(f"\0memcensus/{os.getpid()}")
            self._listen(listener, hidden=False)
        with contextlib.suppress(OSError):
            self._listen(self._bind_hidden(), hidden=True)

    def _reopen(self) -> None:
        inherited = self._sockets + [recorder.connection for recorder in self._recorders]
        # close() would wait for reading threads that did not survive the fork.
        for fd in [s.detach() for s in inherited] + [self._slot]:
            if fd is not None and fd >= 0:
                os.close(fd)
        self._open()

    def _new_socket(self) -> socket.socket:
        self._sockets.append(socket.socket(socket.AF_UNIX))
        self._sockets[-1].settimeout(None)
        return self._sockets[-1]

    def _bind_hidden(self) -> socket.socket:
        listener = self._new_socket()
        directory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else tempfile.gettempdir()
        path = f"{directory}/{os.getpid()}-{time.time_ns()}.memcensus"
        os.fchmod(listener.fileno(), 0o600)
        listener.bind(path)
        try:
            file = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        finally:
            os.unlink(path)
        try:
            for slot in SLOTS:
                copy = fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, slot)
                if copy == slot:
                    self._slot = slot
                    return listener
                os.close(copy)
        finally:
            os.close(file)
        raise OSError("every slot is taken")

    def _listen(self, listener: socket.socket, hidden: bool) -> None:
        def accept() -> None:
            while True:
                try:
                    self._attach(listener.accept()[0], hidden)
                except OSError:  # most likely out of descriptors
                    time.sleep(1)

        listener.listen()
        threading.Thread(target=accept, daemon=True).start()

    def _attach(self, connection: socket.socket, hidden: bool) -> None:
        connection.settimeout(None)
        recorder = _Recorder(connection)
        _, uid, _ = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        # In a user namespace, everyone outside appears as nobody.
        if not (hidden if uid == NOBODY else uid in (0, os.geteuid())):
            reason = f"it belongs to user {os.geteuid()}; run memcensus as that user or as root"
            recorder.send(f"refused {_escape(reason)}")
            connection.close()
            return
        recorder.send(f"memcensus 1 type={_escape(self.process_type)}")
        self._recorders.append(recorder)
        threading.Thread(target=self._serve, args=(recorder,), daemon=True).start()

    def _serve(self, recorder: _Recorder) -> None:
        with contextlib.suppress(OSError), recorder.connection, recorder.connection.makefile() as requests:
            for request in requests:
                verb, generation, *options = request.split()
                recorder.send(f"answer {generation}")
                if verb == "dump":
                    self._dump(recorder, options)
                elif verb == "minimize":
                    gc.collect()
                recorder.send("done")
        self._recorders.remove(recorder)

    def _dump(self, recorder: _Recorder, options: list[str]) -> None:
        pairs = [(key, unquote(value)) for key, _, value in (option.partition("=") for option in options)]
        request = dict(pairs)
        timeout = int(request["timeout"]) / 1000
        calls: dict[futures.Future[list[str]], str] = {}
        for name, provider in list(self.providers.items()):
            if ("skip", name) in pairs:
                recorder.send(f"provider {_escape(name)}", "failed skipped")
                continue
            report = Report(request["detail"], request.get("anonymize") == "1")
            calls[self._call(name, provider, report, timeout)] = name
        with contextlib.suppress(futures.TimeoutError):
            for call in futures.as_completed(calls, timeout):
                recorder.send(f"provider {_escape(calls.pop(call))}", *call.result())
        for name in calls.values():
            recorder.send(f"provider {_escape(name)}", "failed timeout")

    def _call(self, name: str, provider: Provider, report: Report, timeout: float) -> futures.Future[list[str]]:
        """Run a provider on a thread that cannot hold up the program's exit."""
        result: futures.Future[list[str]] = futures.Future()
        lock = self._locks.setdefault(name, threading.Lock())

        def run() -> None:
            if not lock.acquire(timeout=timeout):
                return
            try:
                provider(report)
                result.set_result([*report.lines, "ok"])
            except Exception as error:  # noqa: BLE001 - a provider must not break its program
                result.set_result([f"failed {_escape(repr(error))}"])
            finally:
                lock.release()

        threading.Thread(target=run, daemon=True).start()
        return result
