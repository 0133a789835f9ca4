"""Read a path that may be a pipe or a device, without waiting for ever."""

import os
import select
import stat

WRITER_SECONDS = 1  # `producer > fifo &` may open its end just after we do
SILENT_SECONDS = 60  # `<(helm template ...)` or `<(kubectl exec ...)` may be slow to begin
CHUNK = 1 << 16  # a pipe's capacity on Linux


class NotAFile(Exception):
    """The message names the path and says what it is."""


def read_bytes(path: str, most: int) -> bytes:
    """Up to `most` bytes of a file, or of a pipe that someone writes to."""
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
    """For a file that the engine reads after us: reading a pipe would leave it nothing."""
    found = os.stat(path)
    if stat.S_ISFIFO(found.st_mode):
        raise NotAFile(f"{path} is a pipe, not a file")
    if stat.S_ISDIR(found.st_mode):
        raise NotAFile(f"{path} is a folder, not a file")
    if not stat.S_ISREG(found.st_mode) and not os.path.samestat(found, os.stat(os.devnull)):
        raise NotAFile(f"{path} is a device or a socket, not a file")


def is_inherited(path: str) -> bool:
    """As `<(...)` and /dev/stdin are: whoever started us holds the other end."""
    return path == "/dev/stdin" or path.startswith(("/dev/fd/", "/proc/self/fd/"))


def _drain(pipe: int, path: str, most: int) -> bytes:
    received = bytearray()
    has_had_writer = _is_ready(pipe, WRITER_SECONDS)
    while len(received) < most:
        try:
            chunk = os.read(pipe, min(CHUNK, most - len(received)))
        except BlockingIOError:  # a writer has it open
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
