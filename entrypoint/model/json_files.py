"""A checkpoint's JSON files, read as strictly as transformers reads them."""

import codecs
import json
from typing import Any

from entrypoint.model.files import Files, past_limit, reject_impostor
from entrypoint.plan import Refusal
from entrypoint.units import MIB

MAX_BYTES = 128 * MIB  # the index of 150,000 tensors takes 15 MiB


def read_json(files: Files, name: str) -> dict[str, Any] | None:
    size, path = files.size(name), files.path(name)
    if size is None:
        return None
    if size > MAX_BYTES:
        raise past_limit(path, f"{size:,} bytes of JSON")
    with files.open(name) as file:
        raw = file.read(MAX_BYTES)
    reject_impostor(path, raw[:64])
    if raw.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        message = f"{path}:1 starts with a byte order mark, which vLLM rejects"
        raise Refusal("model.config-invalid", message, "save it as UTF-8 without a BOM")
    try:
        document = json.loads(raw.decode())
    except json.JSONDecodeError as problem:
        cause = f"{path}:{problem.lineno} is not valid JSON: {problem.msg}"
    except ValueError:
        cause = f"{path} is not UTF-8 JSON"
    except RecursionError:
        raise past_limit(path, "JSON nested past the parser's depth") from None
    else:
        if isinstance(document, dict):
            return document
        cause = f"{path} does not hold a JSON object"
    raise Refusal("model.config-invalid", cause, "correct the file, or download it again")
