"""Load real vLLM starts on GPUs for replay. The rows are model-labelled from the linked logs."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from entrypoint.engines.vllm.install.facts import Vllm
from entrypoint.machine.facts import Gpu, Machine, Memory
from entrypoint.util.units import GIB
from lab.published_models import write_checkpoint
from lab.sparse_checkpoint import make_checkpoint

DATA = Path(__file__).with_name("data")


def json_lines(name: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (DATA / name).read_text().splitlines()]


@functools.cache
def shapes() -> dict[str, dict[str, Any]]:
    """Return each model's config.json keys and, where known, its checkpoint's size, by hub id."""
    return {shape["model"]: shape for shape in json_lines("model_shapes.jsonl")}


@dataclass(frozen=True)
class Startup:
    source: str
    group: str  # Logs from the same author share a group.
    vllm: str
    gpu: str
    gpus: int
    total_gib: float
    capability: str | None
    model: str
    args: list[str]
    compile_cache: str | None
    weights_gib: float | None  # on one GPU
    kv_gib: float | None
    outcome: str
    parts_gib: dict[str, float]  # the terms of the overhead that the log reports separately
    device: str = "cuda"
    unified: bool = False  # the GPU shares the host's memory

    @property
    def machine(self) -> Machine:
        total = int(self.total_gib * GIB)
        card = Gpu(self.gpu, self.capability, total, unified=self.unified)
        return Machine(
            memory=Memory(total=total, available=total) if self.unified else Memory(),
            gpus=(card,) * self.gpus,
            installs={"vllm": Vllm(version=self.vllm, device=self.device)},
        )

    @property
    def checkpoint_bytes(self) -> int | None:
        logged = self.weights_gib and int(self.weights_gib * self.gpus * GIB)
        return shapes()[self.model]["checkpoint_bytes"] or logged

    def write_model(self, folder: Path, size: int) -> Path:
        make_checkpoint(shapes()[self.model]["config"], folder, size)
        return folder


def startups() -> list[Startup]:
    return [Startup(**row) for row in json_lines("gpu_startups.jsonl")]


@dataclass(frozen=True, kw_only=True)
class LoggedStart(Startup):
    """This start's checkpoint is known part by part, so it also tests our estimate of weights."""

    row: dict[str, Any]  # in the same format as a row of working_starts.jsonl
    shape: dict[str, Any]

    @property
    def checkpoint_bytes(self) -> int:
        return int(self.row["weights_gib"] * GIB)

    def write_model(self, folder: Path, size: int) -> Path:
        return write_checkpoint(self.shape, size, folder / "model")


def logged_starts() -> list[LoggedStart]:
    known = {shape["model"]: shape for shape in json_lines("logged_shapes.jsonl")}
    return [_logged_start(row, known[row["model"]]) for row in json_lines("logged_starts.jsonl")]


def _logged_start(row: dict[str, Any], shape: dict[str, Any]) -> LoggedStart:
    gpu, logged = row["gpu"], row["logged"]
    return LoggedStart(
        source=row["source"],
        group=row["group"],
        vllm=row["version"],
        gpu=gpu["name"],
        gpus=gpu["count"],
        total_gib=gpu["total_gib"],
        capability=gpu["capability"],
        model=row["model"],
        args=row["args"],
        compile_cache=logged["compile_cache"],
        weights_gib=logged["weights_gib"],
        kv_gib=logged["kv_gib"],
        outcome="served",
        parts_gib=logged["parts_gib"],
        device="rocm" if gpu["vendor"] == "amd" else "cuda",
        unified=gpu.get("unified", False),
        row=row,
        shape=shape,
    )
