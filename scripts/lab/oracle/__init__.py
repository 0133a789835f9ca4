"""Ask vLLM itself how much memory a model takes on an H100, or read its recorded answers.

A case holds a config of published size and the starts to ask about. Its `source` is a hub id,
transformers' defaults, or "recalled", which means model-labelled. Where a source lacked keys that
vLLM needs and that do not affect size, those keys were added.
"""

import functools
import json
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lab.oracle.rehearsed import replies_to
from lab.sparse_checkpoint import ELEMENT_BYTES, Tensor, write_shard
from lab.vllm import CUDA_CURRENT

DATA = Path(__file__).parent.with_name("data")
CASES, RECORD = DATA / "family_cases.jsonl", DATA / "family_answers.jsonl"
# These answers of an older release are never asked for again. They cover the models that vLLM has
# since removed, and a model for each estimate that depends on the release.
OLDER_RECORD = DATA / "family_answers_older.jsonl"
FIGURES = ("length", "request_bytes", "weights")
# This placeholder is never read, because vLLM is told to use dummy weights.
UNREAD = [("unread", "BF16", 1, 1)]
LAYER_NUMBER = re.compile(r"(?<=\.)\d+(?=\.)")

# Each entry is a tensor name with {} for the layer number, a dtype, bytes, and the layer numbers.
Folded = list[tuple[str, str, int, str]]


@dataclass(frozen=True)
class Case:
    name: str
    source: str
    config: dict[str, Any]
    # These are the flags of each start. The first start builds the whole model on one GPU.
    starts: list[str]
    file: str = "config.json"
    last_release: str | None = None  # vLLM removed the model after this release.

    def write(self, folder: Path, tensors: Iterable[Tensor]) -> Path:
        folder.mkdir(parents=True)
        (folder / self.file).write_text(json.dumps(self.config))
        (folder / "tokenizer.json").write_text("{}")
        (folder / "chat_template.jinja").write_text("{{ messages }}")
        stem = "consolidated" if self.file == "params.json" else "model"
        write_shard(folder / f"{stem}.safetensors", list(tensors))
        return folder


@dataclass(frozen=True)
class Answers:
    name: str
    release: str
    # For each start's flags, this gives the context length, the KV bytes for that length, and the
    # bytes of weights on one GPU.
    starts: dict[str, dict[str, int]]
    folded: Folded
    has_stages: bool  # whether the model supports pipeline parallelism

    def tensors(self) -> Iterator[Tensor]:
        """Yield the parameters that vLLM built, under vLLM's own names."""
        for pattern, dtype, size, numbers in self.folded:
            for number in _expanded(numbers):
                yield pattern.format(number), dtype, 1, size // ELEMENT_BYTES[dtype]


def rows_of(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


@functools.cache
def cases() -> dict[str, Case]:
    return {row["name"]: Case(**row) for row in rows_of(CASES)}


def current_cases() -> dict[str, Case]:
    """Return the cases whose model vLLM still has."""
    return {name: case for name, case in cases().items() if not case.last_release}


@functools.cache
def older() -> dict[str, Answers]:
    return {row["name"]: Answers(**row) for row in rows_of(OLDER_RECORD)}


@functools.cache
def recorded() -> dict[str, Answers]:
    """Return the newest answers for each case."""
    return older() | {row["name"]: Answers(**row) for row in rows_of(RECORD)}


def ask(chosen: Iterable[Case]) -> dict[str, Answers | str]:
    """Return vLLM's answers by case name, or a traceback for a case that vLLM could not build."""
    chosen = list(chosen)
    with tempfile.TemporaryDirectory() as home:
        starts = []
        for case in chosen:
            folder = case.write(Path(home, case.name), UNREAD)
            starts += [[str(folder), *flags.split()] for flags in case.starts]
        replies = iter(replies_to(starts))
    return {case.name: _answers(case, [next(replies) for _ in case.starts]) for case in chosen}


def _answers(case: Case, replies: list[dict[str, Any]]) -> Answers | str:
    starts = {}
    for flags, reply in zip(case.starts, replies, strict=True):
        if "error" in reply:
            return f"{case.name} {flags}\n{reply['error']}"
        starts[flags] = {figure: reply[figure] for figure in FIGURES}
    folded, has_stages = _folded(replies[0]["tensors"]), replies[0]["has_stages"]
    return Answers(case.name, CUDA_CURRENT, starts, folded, has_stages)


def _folded(tensors: Mapping[str, tuple[str, int]]) -> Folded:
    """Merge tensors that differ only in their layer number, to keep the record short."""
    numbers = defaultdict(list)
    for name, (dtype, size) in tensors.items():
        found = LAYER_NUMBER.search(name)
        pattern = LAYER_NUMBER.sub("{}", name, count=1)
        numbers[pattern, dtype, size].append(int(found[0]) if found else 0)
    return [(*alike, _abridged(each)) for alike, each in numbers.items()]


def _abridged(numbers: list[int]) -> str:
    """Write numbers as ranges. For example, [0, 1, 2, 5] becomes `0-2 5-5`."""
    firsts = [number for number in numbers if number - 1 not in numbers]
    lasts = [number for number in numbers if number + 1 not in numbers]
    return " ".join(f"{a}-{b}" for a, b in zip(sorted(firsts), sorted(lasts), strict=True))


def _expanded(runs: str) -> Iterator[int]:
    for run in runs.split():
        first, last = map(int, run.split("-"))
        yield from range(first, last + 1)
