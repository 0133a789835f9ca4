"""Give each of the tests' model names a checkpoint that vLLM can load."""

import shutil

from lab.rehearsals.models.adapters import lora
from lab.rehearsals.models.checkpoint import Checkpoint, Stored
from lab.rehearsals.models.folders import gpu_folders
from lab.sparse_checkpoint import write_checkpoint
from support.models import SMOL

FULL_SIZE = {
    "llama-8b": "Llama-3.1-8B",
    "qwen-awq": "Qwen2.5-7B-AWQ",
    "hybrid-9b": "Qwen3.6-27B",
    "gemma-9b": "gemma-2-9b",
    "gpt-oss": "gpt-oss-20b",
    "deepseek": "DeepSeek-V2-Lite",
}
TOKENIZER_OF = "Qwen3-0.6B"  # Its tokenizer has the tokens that the parsers look for.
ADAPTER_RANK = 32  # This is above vLLM's default limit.


def _smol_shapes():
    width, inner = SMOL["hidden_size"], SMOL["intermediate_size"]
    kv_width = width // SMOL["num_attention_heads"] * SMOL["num_key_value_heads"]
    layer = {
        "input_layernorm": (width,),
        "self_attn.q_proj": (width, width),
        "self_attn.k_proj": (kv_width, width),
        "self_attn.v_proj": (kv_width, width),
        "self_attn.o_proj": (width, width),
        "post_attention_layernorm": (width,),
        "mlp.gate_proj": (inner, width),
        "mlp.up_proj": (inner, width),
        "mlp.down_proj": (width, inner),
    }
    yield "model.norm.weight", (width,)
    for name in ("model.embed_tokens.weight", "lm_head.weight"):
        yield name, (SMOL["vocab_size"], width)
    for number in range(SMOL["num_hidden_layers"]):
        for name, shape in layer.items():
            yield f"model.layers.{number}.{name}.weight", shape


def write_loadable(folder, name):
    """Write the small model in the three shards that the tests name."""
    assert name == "smol", "A case may edit only the small model."
    write_checkpoint(SMOL, folder, [(key, "BF16", *shape) for key, shape in _smol_shapes()], 3)
    for file in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(gpu_folders() / TOKENIZER_OF / file, folder)
    return folder


def loadable(name, scratch):
    """Return the folder of a model that the cases share, with the files that their flags name."""
    if name in FULL_SIZE:
        return gpu_folders() / FULL_SIZE[name]
    folder = scratch / name
    if not folder.exists():
        write_loadable(folder, name)
        base = Checkpoint(SMOL, {key: Stored("BF16", shape) for key, shape in _smol_shapes()})
        lora(base, ADAPTER_RANK).write(folder / "adapter")
        (folder / "chat.jinja").write_text("{{ messages }}")
        for file in ("tls.pem", "plugin.py"):
            (folder / file).touch()
    return folder
