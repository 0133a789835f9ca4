"""The model families whose cache and weight layout was checked against vLLM itself.

families.txt lists them, each with the features that were checked. tests/real/test_families.py
asks vLLM about every line and every feature of it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from entrypoint.model import hf_kinds, hf_layers
from entrypoint.model.facts import Layer
from entrypoint.model.hf_config import Config

TABLE = Path(__file__).with_name("families.txt")
WRAPPER = "wrapper"  # its text model is one of another family, and is judged as that
# Words in a key that may change what is cached, or how weights are split.
SIGNALS = re.compile(
    r"^index|indexer|compress|sparse_att|shar\w*(kv|att)|(kv|att)\w*shar|per_layer|block_configs"
    r"|layers?_(\w+_)?types?$|_pattern$|layer_(group|ids|ind|period)|att\w*_(layers|types?|idxs)$"
    r"|window|chunk|^global_|^local_att|hybrid|linear_att|mamba|ssm|recurr|loop|cross_att"
    r"|kv_|key_value|head_dim|ngram|(^|_)(swa|ple|cla|nsa|dsa|yoco)_"
)
# Those among them that we follow, or that were seen to change nothing.
UNDERSTOOD = re.compile(
    r"(qk_nope_|qk_rope_|qk_|v_|attention_|swa_|swa_v_|global_|linear_key_|linear_value_)?head_dim"
    r"|(swa_)?num_(global_)?key_value_heads|num_kv_heads(_for_linear_attn)?|kv_channels|qkv_bias"
    r"|use_qkv_bias|add_qkv_bias|clip_qkv|kv_lora_rank|num_kv_shared_layers|per_layer_config"
    r"|(hidden|vocab)_size_per_layer_input|(mtp_)?(mlp_)?(layer_types|layers_block_type)"
    r"|(mtp_)?hybrid_override_pattern|hybrid_layer_(pattern|ids)|layer_group_size"
    r"|(attn|expert)_layer_period|full_attn_idxs|linear_attn_config|global_attn_every_n_layers"
    r"|global_rope_theta|local_attention|_?(use_)?sliding_window(_pattern|_size)?|max_window_layers"
    r"|(attention_|mamba_)?chunk_size(_feed_forward)?|activation_sparsity_pattern"
    r"|swa_(rope_theta|num_attention_heads)|add_swa_attention_sink_bias|use_mamba_kernels"
    r"|mamba_(d_(conv|head|ssm|state)|n_?(groups|heads)|num_heads|head_?dim|expand|dt_rank)"
    r"|mamba_(ssm_(cache_)?dtype|(conv|proj)_bias|hidden_act|rms_norm|use_mlp)|n_mamba_heads"
    r"|ssm_(state_size|(in_|out_)?multipliers?)|use_shared_attention_adapter"
    r"|index_(head_dim|n_heads|topk(_freq|_pattern)?|skip_topk_offset|share_for_mtp_iteration)"
    r"|indexer_(types|rope_interleave)|sparse_attention_config|compress_(ratios|rope_theta)"
    r"|compression_config|att_impl_type|mamba_norm_before_gate"
)
# Each of these must show in the layers that we derive, or we have not followed it.
SHOWS_AS = {
    "index_topk": "indexer",
    "sparse_attention_config": "indexer",
    "compress_ratios": "compressed",
    "linear_attn_config": "kda",
    "layer_group_size": "lightning",
}
PER_LAYER_KEYS = {*hf_layers.SHAPE_KEYS, "v_head_dim", "true_head_dim", "attention_type"}
CHECKED_COMPRESSIONS = (0, 4, 128)


@dataclass(frozen=True)
class Family:
    architectures: frozenset[str]
    features: frozenset[str]


@cache
def families() -> dict[str, Family]:
    lines = TABLE.read_text().splitlines()[1:]
    return {
        model_type: Family(frozenset(architectures.split(",")), frozenset(features))
        for model_type, architectures, *features in map(str.split, lines)
    }


def is_listed(config: Config) -> bool:
    family = families().get(config.outer_type)
    return family is not None and config.architecture in family.architectures


def text_family(config: Config) -> str:
    """A wrapper's own kind of text model goes by the wrapper's name."""
    is_own = config.model_type == f"{config.outer_type}_text"
    return config.outer_type if is_own else config.model_type


def doubt_about(config: Config, layers: tuple[Layer, ...]) -> str | None:
    """Why this checkpoint is not verified, as a clause; None where it is."""
    if not is_listed(config):
        return f"{config.architecture} is not among the verified model families"
    name = text_family(config)
    wraps = WRAPPER in families()[config.outer_type].features
    if name not in families() or (name != config.outer_type and not wraps):
        return f"{config.outer_type} was not verified with a {name} text model"
    features = features_of(config, layers)
    if odd := next(_not_followed(config, layers, features), None):
        return f"its config has {odd}, which we do not follow"
    if new := sorted(features - families()[name].features):
        return f"{name} was not verified with this layout ({', '.join(new)})"
    return None


def features_of(config: Config, layers: tuple[Layer, ...]) -> set[str]:
    """The mix of layers is one feature: a key that is left out may mean a class's default."""
    mix = "+".join(sorted({kind for layer in layers for kind in _cached(layer)})) or "no-cache"
    plain = any(layer.kv_heads and not layer.latent for layer in layers)
    even = config.need("hidden") // max(1, config.get("heads"))
    has = {
        mix: True,
        "experts": config.get("experts"),
        "shared-kv": config.number("num_kv_shared_layers"),
        "per-layer": any(hf_layers.own_shapes(config, hf_kinds.kinds_of(config))),
        "no-kv-heads": plain and not config.get("kv_heads"),
        "no-head-dim": plain and not config.get("head_dim"),
        "own-head-dim": plain and config.get("head_dim") not in (0, even),
        "own-value-dim": plain and config.number("v_head_dim"),
    }
    return {feature for feature, present in has.items() if present}


def _cached(layer: Layer) -> Iterator[str]:
    if layer.latent:
        yield "compressed" if layer.compression else "latent"
    if layer.window:
        yield "chunked" if layer.chunked else "window"
    elif layer.kv_heads and not layer.latent:
        yield "full"
    if layer.index_bytes:
        yield "indexer"
    if layer.cross:
        yield "cross"
    if layer.recurrence:
        yield layer.recurrence


def _not_followed(config: Config, layers: tuple[Layer, ...], features: set[str]) -> Iterator[str]:
    shown = set("+".join(features).split("+"))
    for key, value in config.text.items():
        if not value:
            continue
        is_unknown = SIGNALS.search(key) and not UNDERSTOOD.fullmatch(key)
        if is_unknown or (key in SHOWS_AS and SHOWS_AS[key] not in shown):
            yield f"`{key[:60]}`"
    kinds = hf_kinds.kinds_of(config)
    yield from (f"a `{kind[:60]}` layer" for kind in kinds if kind not in hf_kinds.KINDS)
    for shape in hf_layers.own_shapes(config, kinds):
        yield from (f"a per-layer `{key[:60]}`" for key in shape if key not in PER_LAYER_KEYS)
    for layer in layers:
        if layer.compression not in CHECKED_COMPRESSIONS:
            yield f"a compression of {layer.compression}"
