"""A process that brings files into the page cache before the engine asks, and then leaves."""

import contextlib
import mmap
import os
import select
import signal
import struct
import time
from collections.abc import Iterator, Mapping, Sequence

from entrypoint.machine.process_tree import with_descendants
from entrypoint.util.units import MIB

STEP_BYTES = 2 * MIB
LOOK_SECONDS = 0.25  # between looks at the engine
# Flat out on a disk that it shared with them, the reader doubled the time of vLLM's imports.
MEASURING_SECONDS, BUSIEST_SHARE = 1.0, 0.9
TOUCHING_SHARE = 0.05  # of the time, at most
LONGEST_WAIT_SECONDS = 180  # twice the slowest imports that were measured
IMPORT_BYTES = MIB  # of each file; a large library is only partly used
# From <sys/inotify.h>. An event on a file has no name after it.
IN_OPEN, IN_CLOSE_NOWRITE, EVENT = 0x20, 0x10, struct.Struct("iIII")


def begin(
    imports: str | None, weights: Sequence[str], most: int, _program: str, _env: Mapping[str, str]
) -> None:
    """The reader is an orphan from the start, so that it is never the engine's child."""
    engine = os.getpid()
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        if os.fork() == 0:
            _detach()
            if imports:
                _read_imports(imports)
            if weights:
                _read_weights(weights, most, engine)
    finally:
        os._exit(0)


def _detach() -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)
    # Whoever reads the log must not wait for us.
    os.closerange(0, max(map(int, os.listdir("/proc/self/fd"))) + 1)


def _read_imports(listing: str) -> None:
    """Python waits for each of these thousands of small files in turn."""
    with open(listing, "rb") as paths:
        for path in paths:
            with contextlib.suppress(OSError), open(path.rstrip(b"\n"), "rb", buffering=0) as file:
                os.posix_fadvise(file.fileno(), 0, IMPORT_BYTES, os.POSIX_FADV_WILLNEED)


def _read_weights(paths: Sequence[str], most: int, engine: int) -> None:
    files = [memoryview(file) for file in _mapped(paths, most)]
    uses, pace, held = Uses(paths[: len(files)]), Pace(engine), Held()
    for file in files:
        for start in range(0, len(file), STEP_BYTES):
            held.add(file[start : start + STEP_BYTES])
            pace.after_step()
    deadline = time.monotonic() + LONGEST_WAIT_SECONDS
    while uses.awaited and time.monotonic() < deadline:
        os.kill(engine, 0)  # raises once it has gone
        uses.wait()
        if not uses.has_begun:  # from then on the engine needs the memory
            held.keep_in_use()


class Uses:
    """Which files the engine has yet to open and close. Without inotify, none is waited for."""

    def __init__(self, paths: Sequence[str]) -> None:
        import ctypes

        libc, events = ctypes.CDLL(None), IN_OPEN | IN_CLOSE_NOWRITE
        self._watcher: int = libc.inotify_init()
        watches = (libc.inotify_add_watch(self._watcher, os.fsencode(p), events) for p in paths)
        self.awaited = set(watches) - {-1}
        self.has_begun = False

    def wait(self) -> None:
        if select.select([self._watcher], [], [], LOOK_SECONDS)[0]:
            self.has_begun = True
            for watch, kind, _, _ in EVENT.iter_unpack(os.read(self._watcher, 256 * EVENT.size)):
                if kind != IN_OPEN:
                    self.awaited.discard(watch)


class Held:
    """Some hosts reclaim page cache that is not mapped, or lies idle for a few seconds."""

    def __init__(self) -> None:
        self._pieces: list[memoryview] = []
        self._due = 0.0

    def add(self, piece: memoryview) -> None:
        _touch(piece)
        self._pieces.append(piece)
        self.keep_in_use()

    def keep_in_use(self) -> None:
        if time.monotonic() >= self._due:
            began = time.process_time()
            for piece in self._pieces:
                _touch(piece)
            cost = time.process_time() - began
            self._due = time.monotonic() + max(LOOK_SECONDS, cost / TOUCHING_SHARE)


def _touch(piece: memoryview) -> None:
    bytes(piece[:: mmap.PAGESIZE])


class Pace:
    """While the engine reads its own libraries, keep the two of us below the disk's speed."""

    def __init__(self, engine: int) -> None:
        self._engine = engine
        self._began = self._stepped = self._looked = time.monotonic()
        self._engines_bytes = _bytes_read_below(engine)
        self._measured_bytes = 0
        self._is_engine_reading = True

    def after_step(self) -> None:
        moved = STEP_BYTES + self._read_by_engine_since_last_look()
        if self._stepped - self._began < MEASURING_SECONDS:
            self._measured_bytes += moved
        elif self._is_engine_reading:
            rate = BUSIEST_SHARE * self._measured_bytes / MEASURING_SECONDS
            time.sleep(max(0, self._stepped + moved / rate - time.monotonic()))
        self._stepped = time.monotonic()

    def _read_by_engine_since_last_look(self) -> int:
        if time.monotonic() - self._looked < LOOK_SECONDS:
            return 0
        before, self._engines_bytes = self._engines_bytes, _bytes_read_below(self._engine)
        self._looked, self._is_engine_reading = time.monotonic(), self._engines_bytes > before
        return max(0, self._engines_bytes - before)


def _bytes_read_below(engine: int) -> int:
    os.kill(engine, 0)  # raises once it has gone
    return sum(_bytes_read_by(pid) for pid in with_descendants(engine) if pid != os.getpid())


def _bytes_read_by(pid: int) -> int:
    """From storage. 0 where the kernel does not say."""
    try:
        with open(f"/proc/{pid}/io") as counters:
            return int(dict(line.split(": ") for line in counters)["read_bytes"])
    except OSError:
        return 0


def _mapped(paths: Sequence[str], most: int) -> Iterator[mmap.mmap]:
    for path in paths:
        if length := min(most, os.path.getsize(path)):
            with open(path, "rb") as file:
                yield mmap.mmap(file.fileno(), length, prot=mmap.PROT_READ)
            most -= length
