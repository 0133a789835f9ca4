"""Read a safetensors header, and say what is wrong with a bad one."""

import json
import math
import operator
import os
import struct
from typing import Any, BinaryIO

from entrypoint.model.files import corrupt, past_limit, reject_impostor, truncated
from entrypoint.model.hf.json_files import decode_within_limit

MAX_HEADER_BYTES = 100_000_000  # This is the format's own limit.

ELEMENT_BYTES = {"F32": 4, "F16": 2, "BF16": 2, "I64": 8, "I32": 4, "I8": 1, "U8": 1, "F8_E4M3": 1}

# Each tensor's name maps to its dtype, its bytes and its shape, which is not validated.
Tensors = dict[str, tuple[str, int, Any]]


def read_tensors(file: BinaryIO, size: int, path: str, *, is_local: bool = False) -> Tensors:
    """Return the tensors in a safetensors file's header. Refuse a damaged or truncated file."""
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
    if is_local and not _is_plainly_valid(header, size - 8 - length):
        _validate(path)
    return tensors


def _tensors(header: dict[str, Any]) -> tuple[Tensors, int]:
    """Return the header's tensors, and the offset at which the last one's data ends."""
    tensors, last = {}, 0
    for name, entry in header.items():
        if name == "__metadata__":
            continue
        start, end = entry["data_offsets"]
        if not (isinstance(start, int) and isinstance(end, int) and 0 <= start <= end < 2**63):
            raise ValueError(name)
        tensors[name] = (str(entry["dtype"]), end - start, entry.get("shape"))
        last = max(last, end)
    return tensors, last


def _is_plainly_valid(header: dict[str, Any], data_bytes: int) -> bool:
    """Return whether the tensors all have common dtypes and fill the file exactly.

    Such a file need not be checked by the safetensors library, which would cost 50 ms more.
    """
    at = 0
    try:
        metadata = header.get("__metadata__") or {}
        entries = [entry for name, entry in header.items() if name != "__metadata__"]
        for entry in sorted(entries, key=lambda entry: entry["data_offsets"]):
            (start, end), shape = entry["data_offsets"], entry["shape"]
            if start != at or min(shape, default=0) < 0:
                return False
            if end - start != math.prod(map(operator.index, shape)) * ELEMENT_BYTES[entry["dtype"]]:
                return False
            at = end
        return at == data_bytes and all(isinstance(value, str) for value in metadata.values())
    except (TypeError, KeyError, AttributeError):
        return False


def _validate(path: str) -> None:
    """Refuse a file whose offsets, shapes or stray bytes the safetensors library rejects.

    The engine uses the same library, so its verdict is final.
    """
    # The library imports numpy, which would start a thread for each of the host's CPUs. This code
    # runs in a child process, so the engine does not inherit the variable.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    import safetensors

    try:
        with safetensors.safe_open(path, "numpy"):
            return
    except safetensors.SafetensorError as problem:
        # The engine's copy of the library may know a dtype that this copy does not.
        if "unknown variant" not in str(problem):
            raise corrupt(path, f"is not valid safetensors: {problem}") from None
    except (OSError, MemoryError):  # The library maps the file, which some file systems forbid.
        return
    # The launcher's image has no numpy. The library imports it only after the file has passed.
    except ImportError:
        return
