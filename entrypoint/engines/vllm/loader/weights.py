"""Which weight files of a checkpoint vLLM will read, whether they are whole, and their size."""

import fnmatch
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from entrypoint.model import safetensors_header
from entrypoint.model.files import (
    Files,
    corrupt,
    fault,
    listed,
    missing,
    past_limit,
    reject_impostor,
    truncated,
)
from entrypoint.model.json_files import read_json
from entrypoint.model.splits import first_split, sibling_splits
from entrypoint.plan import Finding, info, warning

# A 1 TB checkpoint has 200 shards and 150,000 tensors.
MAX_SHARDS = 10_000
MAX_TENSORS = 2_000_000
FLOAT_BYTES = {"F32": 4, "F16": 2, "BF16": 2}
NOT_WEIGHTS = ("training_args.bin", "optimizer.bin", "optimizer.pt", "scheduler.pt", "scaler.pt")
CONSOLIDATED = "consolidated*.safetensors"
# What each --load-format looks for, in order. Any other format is not ours to judge.
PATTERNS = {
    "auto": ("*.safetensors", "*.bin", "*.pt"),
    "hf": ("*.safetensors", "*.bin", "*.pt"),
    "mistral": (CONSOLIDATED,),
    "pt": ("*.pt",),
    "npcache": ("*.bin",),
    **dict.fromkeys(
        ("safetensors", "fastsafetensors", "instanttensor", "runai_streamer"), ("*.safetensors",)
    ),
}
ZIP_END, ZIP_END_SEARCH = b"PK\x05\x06", 66_000  # the record, and the longest comment after it

_OPTIONAL = re.compile(r"(?:^|\.)(?:mtp|visual|vision\w*|audio\w*|talker|token2wav|lm_head)\.")
_LAYER = re.compile(r"\.layers\.(\d{1,5})\.")


@dataclass
class Weights:
    float_elements: int = 0
    packed_bytes: int = 0
    optional_bytes: int = 0
    file_bytes: int = 0
    bare_names: bool = False
    float_bytes_by_dtype: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Selection:
    names: list[str]
    findings: tuple[Finding, ...] = ()


def select(
    files: Files, load_format: str, prefers_consolidated: bool, ignored: tuple[str, ...]
) -> Selection:
    present = [name for name in files.names() if not name.startswith(".") and "/" not in name]
    if files.remote:  # --ignore-patterns only applies to downloads
        present = [n for n in present if not any(fnmatch.fnmatch(n, skip) for skip in ignored)]
    consolidated = fnmatch.filter(present, CONSOLIDATED)
    both = consolidated and len(fnmatch.filter(present, "*.safetensors")) > len(consolidated)
    if load_format == "auto" and consolidated and (prefers_consolidated or not both):
        load_format = "mistral"
    stem = "consolidated" if load_format == "mistral" else "model"
    for pattern in PATTERNS[load_format]:
        names = [
            name for name in fnmatch.filter(present, pattern) if not name.endswith(NOT_WEIGHTS)
        ]
        if pattern.endswith(".safetensors") and names:
            names = _indexed(files, f"{stem}.safetensors.index.json") or _complete(files, names)
            if both and load_format != "mistral":  # one set is enough to size it
                names = [name for name in names if name not in consolidated] or names
        elif names:
            names = _complete(files, names)
        if len(names) > MAX_SHARDS:
            raise past_limit(files.path(""), f"{len(names):,} weight files")
        if names:
            return Selection(names, tuple(_duplicates(files, load_format)) if both else ())
    wanted = " or ".join(PATTERNS[load_format])
    unfinished = [n for n in files.names() if n.endswith((".incomplete", ".part", ".aria2"))]
    message = f"{files.path('')} has no weights ({wanted})"
    message += f", only the unfinished {listed(unfinished)}" if unfinished else ""
    raise fault("model.no-weights", message, "download the weights into that folder")


def _duplicates(files: Files, load_format: str) -> Iterator[Finding]:
    message = f"{files.path('')} holds the weights twice, consolidated and as Hugging Face shards"
    has_index = files.size("model.safetensors.index.json") is not None
    if load_format == "runai_streamer" or not (has_index or load_format == "mistral"):
        yield warning("model.duplicate-weights", f"{message}; both are loaded", "delete one set")
    else:
        yield info("model.duplicate-weights", f"{message}; one set is counted")


def _indexed(files: Files, index: str) -> list[str]:
    listing = read_json(files, index)
    if listing is None:
        return []
    weight_map = listing.get("weight_map")
    if not isinstance(weight_map, dict) or not all(isinstance(v, str) for v in weight_map.values()):
        raise corrupt(files.path(index), "has no valid weight_map")
    names = sorted(set(weight_map.values()))
    if absent := [name for name in names[: MAX_SHARDS + 1] if files.size(name) is None]:
        message = f"{files.path(index)} names {len(absent)} absent file(s): {listed(absent)}"
        fix = "download them; if the index is left over from other weights, delete it"
        raise fault("model.shard-missing", message, fix)
    return names


def _complete(files: Files, names: list[str]) -> list[str]:
    """With no index, the numbering shows what is absent. vLLM would serve without it."""
    present = set(names)
    for first in sorted({first_split(name) for name in names})[:MAX_SHARDS]:
        counts_from_zero = re.search(r"[-_]0+-of-", " ".join(names[:1]))
        absent = [name for name in sibling_splits(first) if name not in present]
        if absent and not counts_from_zero:
            message = f"{files.path('')} lacks {len(absent)} shard(s): {listed(absent)}"
            raise fault("model.shard-missing", message, "download them into the same folder")
    return names


def measure(files: Files, names: list[str], layers: int, element_bytes: int | None) -> Weights:
    """`element_bytes` is for files whose header is not read; None where they are quantised."""
    weights, count = Weights(), 0
    for name in names:
        size = files.size(name)
        if size is None:
            raise missing(files.path(name))
        weights.file_bytes += size
        # On the hub, every header would cost a request of its own.
        if name.endswith(".safetensors") and not (files.remote and len(names) > 1):
            with files.open(name) as file:
                tensors = safetensors_header.read_tensors(file, size, files.path(name))
            if not files.remote:
                safetensors_header.validate(files.path(name))
            if (count := count + len(tensors)) > MAX_TENSORS:
                raise past_limit(files.path(""), f"more than {MAX_TENSORS:,} tensors")
            _add(weights, tensors, layers)
            continue
        if not files.remote:
            _check_pickle(files, name, size)
        weights.float_elements += size // element_bytes if element_bytes else 0
        weights.packed_bytes += 0 if element_bytes else size
        weights.optional_bytes += size // 2  # its dtype is only what config.json claims
    return weights


def _add(weights: Weights, tensors: safetensors_header.Tensors, layers: int) -> None:
    by_dtype = weights.float_bytes_by_dtype
    for name, (dtype, size) in tensors.items():
        if dtype in FLOAT_BYTES:
            weights.float_elements += size // FLOAT_BYTES[dtype]
            by_dtype[dtype] = by_dtype.get(dtype, 0) + size
        else:
            weights.packed_bytes += size
        layer = _LAYER.search(name)
        # Layers past the stated count predict extra tokens, for speculative decoding only.
        if _OPTIONAL.search(name) or (layer and int(layer[1]) >= layers):
            weights.optional_bytes += size
    weights.bare_names |= "embed_tokens.weight" in tensors


def _check_pickle(files: Files, name: str, size: int) -> None:
    with files.open(name) as file:
        head = file.read(64)
        reject_impostor(files.path(name), head)
        if head.startswith(b"PK\x03\x04"):
            file.seek(max(0, size - ZIP_END_SEARCH))
            if ZIP_END not in file.read(ZIP_END_SEARCH):
                raise truncated(files.path(name), size)
