"""Describe a GGUF model as llama.cpp will lay it out."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from entrypoint.core import codes
from entrypoint.model.facts import Gguf, Layer, Task, Unsized
from entrypoint.model.files import fault, past_limit
from entrypoint.model.gguf.file_set import matrix_bytes, weight_bytes
from entrypoint.model.gguf.header import Header, Skipped

MAX_LAYERS = 4096  # llama.cpp itself stops at 512.
POOLING = {0: "none", 1: "mean", 2: "cls", 3: "last", 4: "rank"}
# In these architectures, every Nth layer has full attention and the others have a window. llama.cpp
# knows N from the architecture's name.
WINDOW_PERIODS = {
    "gemma2": 2,
    "gemma3": 6,
    "gemma3n": 5,
    "cohere2": 4,
    "gpt-oss": 2,
    "olmo2": 4,
    "exaone4": 4,
    "llama4": 4,
    "afmoe": 4,
    "plamo3": 8,
    "laguna": 4,
    "smallthinker": 4,
}
FULL_LAYER_FIRST = ("laguna", "smallthinker")
# tests/real/test_llama_accuracy.py compares each of these with the engine.
VERIFIED = (
    "cohere2",
    "deepseek2",
    "gemma2",
    "gemma3",
    "jamba",
    "llama",
    "mamba",
    "qwen2",
    "qwen3",
    "qwen3moe",
)
DEFAULT_WINDOWS = {"gemma2": 4096, "llama4": 8192}
GEMMA3N_OWN_KV_LAYERS = 20
WITHOUT_CACHE = re.compile(r"bert|gemma-embedding|t5encoder|dream|llada|rnd1|wavtokenizer")
DENSE_FEED_FORWARD = re.compile(r"ffn_(up|down|gate)\.")
RECURRENT_TENSORS = ("ssm_", "time_mix", "shortconv")


@dataclass
class _Block:
    """This holds the bytes and the names of one layer's tensors."""

    weights: int = 0
    experts: int = 0
    dense: int = 0
    tensors: list[str] = field(default_factory=list)


class _Keys:
    """This reads the metadata keys that start with the architecture's name.

    Any of them may hold a single value or one value for each layer.
    """

    def __init__(self, keys: Mapping[str, Any], path: str) -> None:
        self.keys, self.path = keys, path
        self.architecture = str(keys.get("general.architecture", ""))

    def raw(self, key: str) -> Any:
        return self.keys.get(f"{self.architecture}.{key}")

    def get(self, key: str, layer: int | None = None, default: int = 0) -> int:
        """Return a key's value for one layer, or its largest value if no layer is given."""
        value = self.raw(key)
        if isinstance(value, list):
            value = max(value if layer is None else value[layer : layer + 1], default=None)
        return value if isinstance(value, int) and 0 <= value < 2**31 else default

    def need(self, key: str) -> int:
        """Return a key's value, or raise `Unsized` if it is absent or zero."""
        if not (value := self.get(key)):
            raise Unsized(f"{self.path} has no {self.architecture}.{key}")
        return value


def _pre_tokenizer(keys: _Keys) -> str | None:
    """Return the pre-tokenizer's name, or None. llama.cpp looks it up only for a BPE vocabulary."""
    is_bpe = keys.keys.get("tokenizer.ggml.model") == "gpt2"
    name = keys.keys.get("tokenizer.ggml.pre")
    return name if is_bpe and isinstance(name, str) else None


def describe(header: Header, path: str, overrides: Mapping[str, Any] | None = None) -> Gguf:
    """Describe the model in a GGUF header. Any `overrides` replace the header's own keys."""
    keys = _Keys({**header.keys, **(overrides or {})}, path)
    _reject_non_model(keys, header)
    count = keys.need("block_count")
    if count > MAX_LAYERS:
        raise past_limit(path, f"{count:,} layers", impossible=count > len(header.tensors))
    blocks: dict[int, _Block] = defaultdict(_Block)
    largest = 0
    for name, (dimensions, size) in header.tensors.items():
        if match := re.fullmatch(r"blk\.(\d{1,5})\.(.+)", name):
            block = blocks[int(match[1])]
            block.weights += size
            block.experts += size if "_exps" in name else 0
            block.dense += size if DENSE_FEED_FORWARD.match(match[2]) else 0
            block.tensors.append(match[2])
            largest = max(largest, math.prod(dimensions[:2]))
    sizes = {name: size for name, (_, size) in header.tensors.items()}
    tokens = keys.keys.get("tokenizer.ggml.tokens")
    pooling = POOLING.get(keys.get("pooling_type", default=-1))
    causal = keys.raw("attention.causal") is not False and "bert" not in keys.architecture
    active_experts = keys.get("expert_used_count") + keys.get("expert_shared_count")
    width = keys.get("feed_forward_length")
    is_tied = causal and "output.weight" not in sizes
    return Gguf(
        name=path,
        architecture=keys.architecture,
        layers=tuple(_layer(keys, index, blocks[index]) for index in range(count)),
        weights=weight_bytes(header),
        context=keys.need("context_length"),
        hidden=keys.need("embedding_length"),
        heads=keys.get("attention.head_count"),
        feed_forward=max(
            width, active_experts * keys.get("expert_feed_forward_length", default=width)
        ),
        vocab=tokens.length if isinstance(tokens, Skipped) else keys.get("vocab_size"),
        task=_task(keys, sizes, pooling, causal),
        causal=causal,
        verified=keys.architecture in VERIFIED,
        has_chat_template="tokenizer.chat_template" in keys.keys,
        pooling=pooling,
        pre_tokenizer=_pre_tokenizer(keys),
        has_mtp=bool(keys.get("nextn_predict_layers")),
        output_weights=sum(
            size for name, size in sizes.items() if name.startswith(("output", "cls"))
        ),
        tied_weights=sizes.get("token_embd.weight", 0) if is_tied else 0,
        largest_matrix=largest,
        matrices=matrix_bytes(header),
    )


def _reject_non_model(keys: _Keys, header: Header) -> None:
    """Refuse a LoRA adapter, a projector or a file with no tensors that was given as the model."""
    flag = {"adapter": "--lora", "mmproj": "--mmproj"}.get(str(keys.keys.get("general.type")))
    if flag := flag or ("--mmproj" if keys.architecture == "clip" else None):
        message = f"{keys.path} is an adapter or a projector, not a model"
        raise fault(codes.MODEL_FORMAT, message, f"pass it as `{flag}`, and the model as `--model`")
    if not header.tensors:
        message = f"{keys.path} holds no tensors"
        raise fault(
            codes.MODEL_CORRUPT,
            message,
            "name the file that holds the weights, or download it again",
        )


def _task(keys: _Keys, tensors: Mapping[str, int], pooling: str | None, causal: bool) -> Task:
    pools = pooling in ("mean", "cls", "last")
    if (
        pooling == "rank"
        or "cls.output.weight" in tensors
        or ("cls.weight" in tensors and not pools)
    ):
        return "rerank"
    is_diffusion = re.match("dream|llada|rnd1", keys.architecture)
    return "embed" if pools or not (causal or is_diffusion) else "generate"


def _layer(keys: _Keys, index: int, block: _Block) -> Layer:
    recurrent = any(name.startswith(RECURRENT_TENSORS) for name in block.tensors)
    has_keys = any(name.startswith("attn_k.") for name in block.tensors)
    attends = has_keys or not recurrent
    conv, ssm = _state(keys) if recurrent else (0, 0)
    heads = keys.get("attention.head_count", index)
    kv_heads = keys.get("attention.head_count_kv", index, heads)
    layer = Layer(
        conv_state=conv,
        ssm_state=ssm,
        weights=block.weights,
        experts=block.experts,
        dense=block.dense,
    )
    if not attends or index >= _layers_with_own_kv(keys) or not kv_heads:
        return layer
    # Lightning attention keeps a state in place of a KV cache.
    if keys.architecture == "minimax-01" and not has_keys:
        return replace(layer, ssm_state=heads * keys.get("attention.key_length") ** 2)
    window = _window(keys, index)

    def width(name: str) -> int:
        full = keys.get(
            f"attention.{name}_length", default=keys.get("embedding_length") // (heads or 1)
        )
        return keys.get(f"attention.{name}_length_swa", default=full) if window else full

    # Sparse attention caches one more key for each token, for its indexer.
    indexer = keys.get("attention.indexer.key_length") // kv_heads
    return replace(
        layer,
        kv_heads=kv_heads,
        key_dim=width("key") + indexer,
        value_dim=width("value"),
        window=window,
        latent=bool(keys.get("attention.key_length_mla")),
    )


def _layers_with_own_kv(keys: _Keys) -> int:
    """Return how many layers, counted from the first, may keep a KV cache of their own."""
    if WITHOUT_CACHE.search(keys.architecture):
        return 0
    if keys.architecture == "gemma3n":
        return GEMMA3N_OWN_KV_LAYERS
    unused = keys.get("attention.shared_kv_layers") + keys.get("nextn_predict_layers")
    return keys.get("block_count") - unused


def _window(keys: _Keys, index: int) -> int | None:
    """Return a layer's attention window in tokens, or None if it has full attention."""
    architecture = keys.architecture
    window = keys.get("attention.sliding_window", default=DEFAULT_WINDOWS.get(architecture, 0))
    if isinstance(keys.raw("attention.sliding_window_pattern"), list):
        return window if window and keys.get("attention.sliding_window_pattern", index) else None
    if not window or architecture not in WINDOW_PERIODS:
        return None
    period = keys.get("attention.sliding_window_pattern") or WINDOW_PERIODS[architecture]
    position = index if architecture in FULL_LAYER_FIRST else index + 1
    return window if position % period else None


def _state(keys: _Keys) -> tuple[int, int]:
    """Return the elements of convolution and of recurrent state, per layer and sequence."""
    hidden = keys.get("embedding_length")
    if head := keys.get("wkv.head_size"):
        return keys.get("token_shift_count", default=2) * hidden, hidden * head
    if taps := keys.get("shortconv.l_cache"):
        return hidden * (taps - 1), 0
    taps = max(0, keys.get("ssm.conv_kernel") - 1)
    if head := keys.get("kda.head_dim"):
        inner = keys.get("attention.head_count") * head
        return 3 * taps * inner, inner * head
    inner, state = keys.get("ssm.inner_size"), keys.get("ssm.state_size")
    return taps * (inner + 2 * keys.get("ssm.group_count") * state), inner * state
