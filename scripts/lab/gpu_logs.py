"""Real vLLM start-ups on GPUs, for replay. The rows are model-labelled from the linked logs."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from entrypoint.engines.vllm.install.facts import Vllm
from entrypoint.machine.facts import Gpu, Machine
from entrypoint.units import GIB
from lab.sparse_checkpoint import make_checkpoint

DATA = Path(__file__).with_name("data")


def json_lines(name: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (DATA / name).read_text().splitlines()]


@functools.cache
def shapes() -> dict[str, dict[str, Any]]:
    """config.json's keys, and the checkpoint's size where it is known, by hub id."""
    return {shape["model"]: shape for shape in json_lines("model_shapes.jsonl")}


@dataclass(frozen=True)
class Startup:
    source: str
    group: str  # logs of one author's
    vllm: str
    gpu: str
    gpus: int
    total_gib: float
    capability: str
    model: str
    args: list[str]
    compile_cache: str | None
    weights_gib: float | None  # on one GPU
    kv_gib: float | None
    outcome: str
    parts_gib: dict[str, float]  # the terms of the overhead that the log gives apart

    @property
    def machine(self) -> Machine:
        card = Gpu(self.gpu, self.capability, int(self.total_gib * GIB))
        return Machine(
            gpus=(card,) * self.gpus, installs={"vllm": Vllm(version=self.vllm, device="cuda")}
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
