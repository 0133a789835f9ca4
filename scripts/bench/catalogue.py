"""Time `fit` over the GPU catalogue, and count how often it lists hardware that people used."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.planning import medians
from entrypoint.machine.gpu.catalogue import catalogue
from lab.fit_working import unlisted
from lab.gpu_logs import shapes
from lab.models import sparse_gguf
from lab.server import LAUNCHER, SYSTEM_PATH
from lab.sparse_checkpoint import make_checkpoint

CHECKPOINTS = {
    "meta-llama/Llama-3.1-8B-Instruct": 14.96,
    "Qwen/Qwen2.5-72B-Instruct": 135.43,
}  # GiB


def report(rounds: int) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch:
        models = [sparse_gguf("llama-3.1-8b"), sparse_gguf("qwen3-30b-a3b")]
        for hub_id, gib in CHECKPOINTS.items():
            models.append(Path(scratch, Path(hub_id).name))
            make_checkpoint(shapes()[hub_id]["config"], models[-1], int(gib * 2**30))
        for model in models:
            commands = [[LAUNCHER, "fit", model], [LAUNCHER, "plan", "--gpu", "H200:2", model]]
            whole, one = medians(commands, {"PATH": SYSTEM_PATH}, rounds)
            yield (
                f"`fit` of {model.name} on {len(catalogue())} cards: {whole[0]:.2f} s, "
                f"{whole[0] / one[0]:.1f}x one plan."
            )
    missed, asked = unlisted()
    yield f"It lists the hardware of {asked - len(missed)} of {asked} published starts on one node."
