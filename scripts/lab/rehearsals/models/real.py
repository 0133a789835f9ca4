"""Name the folders of small real models, and of edited copies that share their weights."""

import json
import struct
from pathlib import Path

from lab.models import CHAT, EMBEDDER, RERANKER, checkpoint
from lab.rehearsals.models.adapters import Adapter, lora
from lab.rehearsals.models.checkpoint import Checkpoint, Stored, Tensors


def _linked(hub_id: str) -> Checkpoint:
    """Describe a real model, whose weights are one of the files that get linked."""
    folder = checkpoint(hub_id)
    paths = [
        path
        for path in folder.rglob("*.*")
        if path.is_file() and ".cache" not in path.relative_to(folder).parts
    ]
    files = {str(path.relative_to(folder)): path for path in paths}
    return Checkpoint(json.loads(files["config.json"].read_text()), {}, files)


def _tensors_in(path: Path) -> Tensors:
    with path.open("rb") as file:
        (length,) = struct.unpack("<Q", file.read(8))
        header = json.loads(file.read(length))
    header.pop("__metadata__", None)
    return {name: Stored(entry["dtype"], tuple(entry["shape"])) for name, entry in header.items()}


def real_recipes() -> dict[str, Checkpoint | Adapter]:
    chat = _linked(CHAT)
    sparse = chat.without_files("safetensors").with_tensors(
        _tensors_in(chat.files["model.safetensors"])
    )
    return {
        "SmolLM2": chat,
        "MiniLM": _linked(EMBEDDER),
        "MiniLM-reranker": _linked(RERANKER),
        "no-generation-config": chat.without_files("generation_config"),
        "one-layer-more": chat.with_config(num_hidden_layers=chat.config["num_hidden_layers"] + 1),
        "larger-vocabulary": chat.with_config(vocab_size=chat.config["vocab_size"] + 64),
        "unknown-method": chat.with_config(quantization_config={"quant_method": "exl2"}),
        "compiled-prefix": sparse.renamed("^", "_orig_mod."),
        "lora": lora(sparse),
        "lora-rank-64": lora(sparse, rank=64),
    }
