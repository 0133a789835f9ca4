"""Read a checkpoint's JSON files as strictly as transformers reads them.

transformers takes only UTF-8, and `json.loads` rejects a text that starts with a byte order mark.
"""

import json
from typing import Any

from entrypoint.core import codes
from entrypoint.model.files import ModelFiles, fault, past_limit, reject_impostor
from entrypoint.util.units import MIB

MAX_BYTES = 128 * MIB  # The index of 150,000 tensors takes 15 MiB.
MAX_PARSED_BYTES = 512 * MIB  # Parsing an index of 60 MiB is estimated to need half of this.
# This was measured on CPython 3.11 for the costliest shape, a list of one-key objects.
BYTES_PER_VALUE = 120
WIDEST_CHARACTER = 4


def decode_within_limit(raw: bytes, path: str) -> str:
    """Decode JSON only if it is safe to parse: `[],` takes 3 bytes in a file and 64 in memory."""
    if len(raw) * (BYTES_PER_VALUE + 2 * WIDEST_CHARACTER) > MAX_PARSED_BYTES:
        values = sum(map(raw.count, (b",", b":", b"[", b"{")))
        # The characters are held twice: as the text, and as the strings parsed from it.
        if values * BYTES_PER_VALUE + 2 * len(raw) * _character_width(raw) > MAX_PARSED_BYTES:
            raise past_limit(path, f"JSON that needs over {MAX_PARSED_BYTES // MIB} MiB to read")
    return raw.decode()


def _character_width(raw: bytes) -> int:
    """Return the most bytes that Python may need for each character of this JSON.

    One wide character makes Python store the whole string at that width.
    """
    if raw.isascii() and b"\\u" not in raw:
        return 1
    past_16_bits = (b"\xf0", b"\xf1", b"\xf2", b"\xf3", b"\xf4", b"\\ud", b"\\uD")
    return WIDEST_CHARACTER if any(start in raw for start in past_16_bits) else 2


def read_json(files: ModelFiles, name: str) -> dict[str, Any] | None:
    """Return the object in a JSON file, or None if the file is absent. Refuse an invalid file."""
    size, path = files.size(name), files.path(name)
    if size is None:
        return None
    if size > MAX_BYTES:
        raise past_limit(path, f"{size:,} bytes of JSON")
    with files.open(name) as file:
        raw = file.read(MAX_BYTES)
    reject_impostor(path, raw[:64])
    try:
        text = decode_within_limit(raw, path)
        del raw
        document = json.loads(text)
    except json.JSONDecodeError as problem:
        cause = f"{path}:{problem.lineno} is not valid JSON: {problem.msg}"
    except ValueError:
        cause = f"{path} is not UTF-8 JSON"
    except RecursionError:
        raise past_limit(path, "JSON nested past the parser's depth", impossible=True) from None
    else:
        if isinstance(document, dict):
            return document
        cause = f"{path} does not hold a JSON object"
    fix = "correct the file and save it as UTF-8 without a BOM, or download it again"
    raise fault(codes.MODEL_CONFIG_INVALID, cause, fix)
