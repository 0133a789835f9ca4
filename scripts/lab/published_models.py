"""Write sparse stand-ins for published models.

Tensor names tell the parts apart: the output head, the vision tower, MTP layers and experts.
"""

import json
from pathlib import Path
from typing import Any

from lab.sparse_checkpoint import ELEMENT_BYTES, STORED_AS, write_shard
from lab.sparse_gguf import write_sparse

Shape = dict[str, Any]

COLUMNS = 1024
Q8_ROW_BYTES = 1088  # 1,024 elements of Q8_0
GGUF_NAMES = {"qwen3_5_text": "qwen35", "qwen3_5_moe_text": "qwen35moe", "gpt_oss": "gpt-oss"}


def _text(shape: Shape) -> dict[str, Any]:
    return shape["config"] | (shape["config"].get("text_config") or {})


def _expert_bytes(layer_bytes: int, counts: dict[str, int]) -> int:
    return layer_bytes * counts["experts"] // (counts["experts"] + counts["layers"])


def write_checkpoint(shape: Shape, size: int, out: Path) -> Path:
    config, text, counts = shape["config"], _text(shape), shape["parameters"]
    layers = text.get("num_hidden_layers") or len(text["layers_block_type"])
    plain = STORED_AS[text.get("dtype") or text.get("torch_dtype") or "bfloat16"]
    body = "F8_E4M3" if text.get("quantization_config") or shape.get("files") else plain
    parts = {
        "model.embed_tokens.weight": (plain, ELEMENT_BYTES[plain] * counts["embedding"]),
        "lm_head.weight": (plain, ELEMENT_BYTES[plain] * counts["head"]),
        "model.visual.blocks.0.weight": (plain, ELEMENT_BYTES[plain] * counts["vision"]),
        "mtp.layers.0.weight": (body, shape["mtp_bytes"]),
    }
    each = (size - sum(part for _, part in parts.values())) // layers
    experts = _expert_bytes(each, counts)
    for layer in range(layers):
        parts[f"model.layers.{layer}.self_attn.o_proj.weight"] = body, each - experts
        parts[f"model.layers.{layer}.mlp.experts.0.up_proj.weight"] = body, experts
    table = [
        (name, kind, part // ELEMENT_BYTES[kind] // COLUMNS, COLUMNS)
        for name, (kind, part) in parts.items()
        if part
    ]
    out.mkdir()
    write_shard(out / "model.safetensors", table)
    (out / "config.json").write_text(json.dumps(config))
    (out / "tokenizer_config.json").write_text(json.dumps({"chat_template": "{{ messages }}"}))
    modules = [f"{name.partition('.')[0]}.py" for name in (config.get("auto_map") or {}).values()]
    for name in ("tokenizer.json", *shape.get("files", ()), *modules):
        (out / name).write_text("{}")
    return out


def _gguf_keys(text: dict[str, Any], blocks: int, mtp: int) -> dict[str, Any]:
    state_heads = text.get("linear_num_value_heads", 0)
    return {
        "block_count": blocks,
        "context_length": text["max_position_embeddings"],
        "embedding_length": text["hidden_size"],
        "feed_forward_length": text.get("intermediate_size"),
        "vocab_size": text["vocab_size"],
        "attention.head_count": text["num_attention_heads"],
        "attention.head_count_kv": text["num_key_value_heads"],
        "attention.key_length": text["head_dim"],
        "attention.value_length": text["head_dim"],
        "attention.sliding_window": text.get("sliding_window"),
        "nextn_predict_layers": mtp,
        "expert_count": text.get("num_experts") or text.get("num_local_experts"),
        "expert_used_count": text.get("num_experts_per_tok"),
        "expert_feed_forward_length": text.get("moe_intermediate_size"),
        "ssm.conv_kernel": text.get("linear_conv_kernel_dim"),
        "ssm.state_size": text.get("linear_key_head_dim"),
        "ssm.group_count": text.get("linear_num_key_heads"),
        "ssm.inner_size": state_heads * text.get("linear_value_head_dim", 0),
    }


def write_gguf(shape: Shape, size: int, out: Path, *, as_draft: bool = False) -> Path:
    text = _text(shape)
    architecture = GGUF_NAMES[text["model_type"]]
    mtp = 1 if as_draft else text.get("mtp_num_hidden_layers", 0)
    kinds = ([] if as_draft else text["layer_types"]) + ["full_attention"] * mtp
    counts = shape["parameters"] | {"vision": 0}
    # gpt-oss files store the other tensors at twice as many bits a weight as the experts.
    if architecture == "gpt-oss":
        counts["experts"] //= 2
    shares = {name: size * count // sum(counts.values()) for name, count in counts.items()}
    each = (size - shares["embedding"] - shares["head"]) // len(kinds)
    experts = _expert_bytes(each, shares)
    parts = {"token_embd": shares["embedding"], "output": shares["head"]}
    for block, kind in enumerate(kinds):
        mixer = "ssm_out" if kind == "linear_attention" else "attn_k"
        parts[f"blk.{block}.{mixer}"] = each - experts
        parts[f"blk.{block}.ffn_up_exps"] = experts
    table = [
        (f"{name}.weight", (COLUMNS, 64, part // (Q8_ROW_BYTES * 64)), "Q8_0")
        for name, part in parts.items()
        if part
    ]
    keys = {f"{architecture}.{k}": v for k, v in _gguf_keys(text, len(kinds), mtp).items() if v}
    general = {"general.architecture": architecture, "tokenizer.chat_template": "{{ messages }}"}
    write_sparse(out, general | keys, table)
    return out


def write_projector(size: int, out: Path) -> Path:
    table = [("v.weight", (COLUMNS, size // (2 * COLUMNS)), "F16")]
    write_sparse(out, {"general.architecture": "clip"}, table)
    return out
