"""Pass the engine's output on unchanged, and keep the end of it for the diagnosis."""

import contextlib
import mmap
import os
import select
import threading

CHUNK = 1 << 16  # This is a pipe's capacity on Linux.
LAST_READS = 32  # This many reads empty a terminal, or the largest pipe (1 MiB).
KEPT_BYTES = 1 << 20  # The longest crash that was seen, of two workers, printed 0.3 MiB.
LONGEST_UNFINISHED = 1 << 13  # A line with no end yet is stored anyway once it is longer than this.
IDLE_MILLISECONDS = 250


class Tail:
    """This keeps the last bytes of all streams, by whole lines so that the streams do not mix."""

    def __init__(self) -> None:
        # The pages of this ring buffer cost nothing until they are written. Keeping the lines on
        # the heap would fragment it.
        self._ring = mmap.mmap(-1, KEPT_BYTES, mmap.MAP_PRIVATE)
        self._is_full = False
        self._unfinished: dict[int, bytes] = {}
        self._lock = threading.Lock()

    def add(self, stream: int, data: bytes) -> None:
        data = self._unfinished.get(stream, b"") + data
        end = data.rfind(b"\n") + 1
        if len(data) - end > LONGEST_UNFINISHED:
            end = len(data)
        lines = memoryview(data)[:end]
        with self._lock:
            self._unfinished[stream] = data[end:]
            while lines:
                lines = lines[self._ring.write(lines[: KEPT_BYTES - self._ring.tell()]) :]
                if self._ring.tell() == KEPT_BYTES:
                    self._is_full = True
                    self._ring.seek(0)

    def read(self) -> bytes:
        with self._lock:
            end = self._ring.tell()
            older = self._ring[end:] if self._is_full else b""
            return older + self._ring[:end] + b"\n".join(self._unfinished.values())


class Relay:
    """This copies one stream on its own thread, so that a stalled reader delays nothing else."""

    def __init__(self, source: int, target: int, tail: Tail) -> None:
        self._source, self._target, self._tail = source, target, tail
        self._thread: threading.Thread | None = None
        self._is_closing = False
        self.is_done = False
        self.ends_mid_line = False

    def keep_running(self) -> None:
        """Start the thread if it is not running, as after a fault or a failure to start it."""
        if not self.is_done and not (self._thread and self._thread.is_alive()):
            self._thread = threading.Thread(target=self._run, daemon=True)
            self._thread.start()

    def close(self) -> None:
        """Finish after a few more reads, because the engine's orphans may go on writing."""
        self._is_closing = True

    def _run(self) -> None:
        source, reads_left = select.poll(), LAST_READS
        source.register(self._source, select.POLLIN)
        while reads_left:
            # The flag is read before the poll, so that the engine's last write is not missed.
            is_closing = self._is_closing
            if not source.poll(IDLE_MILLISECONDS):
                if is_closing:
                    break
                continue
            data = self._read()
            if not data:
                break
            with contextlib.suppress(Exception):  # A failure here affects only the diagnosis.
                self._tail.add(self._source, data)
            self._write(data)
            if is_closing:
                reads_left -= 1
        self.is_done = True

    def _read(self) -> bytes:
        try:
            return os.read(self._source, CHUNK)
        except OSError:  # A terminal raises this when its other end is closed.
            return b""

    def _write(self, data: bytes) -> None:
        self.ends_mid_line = not data.endswith(b"\n")
        while data:
            try:
                data = data[os.write(self._target, data) :]
            except BlockingIOError:
                select.select([], [self._target], [])
            except OSError:
                # The reader is gone or the disk is full. The engine would lose these bytes too.
                return
