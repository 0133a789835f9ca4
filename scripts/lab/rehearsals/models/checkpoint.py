"""Describe a model folder, edit the description, and write it with sparse shards."""

from __future__ import annotations

import json
import math
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from lab.rehearsals.models.architectures import Config, merged
from lab.sparse_checkpoint import ELEMENT_BYTES, write_shard

SHARD_BYTES = 5 * 10**9  # This was the default of transformers 4, which wrote most checkpoints.


class Stored(NamedTuple):
    dtype: str
    shape: tuple[int, ...]


Tensors = dict[str, Stored]


@dataclass(frozen=True)
class Checkpoint:
    config: Config
    tensors: Tensors
    # A path is linked into the folder, a string is the file's text, and the rest is JSON.
    files: dict[str, Any] = field(default_factory=dict)

    def with_config(self, **changes: Any) -> Checkpoint:
        return replace(self, config=merged(self.config, changes))

    def without_key(self, key: str) -> Checkpoint:
        return replace(self, config={k: v for k, v in self.config.items() if k != key})

    def with_tensors(self, tensors: Tensors) -> Checkpoint:
        return replace(self, tensors=self.tensors | tensors)

    def without_tensors(self, pattern: str) -> Checkpoint:
        kept = {k: v for k, v in self.tensors.items() if not re.search(pattern, k)}
        return replace(self, tensors=kept)

    def renamed(self, pattern: str, new: str) -> Checkpoint:
        return replace(self, tensors={re.sub(pattern, new, k): v for k, v in self.tensors.items()})

    def with_files(self, files: dict[str, Any]) -> Checkpoint:
        return replace(self, files=self.files | files)

    def without_files(self, pattern: str) -> Checkpoint:
        kept = {k: v for k, v in self.files.items() if not re.search(pattern, k)}
        return replace(self, files=kept)

    def write(self, folder: Path) -> None:
        write_files(self.files | {"config.json": self.config}, folder)
        shards = _shards(self.tensors)
        if len(shards) == 1:
            write_tensors(self.tensors, folder / "model.safetensors")
        elif shards:
            _write_shards(shards, folder)


def write_files(files: dict[str, Any], folder: Path) -> None:
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            path.hardlink_to(content)
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content))


def write_tensors(tensors: Tensors, path: Path) -> int:
    return write_shard(path, [(name, dtype, *shape) for name, (dtype, shape) in tensors.items()])


def _shards(tensors: Tensors) -> list[Tensors]:
    shards: list[Tensors] = []
    room = 0
    for name, tensor in tensors.items():
        size = math.prod(tensor.shape) * ELEMENT_BYTES[tensor.dtype]
        if size > room:
            shards.append({})
            room = SHARD_BYTES
        shards[-1][name] = tensor
        room -= size
    return shards


def _write_shards(shards: list[Tensors], folder: Path) -> None:
    weight_map: dict[str, str] = {}
    size = 0
    for number, shard in enumerate(shards, 1):
        name = f"model-{number:05}-of-{len(shards):05}.safetensors"
        size += write_tensors(shard, folder / name)
        weight_map |= dict.fromkeys(shard, name)
    index = {"metadata": {"total_size": size}, "weight_map": weight_map}
    write_files({"model.safetensors.index.json": index}, folder)
