"""A process that brings the weights into the page cache, and is gone once the engine opens them."""

import mmap
import os
import select
import signal
import time
from collections.abc import Iterator, Mapping, Sequence

from entrypoint.units import MIB

STEP_BYTES, STEP_SECONDS = 16 * MIB, 0.2  # between looks at whether the engine still runs
LONGEST_WAIT_SECONDS = 180  # the imports took 65 at worst
IN_OPEN = 0x20  # from <sys/inotify.h>


def begin(paths: Sequence[str], most: int, _program: str, _env: Mapping[str, str]) -> None:
    """The reader is an orphan from the start, so that it is never the engine's child."""
    engine = os.getpid()
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        if os.fork() == 0:
            _detach()
            _read(paths, most, engine)
    finally:
        os._exit(0)


def _detach() -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)
    # Whoever reads the log must not wait for us.
    os.closerange(0, max(map(int, os.listdir("/proc/self/fd"))) + 1)


def _read(paths: Sequence[str], most: int, engine: int) -> None:
    files = list(_mapped(paths, most))
    openings = _watch_openings(paths)
    for file in files:
        for start in range(0, len(file), STEP_BYTES):
            os.kill(engine, 0)  # raises once it has gone
            file[start : start + STEP_BYTES : mmap.PAGESIZE]
    # A host that reclaims idle page cache takes pages that nothing maps first.
    deadline = time.monotonic() + LONGEST_WAIT_SECONDS
    while time.monotonic() < deadline and not select.select([openings], [], [], STEP_SECONDS)[0]:
        os.kill(engine, 0)


def _mapped(paths: Sequence[str], most: int) -> Iterator[mmap.mmap]:
    for path in paths:
        if length := min(most, os.path.getsize(path)):
            with open(path, "rb") as file:
                yield mmap.mmap(file.fileno(), length, prot=mmap.PROT_READ)
            most -= length


def _watch_openings(paths: Sequence[str]) -> int:
    """A descriptor that becomes readable. Without inotify it is -1, and the wait fails at once."""
    import ctypes

    libc = ctypes.CDLL(None)
    watcher: int = libc.inotify_init()
    watches = [libc.inotify_add_watch(watcher, os.fsencode(path), IN_OPEN) for path in paths]
    return -1 if -1 in watches else watcher
