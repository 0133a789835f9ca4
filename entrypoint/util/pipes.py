"""Read a path that may be a pipe or a device, without waiting for ever."""

import os
import select
import stat

WRITER_SECONDS = 1  # `producer > fifo &` may open the pipe just after the launcher does.
SILENT_SECONDS = 60  # `<(helm template ...)` or `<(kubectl exec ...)` may be slow to begin.
CHUNK = 1 << 16  # This is the capacity of a pipe on Linux.


class NotAFile(Exception):
    """A path cannot be read as a file. The message names the path and says what it is instead."""


def read_bytes(path: str, most: int) -> bytes:
    """Return up to `most` bytes from a file, or from a pipe that has a writer."""
    if not stat.S_ISFIFO(os.stat(path).st_mode):
        require_file(path)
        with open(path, "rb") as file:
            return file.read(most)
    pipe = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        return _drain(pipe, path, most)
    finally:
        os.close(pipe)


def require_file(path: str) -> None:
    """Raise NotAFile unless the path is a regular file or /dev/null.

    Use this for a file that the engine will read too, because reading a pipe would empty it.
    """
    found = os.stat(path)
    if stat.S_ISFIFO(found.st_mode):
        raise NotAFile(f"{path} is a pipe, not a file")
    if stat.S_ISDIR(found.st_mode):
        raise NotAFile(f"{path} is a folder, not a file")
    if not stat.S_ISREG(found.st_mode) and not os.path.samestat(found, os.stat(os.devnull)):
        raise NotAFile(f"{path} is a device or a socket, not a file")


def is_inherited(path: str) -> bool:
    """Return whether the path is an inherited file descriptor, as `<(...)` and /dev/stdin are."""
    return path == "/dev/stdin" or path.startswith(("/dev/fd/", "/proc/self/fd/"))


def _drain(pipe: int, path: str, most: int) -> bytes:
    """Read up to `most` bytes of a pipe. Raise NotAFile if it has no writer or stays silent."""
    received = bytearray()
    has_had_writer = _is_ready(pipe, WRITER_SECONDS)
    while len(received) < most:
        try:
            chunk = os.read(pipe, min(CHUNK, most - len(received)))
        except BlockingIOError:  # A writer has the pipe open, but there is no data yet.
            has_had_writer = True
            if not _is_ready(pipe, SILENT_SECONDS):
                raise NotAFile(f"{path} is a pipe that was silent for {SILENT_SECONDS} s") from None
            continue
        if not chunk:
            break
        received += chunk
    if not received and not has_had_writer:
        raise NotAFile(f"{path} is a pipe that nothing writes to; name a file")
    return bytes(received)


def _is_ready(pipe: int, seconds: float) -> bool:
    return bool(select.select([pipe], [], [], seconds)[0])
