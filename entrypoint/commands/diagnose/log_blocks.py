"""Read a log of any size, a block at a time."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

from entrypoint.core.errors import UsageError
from entrypoint.util.decoding import decode_log

BLOCK = 1 << 18
LINE_END = 1 << 14  # This much is kept of each end of a line that is longer than a block.
GZIP_MAGIC = b"\x1f\x8b"  # The kubelet compresses the logs that it rotates.


def read_blocks(path: str) -> Iterator[bytes]:
    """Yield the log as blocks of UTF-8, from a file or from standard input."""
    name = "standard input" if path == "-" else path
    if path == "-" and sys.stdin is None:
        raise UsageError("standard input is closed; name the log's file")
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            yield from _as_utf8(_unpacked(file), name)
    except (OSError, EOFError, zlib.error) as failure:
        reason = getattr(failure, "strerror", None) or failure
        raise UsageError(f"{name} cannot be read: {reason}; name a log's file, or -") from None


def _unpacked(file: io.BufferedReader) -> Iterator[bytes]:
    stream = gzip.open(file) if file.peek(2).startswith(GZIP_MAGIC) else file  # noqa: SIM115
    return iter(partial(stream.read, BLOCK), b"")


def _as_utf8(blocks: Iterator[bytes], name: str) -> Iterator[bytes]:
    """Return the blocks converted to UTF-8. Raise UsageError if they are not text."""
    texts = decode_log(blocks)
    beginning = next(texts, "")
    # A log may hold a stray NUL, or a run of them where it was truncated.
    head = beginning.lstrip("\0")[:4096]
    if head.count("\0") > len(head) // 8 and "\n" not in head.partition("\0")[0]:
        raise UsageError(f"{name} is not text; give the engine's log, in UTF-8")
    return map(str.encode, chain([beginning], texts))


def whole_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield batches of whole lines, each without its last line break."""
    rest = b""
    held: list[bytes] = []  # A batch waits here, so that an unfinished last line can join it.
    for block in blocks:
        if b"\n" not in block:  # The block holds a progress bar, or classic Mac line breaks.
            block = block.replace(b"\r", b"\n")
        batch, has_break, rest = (rest + block).rpartition(b"\n")
        if has_break:
            yield from held
            held = [batch]
        if len(rest) > BLOCK:
            rest = rest[:LINE_END] + b" ... " + rest[-LINE_END:]
    if rest:
        held.append(rest)
    if held:
        yield b"\n".join(held)
