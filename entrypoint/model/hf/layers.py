"""Derive from a config.json what each layer caches for a request."""

from dataclasses import replace
from typing import Any

from entrypoint.model.facts import Layer, Recurrence
from entrypoint.model.hf import layer_kinds
from entrypoint.model.hf.config import KEY_ALIASES, Config
from entrypoint.model.hf.layer_kinds import CHUNKED, HYBRID, NO_MIXER, RECURRENT, SLIDING

# vLLM caches these types' keys and values uncompressed, both at the key's width.
EXPANDS_LATENTS = ("minicpm3",)
INDEX_SCALE_BYTES = 4  # DeepSeek's indexer keeps each key in fp8, with one float32 scale.
# In DeepSeek-V4, only layers with this compression have an indexer. The more compressed layers read
# their whole cache.
INDEXED_COMPRESSION = 4
USUAL_TAPS = 3  # A recurrent layer's convolution usually keeps this many earlier tokens.
# Sliding-window layers may have their own shape. Each of these keys then replaces the usual key.
SLIDING_KEYS = {
    "swa_num_key_value_heads": "num_key_value_heads",
    "swa_head_dim": "head_dim",
    "swa_v_head_dim": "v_head_dim",
}
SHAPE_KEYS = (*KEY_ALIASES["heads"], *KEY_ALIASES["kv_heads"], *KEY_ALIASES["head_dim"])


def layers_of(config: Config) -> tuple[Layer, ...]:
    kinds = layer_kinds.kinds_of(config)
    with_own_kv = len(kinds) - config.number("num_kv_shared_layers")
    layers = []
    for index, (kind, shape) in enumerate(zip(kinds, own_shapes(config, kinds), strict=True)):
        own = Config({**config.text, **shape}, config.path) if shape else config
        layers.append(_layer(own, index, kind) if index < with_own_kv else Layer())
    return tuple(layers)


def predicting_layers_of(config: Config, layers: tuple[Layer, ...]) -> tuple[Layer, ...]:
    """Return the layers that the model uses for multi-token prediction.

    They have the same attention as the model's other layers, but never compress or share a cache.
    """
    attending = [layer for layer in reversed(layers) if layer.kv_heads]
    if not attending:
        return ()
    layer = max(attending, key=lambda layer: layer.index_bytes)
    if layer.compression:
        layer = replace(layer, compression=0, index_bytes=0)
    return (layer,) * min(max(1, config.get("draft_layers")), layer_kinds.MAX_LAYERS)


def own_shapes(config: Config, kinds: list[str]) -> list[dict[str, Any]]:
    """Return, for each layer, the config values in which it differs from the model as a whole."""
    text = config.text
    sliding = {key: text[own] for own, key in SLIDING_KEYS.items() if text.get(own)}
    sliding |= config.section("attention_other_setting").text
    full = {}
    if head_dim := config.number("global_head_dim"):
        full["head_dim"] = head_dim
    if text.get("attention_k_eq_v") and (heads := config.number("num_global_key_value_heads")):
        full["num_key_value_heads"] = heads
    listed = {key: values for key in SHAPE_KEYS if (values := config.items(key))}
    numbered = {
        str(number).lstrip("0") or "0": shape
        for number, shape in config.section("per_layer_config").text.items()
        if isinstance(shape, dict)
    }
    return [
        (sliding if kind == SLIDING else full)
        | {key: values[index] for key, values in listed.items() if index < len(values)}
        | numbered.get(str(index), {})
        for index, kind in enumerate(kinds)
    ]


def head_dim_of(config: Config) -> int:
    return config.get("head_dim") or config.need("hidden") // config.need("heads")


def _layer(config: Config, index: int, kind: str) -> Layer:
    if kind == NO_MIXER:
        return Layer()
    layer = Layer() if kind == RECURRENT else _attention(config, index, kind)
    if kind not in (RECURRENT, HYBRID):
        return layer
    recurrence, conv, ssm = _state(config)
    return replace(layer, recurrence=recurrence, conv_state=conv, ssm_state=ssm)


def _attention(config: Config, index: int, kind: str) -> Layer:
    if ratios := config.items("compress_ratios"):
        return _compressed(config, ratios[index] if index < len(ratios) else 0)
    rank, rope = config.number("kv_lora_rank"), config.number("qk_rope_head_dim")
    if rank and config.model_type in EXPANDS_LATENTS:
        width = config.number("qk_nope_head_dim") + rope
        return Layer(config.need("heads"), width, width)
    if rank:
        return Layer(1, rank + rope, latent=True, index_bytes=_latent_index_bytes(config, index))
    text, head_dim = config.text, head_dim_of(config)
    multi_query = text.get("multi_query") and not text.get("new_decoder_architecture")
    window = config.get("window") if kind in (SLIDING, CHUNKED) else 0
    return Layer(
        kv_heads=1 if multi_query else config.get("kv_heads") or config.need("heads"),
        key_dim=head_dim,
        value_dim=config.number("v_head_dim", default=head_dim),
        window=window or None,
        chunked=kind == CHUNKED,
        index_bytes=_block_index_bytes(config, index),
        cross=bool(config.top.get("is_encoder_decoder")),
    )


def _compressed(config: Config, ratio: object) -> Layer:
    """Describe a DeepSeek-V4 layer, where `ratio` tokens share an entry beyond the window."""
    compression = ratio if isinstance(ratio, int) and 1 < ratio < 2**31 else 0
    index_bytes = config.number("index_head_dim") + INDEX_SCALE_BYTES
    return Layer(
        kv_heads=1,
        key_dim=head_dim_of(config),
        window=config.get("window") or None,
        latent=True,
        compression=compression,
        index_bytes=index_bytes if compression == INDEXED_COMPRESSION else 0,
    )


def _latent_index_bytes(config: Config, index: int) -> int:
    """Return the bytes for each token that an MLA layer's sparse-attention indexer caches.

    This is 0 if there is no indexer, or if the layer reuses the choice of an earlier layer's.
    """
    if not config.number("index_topk"):
        return 0
    pattern = config.text.get("index_topk_pattern")
    if isinstance(pattern, str | list):
        reuses = index < len(pattern) and pattern[index] == "S"
    else:
        past_the_first = max(0, index + 1 - config.number("index_skip_topk_offset", default=2))
        reuses = past_the_first % config.number("index_topk_freq", default=1) != 0
    return 0 if reuses else config.number("index_head_dim", default=128) + INDEX_SCALE_BYTES


def _block_index_bytes(config: Config, index: int) -> int:
    """Return the bytes of the 16-bit key that MiniMax-M3's indexer caches, or 0 without one."""
    sparse = config.section("sparse_attention_config")
    is_sparse = any(sparse.items("sparse_attention_freq")[index : index + 1])
    return 2 * sparse.number("sparse_index_dim") if is_sparse else 0


def _state(config: Config) -> tuple[Recurrence, int, int]:
    """Return the kind of recurrence, and one sequence's convolution and SSM state in elements."""
    number = config.number
    if length := number("conv_L_cache"):
        return "conv", config.need("hidden") * (length - 1), 0
    if value_heads := number("linear_num_value_heads"):
        key_dim = number("linear_key_head_dim")
        keys = number("linear_num_key_heads") * key_dim
        values = value_heads * number("linear_value_head_dim")
        taps = number("linear_conv_kernel_dim", default=4) - 1
        return "delta", taps * (2 * keys + values), values * key_dim
    kda = config.section("linear_attn_config")
    if width := kda.number("num_heads") * kda.number("head_dim"):
        taps = kda.number("short_conv_kernel_size", default=4) - 1
        return "kda", taps * 3 * width, width * kda.number("head_dim")
    if number("layer_group_size"):
        return "lightning", 0, config.need("heads") * head_dim_of(config) ** 2
    inner = mamba_width(config)
    state = number("mamba_d_state", "ssm_state_size", "state_size", default=16)
    taps = number("mamba_d_conv", "conv_kernel", default=4) - 1
    groups = number("mamba_n_groups", "mamba_ngroups", "n_groups")
    return "mamba2" if groups else "mamba", taps * (inner + 2 * groups * state), inner * state


def mamba_width(config: Config) -> int:
    """Return the inner width of a Mamba layer."""
    by_heads = config.number("mamba_num_heads") * config.number("mamba_head_dim")
    expanded = config.need("hidden") * config.number("mamba_expand", "expand", default=2)
    return config.number("mamba_d_ssm", default=by_heads or expanded)
