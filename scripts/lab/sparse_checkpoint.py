"""Write a sparse Hugging Face model folder of a given shape and size.

config.json, the shard index and the safetensors headers are well formed; the
tensor data is a hole. The tensor table is coarse (one embedding and one tensor
a layer), so the folder serves for sizing and integrity checks and cannot be
loaded by an engine.
"""

from __future__ import annotations

import json
import math
import struct
from pathlib import Path
from typing import Any

ELEMENT_BYTES = {
    "I64": 8,
    "F32": 4,
    "I32": 4,
    "BF16": 2,
    "F16": 2,
    "F8_E4M3": 1,
    "I8": 1,
    "U8": 1,
    "BOOL": 1,
}
STORED_AS = {"float32": "F32", "float16": "F16", "bfloat16": "BF16"}

Tensor = tuple[Any, ...]  # name, dtype, and the size of each dimension


def tensor_table(config: dict[str, Any], total_bytes: int) -> list[Tensor]:
    """Return an embedding tensor, and layer tensors that share the remaining bytes equally."""
    text = {**config, **config.get("text_config", {})}
    hidden, layers = text.get("hidden_size", 4096), text.get("num_hidden_layers", 32)
    vocab = text.get("vocab_size", 32000)
    plain = STORED_AS[text.get("dtype") or text.get("torch_dtype") or "bfloat16"]
    quantization = json.dumps(config.get("quantization_config") or "")
    if quantization == '""':
        packed = plain
    else:
        packed = "F8_E4M3" if "fp8" in quantization or '"float' in quantization else "I32"
    layer_bytes = (total_bytes - vocab * hidden * ELEMENT_BYTES[plain]) // layers
    rows = layer_bytes // (hidden * ELEMENT_BYTES[packed])
    if rows < 1:
        raise ValueError(f"{total_bytes} bytes cannot hold this model's embedding")
    body = [(f"model.layers.{i}.mlp.up_proj.weight", packed, rows, hidden) for i in range(layers)]
    return [("model.embed_tokens.weight", plain, vocab, hidden), *body]


def write_shard(path: Path, tensors: list[Tensor]) -> int:
    """Write one safetensors file; return the size of its tensor data."""
    header: dict[str, Any] = {"__metadata__": {"format": "pt"}}
    end = 0
    for name, dtype, *shape in tensors:
        start, end = end, end + math.prod(shape) * ELEMENT_BYTES[dtype]
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}
    raw = json.dumps(header).encode()
    raw += b" " * (-len(raw) % 8)
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(raw)) + raw)
        file.truncate(8 + len(raw) + end)
    return end


def make_checkpoint(config: dict[str, Any], out: Path, total_bytes: int, shards: int = 3) -> None:
    write_checkpoint(config, out, tensor_table(config, total_bytes), shards)


def write_checkpoint(config: dict[str, Any], out: Path, table: list[Tensor], shards: int) -> None:
    out.mkdir(parents=True, exist_ok=True)
    (out / "config.json").write_text(json.dumps(config, indent=1))
    (out / "tokenizer.json").write_text("{}")
    (out / "tokenizer_config.json").write_text(json.dumps({"chat_template": "{{ messages }}"}))
    weight_map: dict[str, str] = {}
    size = 0
    for index in range(shards):
        name = f"model-{index + 1:05}-of-{shards:05}.safetensors"
        part = table[index::shards]
        size += write_shard(out / name, part)
        weight_map |= {tensor[0]: name for tensor in part}
    listing = {"metadata": {"total_size": size}, "weight_map": weight_map}
    (out / "model.safetensors.index.json").write_text(json.dumps(listing, indent=1))


def make_many_shards(out: Path, shards: int) -> Path:
    """Write a large MoE model, sharded like published ones: 5 GB and 750 tensors in each shard."""
    config = {
        "model_type": "qwen3_moe",
        "architectures": ["Qwen3MoeForCausalLM"],
        "hidden_size": 4096,
        "num_hidden_layers": 64,
        "num_attention_heads": 64,
        "num_key_value_heads": 8,
        "max_position_embeddings": 32768,
    }
    names = (
        f"model.layers.{n % 64}.mlp.experts.{n // 64}.up_proj.weight" for n in range(750 * shards)
    )
    write_checkpoint(config, out, [(name, "BF16", 814, 4096) for name in names], shards)
    return out
