"""Parse a GGUF header. Tokenizer arrays are skipped, and tensor data is never read."""

import itertools
import math
import operator
import struct
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple

from entrypoint.core import codes
from entrypoint.core.finding import Refusal
from entrypoint.model.facts import Unsized
from entrypoint.model.files import corrupt, fault, past_limit, reject_impostor, truncated
from entrypoint.model.gguf.tensor_types import block_of
from entrypoint.util.units import MIB, round_up

# Real headers reach 40 MiB, some 100 keys, 2,000 tensors and 800,000 strings.
MAX_HEADER_BYTES = 256 * MIB
MAX_KEYS = 65_536
MAX_TENSORS = 262_144
MAX_STRINGS = 8_000_000
KEPT_LENGTH = 4096  # Longer strings and arrays are skipped, and only their length is kept.
MAX_KEPT_VALUES = 1_000_000
MAX_KEPT_TEXT = 32 * MIB  # This is twice what MAX_TENSORS names take at ggml's limit of 64 bytes.
CHUNK = MIB
# A string's length takes eight bytes, and below 16 MiB the top five are zero. Text has no such run
# of zeros, so counting the runs counts the strings.
HIGH_BYTES = bytes(5)
# A tokenizer key starts with these bytes, after the low byte of its length.
TOKENIZER_KEY = bytes(7) + b"tokenizer."

STRING, ARRAY = 8, 9
# Each of GGUF's scalar type ids maps to its `struct` format character.
SCALARS = {
    0: "B",
    1: "b",
    2: "H",
    3: "h",
    4: "I",
    5: "i",
    6: "f",
    7: "?",
    10: "Q",
    11: "q",
    12: "d",
}


@dataclass(frozen=True)
class Skipped:
    """This stands for a string or an array that was not read."""

    length: int


class Header(NamedTuple):
    keys: dict[str, Any]
    tensors: dict[str, tuple[tuple[int, ...], int]]  # Each name maps to dimensions and bytes.
    types: dict[str, int]  # Each tensor's name maps to ggml's id of its type.


def read_header(file: BinaryIO, size: int, path: str) -> Header:
    """Parse the header of a GGUF file of `size` bytes. Refuse a damaged or truncated file."""
    head = file.read(64)
    if not head.startswith(b"GGUF"):
        reject_impostor(path, head)
        raise _not_gguf(path, head)
    parser = _Parser(file, size, path)
    version = parser.unpack("4xI")[0]
    if version < 2 or version & 0xFFFF == 0:
        fix = "convert the model again with a current llama.cpp"
        raise fault(
            codes.MODEL_FORMAT,
            f"{path} is GGUF v1, or has the wrong byte order for this machine",
            fix,
        )
    if version > 3:
        raise Unsized(f"{path} is GGUF v{version}, which is too new for the launcher to read")
    tensor_count, key_count = parser.unpack("QQ")
    if key_count > MAX_KEYS or tensor_count > MAX_TENSORS:
        counts = f"{key_count:,} keys and {tensor_count:,} tensors"
        raise past_limit(path, counts, impossible=key_count + tensor_count > size)
    keys = {parser.name(): parser.value() for _ in range(key_count)}
    table = [parser.tensor() for _ in range(tensor_count)]
    alignment = keys.get("general.alignment", 32)
    if not isinstance(alignment, int) or alignment <= 0:
        raise corrupt(path, "has an invalid general.alignment")
    types = {name: kind for name, _, kind, _ in table}
    return Header(keys, _with_sizes(table, round_up(parser.at, alignment), size, path), types)


def _not_gguf(path: str, head: bytes) -> Refusal:
    if head[8:9] == b"{" or head.startswith(b"PK"):
        fix = "serve its folder with vLLM, or convert it with llama.cpp's convert_hf_to_gguf.py"
        return fault(codes.MODEL_FORMAT, f"{path} is a safetensors or PyTorch file, not GGUF", fix)
    fix = "name a .gguf file; if this should be one, download it again"
    return fault(codes.MODEL_FORMAT, f"{path} is not a GGUF file: it starts with {head[:4]!r}", fix)


def _with_sizes(
    table: list[tuple[str, tuple[int, ...], int, int]], data_start: int, size: int, path: str
) -> dict[str, tuple[tuple[int, ...], int]]:
    """Return each tensor's dimensions and bytes. Refuse if a tensor ends beyond the file."""
    tensors, end = {}, 0
    blocks = {kind: block_of(kind) for kind in list({row[2] for row in table})[:256]}
    next_offset = size - data_start
    for name, dimensions, kind, offset in sorted(table, key=lambda row: -row[3]):
        block = blocks.get(kind)
        # A tensor of an unknown type, such as a fork's own, is taken to reach to the next tensor.
        length = (
            math.prod(dimensions) // block[0] * block[1] if block else max(0, next_offset - offset)
        )
        tensors[name] = (dimensions, length)
        end, next_offset = max(end, offset + length), offset
    if table and data_start + end > size:
        raise truncated(path, size, data_start + end)
    return tensors


class _Parser:
    """This reads a header's values in order through a buffer, and limits how much it keeps."""

    def __init__(self, file: BinaryIO, size: int, path: str) -> None:
        self.file, self.size, self.path = file, size, path
        self.at = self.buffer_start = self.strings = self.kept = self.kept_text = 0
        self.buffer = b""

    def skip(self, length: int) -> None:
        self.at += length
        if self.at > self.size:
            raise truncated(self.path, self.size)
        if self.at > MAX_HEADER_BYTES:
            raise past_limit(self.path, f"a header of more than {MAX_HEADER_BYTES // MIB} MiB")

    def _fill(self, length: int) -> None:
        """Make sure that the buffer holds the next `length` bytes."""
        if not self.buffer_start <= self.at <= self.buffer_start + len(self.buffer) - length:
            self.file.seek(self.at)
            self.buffer_start, self.buffer = self.at, self.file.read(max(length, CHUNK))
            if len(self.buffer) < length:
                raise truncated(self.path, self.size)

    def take(self, length: int) -> bytes:
        self._fill(length)
        start = self.at - self.buffer_start
        self.skip(length)
        return self.buffer[start : start + length]

    def unpack(self, layout: str) -> tuple[Any, ...]:
        # The engine reads in native byte order too.
        return struct.unpack(f"={layout}", self.take(struct.calcsize(f"={layout}")))

    def string(self) -> str | Skipped:
        length = self.unpack("Q")[0]
        if length > KEPT_LENGTH:
            self.skip(length)
            return Skipped(length)
        self.kept_text += length
        if self.kept_text > MAX_KEPT_TEXT:
            raise past_limit(self.path, f"more than {MAX_KEPT_TEXT // MIB} MiB of names and values")
        return self.take(length).decode(errors="replace")

    def name(self) -> str:
        name = self.string()
        return name if isinstance(name, str) else ""

    def value(self) -> Any:
        kind = self.unpack("I")[0]
        if kind == STRING:
            return self.string()
        if kind != ARRAY:
            return self.unpack(self._struct_format(kind))[0]
        kind, count = self.unpack("IQ")
        if kind == STRING:
            self.skip_strings(count)
        elif count <= KEPT_LENGTH and self.kept < MAX_KEPT_VALUES:
            self.kept += count
            return list(self.unpack(f"{count}{self._struct_format(kind)}"))
        else:
            self.skip(count * struct.calcsize(f"={self._struct_format(kind)}"))
        return Skipped(count)

    def _struct_format(self, kind: int) -> str:
        if kind not in SCALARS:
            raise corrupt(self.path, f"has a value of unknown type {kind} in its header")
        return SCALARS[kind]

    def skip_strings(self, count: int) -> None:
        self.strings += count
        if self.strings > MAX_STRINGS:
            strings = f"more than {MAX_STRINGS:,} strings in its header"
            raise past_limit(self.path, strings, impossible=8 * self.strings > self.size)
        start = self.at
        if count <= KEPT_LENGTH or not self._leap_to_next_key(count):
            self.at = start
            self._step_over(count)

    def _leap_to_next_key(self, count: int) -> bool:
        """Move to the next tokenizer key, and return whether exactly `count` strings were passed.

        Counting the strings' lengths is three times faster than stepping over each string. After
        False, the caller must restore the position.
        """
        overlap = 1 + len(TOKENIZER_KEY)
        while count >= 0 and self.at + 2 * overlap < min(self.size, MAX_HEADER_BYTES):
            self._fill(2 * overlap)
            window = self.buffer[self.at - self.buffer_start :]
            if (next_key := window.find(TOKENIZER_KEY, 1) - 1) >= 0:
                self.at += next_key
                return window.count(HIGH_BYTES, 0, next_key) == count
            passed = window[:-overlap].rstrip(b"\0")  # No run of zeros may be cut in two.
            if not passed:
                break
            count -= passed.count(HIGH_BYTES)
            self.at += len(passed)
        return False

    def _step_over(self, count: int) -> None:
        """Skip `count` strings, one at a time."""
        length_at = struct.Struct("=Q").unpack_from
        while count:
            self.skip(self.unpack("Q")[0])  # This also refills the buffer.
            buffer, offset = self.buffer, self.at - self.buffer_start
            remaining = itertools.repeat(None, count - 1)
            try:
                for _ in remaining:
                    offset += 8 + length_at(buffer, offset)[0]
                count = 0
            except (struct.error, OverflowError):  # The buffer has ended.
                count = operator.length_hint(remaining) + 1
            self.skip(offset + self.buffer_start - self.at)

    def tensor(self) -> tuple[str, tuple[int, ...], int, int]:
        """Read one tensor's entry, and return its name, dimensions, type id and offset."""
        name, rank = self.name(), self.unpack("I")[0]
        if rank > 8:
            raise corrupt(self.path, f"has a tensor of {rank} dimensions")
        *dimensions, kind, offset = self.unpack(f"{rank}QIQ")
        return name, tuple(dimensions), kind, offset
