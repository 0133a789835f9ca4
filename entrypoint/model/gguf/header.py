"""Walk a GGUF header. Tokenizer arrays are skipped, and tensor data is never read."""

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
KEPT_LENGTH = 4096  # longer strings and arrays are measured, not read
MAX_KEPT_VALUES = 1_000_000
MAX_KEPT_TEXT = 32 * MIB  # twice MAX_TENSORS names at ggml's longest, 64 bytes
CHUNK = MIB
# Five of the eight bytes of a length below 16 MiB are zero, and text has no such run.
HIGH_BYTES = bytes(5)
TOKENIZER_KEY = bytes(7) + b"tokenizer."  # after the low byte of its length

STRING, ARRAY = 8, 9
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
    length: int


class Header(NamedTuple):
    keys: dict[str, Any]
    tensors: dict[str, tuple[tuple[int, ...], int]]  # name: (dimensions, bytes)
    types: dict[str, int]  # name: ggml's id of its type


def read_header(file: BinaryIO, size: int, path: str) -> Header:
    head = file.read(64)
    if not head.startswith(b"GGUF"):
        reject_impostor(path, head)
        raise _not_gguf(path, head)
    walk = _Walk(file, size, path)
    version = walk.unpack("4xI")[0]
    if version < 2 or version & 0xFFFF == 0:
        fix = "convert the model again with a current llama.cpp"
        raise fault(codes.MODEL_FORMAT, f"{path} is GGUF v1 or of the other byte order", fix)
    if version > 3:
        raise Unsized(f"{path} is GGUF v{version}, which is newer than we read")
    tensor_count, key_count = walk.unpack("QQ")
    if key_count > MAX_KEYS or tensor_count > MAX_TENSORS:
        counts = f"{key_count:,} keys and {tensor_count:,} tensors"
        raise past_limit(path, counts, impossible=key_count + tensor_count > size)
    keys = {walk.name(): walk.value() for _ in range(key_count)}
    table = [walk.tensor() for _ in range(tensor_count)]
    alignment = keys.get("general.alignment", 32)
    if not isinstance(alignment, int) or alignment <= 0:
        raise corrupt(path, "has an invalid general.alignment")
    types = {name: kind for name, _, kind, _ in table}
    return Header(keys, _sized(table, round_up(walk.at, alignment), size, path), types)


def _not_gguf(path: str, head: bytes) -> Refusal:
    if head[8:9] == b"{" or head.startswith(b"PK"):
        fix = "serve its folder with vLLM, or convert it with llama.cpp's convert_hf_to_gguf.py"
        return fault(codes.MODEL_FORMAT, f"{path} is a safetensors or PyTorch file, not GGUF", fix)
    fix = "name a .gguf file; if this should be one, download it again"
    return fault(codes.MODEL_FORMAT, f"{path} is not a GGUF file: it starts with {head[:4]!r}", fix)


def _sized(
    table: list[tuple[str, tuple[int, ...], int, int]], data_start: int, size: int, path: str
) -> dict[str, tuple[tuple[int, ...], int]]:
    tensors, end = {}, 0
    blocks = {kind: block_of(kind) for kind in list({row[2] for row in table})[:256]}
    following = size - data_start
    for name, dimensions, kind, offset in sorted(table, key=lambda row: -row[3]):
        block = blocks.get(kind)
        # A fork's own type takes the room up to the next tensor.
        length = (
            math.prod(dimensions) // block[0] * block[1] if block else max(0, following - offset)
        )
        tensors[name] = (dimensions, length)
        end, following = max(end, offset + length), offset
    if table and data_start + end > size:
        raise truncated(path, size, data_start + end)
    return tensors


class _Walk:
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
        # Native order, as the engine reads it.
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
            return self.unpack(self._code(kind))[0]
        kind, count = self.unpack("IQ")
        if kind == STRING:
            self.skip_strings(count)
        elif count <= KEPT_LENGTH and self.kept < MAX_KEPT_VALUES:
            self.kept += count
            return list(self.unpack(f"{count}{self._code(kind)}"))
        else:
            self.skip(count * struct.calcsize(f"={self._code(kind)}"))
        return Skipped(count)

    def _code(self, kind: int) -> str:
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
        """Whether just `count` lengths stand before one. Counting is three times faster."""
        overlap = 1 + len(TOKENIZER_KEY)
        while count >= 0 and self.at + 2 * overlap < min(self.size, MAX_HEADER_BYTES):
            self._fill(2 * overlap)
            window = self.buffer[self.at - self.buffer_start :]
            if (next_key := window.find(TOKENIZER_KEY, 1) - 1) >= 0:
                self.at += next_key
                return window.count(HIGH_BYTES, 0, next_key) == count
            passed = window[:-overlap].rstrip(b"\0")  # so that no run is cut in two
            if not passed:
                break
            count -= passed.count(HIGH_BYTES)
            self.at += len(passed)
        return False

    def _step_over(self, count: int) -> None:
        length_at = struct.Struct("=Q").unpack_from
        while count:
            self.skip(self.unpack("Q")[0])  # refills the buffer
            buffer, offset = self.buffer, self.at - self.buffer_start
            remaining = itertools.repeat(None, count - 1)
            try:
                for _ in remaining:
                    offset += 8 + length_at(buffer, offset)[0]
                count = 0
            except (struct.error, OverflowError):  # the buffer has ended
                count = operator.length_hint(remaining) + 1
            self.skip(offset + self.buffer_start - self.at)

    def tensor(self) -> tuple[str, tuple[int, ...], int, int]:
        name, rank = self.name(), self.unpack("I")[0]
        if rank > 8:
            raise corrupt(self.path, f"has a tensor of {rank} dimensions")
        *dimensions, kind, offset = self.unpack(f"{rank}QIQ")
        return name, tuple(dimensions), kind, offset
