"""Read the LoRA adapters that a start names, in PEFT's format."""

import os
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from entrypoint.core import codes
from entrypoint.core.finding import Finding, Refusal, info
from entrypoint.engines.vllm.arguments.defaults import uses_lora
from entrypoint.engines.vllm.arguments.grammar import VllmDraft
from entrypoint.engines.vllm.memory import lora
from entrypoint.engines.vllm.model.lora_ranks import Adapter, check_ranks
from entrypoint.engines.vllm.model.tensors import FLOAT_BYTES
from entrypoint.model.access import HUB_SECONDS, read_from_hub
from entrypoint.model.facts import Checkpoint, Size, Unsized
from entrypoint.model.files import Folder, ModelFiles
from entrypoint.model.hf.config import Config
from entrypoint.model.hf.json_files import read_json
from entrypoint.model.hf.safetensors_header import read_tensors
from entrypoint.model.search import HubId
from entrypoint.planning.draft import ReadResult
from entrypoint.rules import model_location

CONFIG = "adapter_config.json"
WEIGHTS, PICKLED = "adapter_model.safetensors", "adapter_model.bin"


def read_adapters(draft: VllmDraft) -> Iterator[Finding | ReadResult[Checkpoint]]:
    """Read each adapter, check its rank, and record its size. An unreadable one never refuses."""
    draft.files.require_readable()
    if not uses_lora(draft):
        return
    adapters, deadline = [], time.monotonic() + HUB_SECONDS
    for path in _paths(draft):
        try:
            if time.monotonic() > deadline:
                raise Unsized("the other adapters took too long to read")
            read = partial(_read, draft, path)
            adapters.append(draft.files.read_once(("adapter", path), read))
        except (Refusal, Unsized, OSError) as cause:
            yield info(codes.LORA_UNREAD, f"the rank of the adapter {path} is not checked: {cause}")
    if adapters:
        yield from check_ranks(draft, adapters)
    sizes = tuple(adapter.size for adapter in adapters)
    yield ReadResult(replace(draft.model, adapters=sizes) if draft.model else None)


def _paths(draft: VllmDraft) -> list[str]:
    """Return the path of each adapter that the arguments name, without duplicates."""
    listed = draft.args.find("--lora-modules")
    paths = [lora.adapter_path(value) for value in listed.values] if listed else []
    paths += draft.args.mapping("--default-mm-loras").values()
    return list(dict.fromkeys(path for path in paths if path and isinstance(path, str)))


def _read(draft: VllmDraft, path: str) -> Adapter:
    """Read one adapter. Like vLLM, take a relative path that does not exist for a hub id."""
    folder = os.path.expanduser(path)

    def read_folder() -> Adapter | None:
        is_local = os.path.isabs(folder) or os.path.exists(folder)
        return _describe(path, Folder(folder)) if is_local else None

    if adapter := draft.files.read_in_time(read_folder):
        return adapter
    hub = model_location.hub_of(draft, None, None)
    return read_from_hub(HubId(path), hub, partial(_describe, path))


def _describe(path: str, files: ModelFiles) -> Adapter:
    settings = read_json(files, CONFIG)
    if settings is None:
        raise Unsized(f"it has no {CONFIG}")
    config = Config(settings)
    if not (rank := config.number("r")):
        raise Unsized(f"its {CONFIG} has no rank under `r`")
    pattern = config.section("rank_pattern")
    return Adapter(path, rank, max([rank, *map(pattern.number, pattern.text)]), _size(files))


def _size(files: ModelFiles) -> Size:
    """Return the number of an adapter's weights."""
    size = files.size(WEIGHTS)
    # Without a header, assume 16 bits for each weight, which errs on the high side.
    if size is None or files.remote:
        return Size(floats=(size or files.size(PICKLED) or 0) // 2)
    with files.open(WEIGHTS) as file:
        tensors = read_tensors(file, size, files.path(WEIGHTS))
    return Size(
        floats=sum(length // FLOAT_BYTES.get(dtype, 1) for dtype, length, _ in tensors.values())
    )
