"""Provide small real models and full-size sparse ones."""

import os
from pathlib import Path

from huggingface_hub import snapshot_download

from lab.convert import convert
from lab.home import made_once, say
from lab.layer_kinds import KINDS, make_layer_kind
from lab.projectors import make_projector
from lab.sparse_gguf import make_gguf

CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
MEDIUM_CHAT = "HuggingFaceTB/SmolLM2-360M-Instruct"
LARGE_CHAT = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
VISION = "HuggingFaceTB/SmolVLM-256M-Instruct"
SPEECH = "openai/whisper-tiny"


def hub_access() -> dict[str, str]:
    """Return the variables that an engine with a bare environment needs to reach the hub."""
    wanted = ("HF_ENDPOINT", "HF_HUB_DISABLE_XET", "SSL_CERT_FILE", "_CA_BUNDLE", "_PROXY")
    return {name: value for name, value in os.environ.items() if name.upper().endswith(wanted)}


def checkpoint(hub_id: str) -> Path:
    """Download the model once, and return its Hugging Face folder."""

    def download(folder: Path) -> None:
        say(f"downloading {hub_id}")
        snapshot_download(
            hub_id,
            local_dir=folder,
            allow_patterns=["*.json", "*.txt", "model.safetensors"],
            ignore_patterns=["onnx/*", "openvino/*", "*_results.json", "trainer_state.json"],
        )

    return made_once(hub_id.split("/")[1], download)


def real_gguf(hub_id: str) -> Path:
    def make(out: Path) -> None:
        folder = checkpoint(hub_id)
        say(f"converting {hub_id} to GGUF")
        convert(folder, out)

    return made_once(f"{hub_id.split('/')[1]}.gguf", make)


def sparse_gguf(shape: str) -> Path:
    """Return a sparse GGUF of a published shape (llama-3.1-8b) or of a kind of layer (mamba)."""
    make = make_layer_kind if shape in KINDS else make_gguf
    return made_once(f"{shape}.gguf", lambda out: make(shape, out))


def sparse_projector(name: str) -> Path:
    return made_once(f"mmproj-{name}.gguf", lambda out: make_projector(name, out))
