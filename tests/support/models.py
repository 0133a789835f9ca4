"""Write sparse checkpoints of published shapes."""

import functools
import tempfile
from pathlib import Path

from lab.gpu_logs import shapes
from lab.sparse_checkpoint import make_checkpoint

SMOL = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "vocab_size": 49152,
    "max_position_embeddings": 8192,
    "rope_theta": 100000,
    "torch_dtype": "bfloat16",
}
# Each value is a hub id and the GiB of that model's weights.
PUBLISHED = {
    "gemma-9b": ("RedHatAI/gemma-2-9b-it-FP8", 9.46),
    "mistral-7b": ("mistralai/Mistral-7B-Instruct-v0.2", 13.49),
    "llama-8b": ("meta-llama/Llama-3.1-8B-Instruct", 14.96),
    "qwen-72b": ("Qwen/Qwen2.5-72B-Instruct", 135.43),
    "qwen-awq": ("Qwen/Qwen2.5-7B-Instruct-AWQ", 5.19),
    "hybrid-9b": ("Qwen/Qwen3.5-9B", 17.66),
    "gemma-4b": ("google/gemma-3-4b-it", 8.0),
    "deepseek": ("deepseek-ai/DeepSeek-V2-Lite-Chat", 29.26),
    "moe-fp8": ("Qwen/Qwen3-235B-A22B-Instruct-2507-FP8", 20),
}
SMALL_GGUF = "qwen3-0.6b"  # 40,960 tokens of its cache take 4.4 GiB
_SHARED = tempfile.TemporaryDirectory()


def write(folder, name="smol", **changes):
    hub_id, gib = PUBLISHED.get(name, (None, 0.25))
    config = shapes()[hub_id]["config"] if hub_id else SMOL
    make_checkpoint(config | changes, folder, int(gib * 2**30))
    return folder


@functools.cache
def model(name="smol"):
    """Return the folder of a model that all tests share. Tests must not change it."""
    return write(Path(_SHARED.name, name), name)
