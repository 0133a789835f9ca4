"""Read a safetensors header, and say what is wrong with a bad one."""

import json
import math
import operator
import os
import struct
from typing import Any, BinaryIO

from entrypoint.model.files import corrupt, past_limit, reject_impostor, truncated
from entrypoint.model.hf.json_files import decode_within_limit

MAX_HEADER_BYTES = 100_000_000  # the format's own limit

ELEMENT_BYTES = {"F32": 4, "F16": 2, "BF16": 2, "I64": 8, "I32": 4, "I8": 1, "U8": 1, "F8_E4M3": 1}

Tensors = dict[str, tuple[str, int]]  # name: (dtype, bytes)


def read_tensors(file: BinaryIO, size: int, path: str, *, is_local: bool = False) -> Tensors:
    head = file.read(64)
    if head[8:9] != b"{":
        reject_impostor(path, head)
        if size <= 8:
            raise truncated(path, size)
        if not head[8:].lstrip().startswith(b"{"):
            raise corrupt(path, "is not a safetensors file")
    (length,) = struct.unpack_from("<Q", head)
    if length > MAX_HEADER_BYTES:
        reject_impostor(path, head)
        raise past_limit(path, f"a header of {length:,} bytes", impossible=True)
    if 8 + length > size:
        raise truncated(path, size)
    file.seek(8)
    try:
        header = json.loads(decode_within_limit(file.read(length), path))
        tensors, end = _tensors(header)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise corrupt(path, "has a damaged safetensors header") from None
    if 8 + length + end > size:
        raise truncated(path, size, 8 + length + end)
    if is_local and not _is_plainly_sound(header, size - 8 - length):
        _validate(path)
    return tensors


def _tensors(header: dict[str, Any]) -> tuple[Tensors, int]:
    tensors, last = {}, 0
    for name, entry in header.items():
        if name == "__metadata__":
            continue
        start, end = entry["data_offsets"]
        if not (isinstance(start, int) and isinstance(end, int) and 0 <= start <= end < 2**63):
            raise ValueError(name)
        tensors[name] = (str(entry["dtype"]), end - start)
        last = max(last, end)
    return tensors, last


def _is_plainly_sound(header: dict[str, Any], data_bytes: int) -> bool:
    """Tensors of common types that fill the file exactly. Asking the library costs 50 ms more."""
    at = 0
    try:
        notes = header.get("__metadata__") or {}
        entries = [entry for name, entry in header.items() if name != "__metadata__"]
        for entry in sorted(entries, key=lambda entry: entry["data_offsets"]):
            (start, end), shape = entry["data_offsets"], entry["shape"]
            if start != at or min(shape, default=0) < 0:
                return False
            if end - start != math.prod(map(operator.index, shape)) * ELEMENT_BYTES[entry["dtype"]]:
                return False
            at = end
        return at == data_bytes and all(isinstance(note, str) for note in notes.values())
    except (TypeError, KeyError, AttributeError):
        return False


def _validate(path: str) -> None:
    """The library that the engine uses has the last word on offsets, shapes and stray bytes."""
    # It imports numpy, which would start a thread for each of the host's CPUs. We are a probe's
    # child here, so the engine does not inherit this.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    import safetensors

    try:
        with safetensors.safe_open(path, "numpy"):
            return
    except safetensors.SafetensorError as problem:
        if "unknown variant" not in str(problem):  # a dtype that only the engine's copy knows
            raise corrupt(path, f"is not valid safetensors: {problem}") from None
    except (OSError, MemoryError):  # it maps the file, which some file systems do not allow
        return
    except ImportError:  # our image has no numpy, which it imports once the file has passed
        return
