"""Describe LoRA adapters, and write them as PEFT saves them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lab.rehearsals.models.checkpoint import (
    Checkpoint,
    Stored,
    Tensors,
    write_files,
    write_tensors,
)

ATTENTION = ("q_proj", "k_proj", "v_proj", "o_proj")
ALL_LINEAR = (*ATTENTION, "gate_proj", "up_proj", "down_proj")


@dataclass(frozen=True)
class Adapter:
    config: dict[str, Any]
    tensors: Tensors

    def write(self, folder: Path) -> None:
        write_files({"adapter_config.json": self.config}, folder)
        if self.tensors:
            write_tensors(self.tensors, folder / "adapter_model.safetensors")


def lora(
    base: Checkpoint, rank: int = 16, targets: tuple[str, ...] = ALL_LINEAR, **settings: Any
) -> Adapter:
    tensors: Tensors = {}
    for name, tensor in base.tensors.items():
        module = name.removesuffix(".weight")
        if module.rpartition(".")[2] in targets and "visual" not in module:
            rows, columns = tensor.shape
            tensors[f"base_model.model.{module}.lora_A.weight"] = Stored("F32", (rank, columns))
            tensors[f"base_model.model.{module}.lora_B.weight"] = Stored("F32", (rows, rank))
    config = {
        "peft_type": "LORA",
        "task_type": "CAUSAL_LM",
        "r": rank,
        "lora_alpha": 2 * rank,
        "target_modules": list(targets),
        "bias": "none",
        "modules_to_save": None,
        "use_dora": False,
    }
    return Adapter(config | settings, tensors)
