"""Decide whether a model belongs to a family whose cache and weights were checked against vLLM.

families.txt lists those families, each with the features that were checked.
scripts/lab/oracle writes it from vLLM's answers, and docs/families.md names their releases.
"""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from entrypoint.model.facts import Layer
from entrypoint.model.hf import layer_kinds
from entrypoint.model.hf import layers as hf_layers
from entrypoint.model.hf.config import Config

TABLE = Path(__file__).with_name("families.txt")
WRAPPER = "wrapper"  # The family wraps a text model of another family, and is judged as that one.
NO_STAGES = "no-stages"  # vLLM raises an error if this family is run with pipeline parallelism.
# A config key that matches this may change what is cached, or how weights are split.
LAYOUT_KEYS = re.compile(
    r"^index|indexer|compress|sparse_att|shar\w*(kv|att)|(kv|att)\w*shar|per_layer|block_configs"
    r"|layers?_(\w+_)?types?$|_pattern$|layer_(group|ids|ind|period)|att\w*_(layers|types?|idxs)$"
    r"|window|chunk|^global_|^local_att|hybrid|linear_att|mamba|ssm|recurr|loop|cross_att"
    r"|kv_|key_value|head_dim|ngram|(^|_)(swa|ple|cla|nsa|dsa|yoco)_"
)
# The launcher accounts for these matching keys, or they were seen to change nothing.
_UNDERSTOOD = """
    head_dim qk_nope_head_dim qk_rope_head_dim qk_head_dim v_head_dim attention_head_dim
    global_head_dim linear_key_head_dim linear_value_head_dim num_key_value_heads
    num_global_key_value_heads num_kv_heads num_kv_heads_for_linear_attn kv_channels qkv_bias
    use_qkv_bias add_qkv_bias kv_lora_rank num_kv_shared_layers per_layer_config
    hidden_size_per_layer_input vocab_size_per_layer_input

    layer_types mlp_layer_types mtp_layer_types mtp_mlp_layer_types layers_block_type
    mtp_layers_block_type hybrid_override_pattern mtp_hybrid_override_pattern hybrid_layer_pattern
    hybrid_layer_ids layer_group_size attn_layer_period expert_layer_period full_attn_idxs
    linear_attn_config att_impl_type activation_sparsity_pattern

    sliding_window use_sliding_window sliding_window_pattern _sliding_window_pattern
    sliding_window_size max_window_layers global_attn_every_n_layers global_rope_theta
    local_attention attention_chunk_size chunk_size_feed_forward swa_head_dim swa_v_head_dim
    swa_num_key_value_heads swa_num_attention_heads swa_rope_theta add_swa_attention_sink_bias

    chunk_size mamba_chunk_size use_mamba_kernels mamba_d_conv mamba_d_head mamba_d_ssm
    mamba_d_state mamba_n_groups mamba_ngroups mamba_n_heads mamba_num_heads n_mamba_heads
    mamba_head_dim mamba_headdim mamba_expand mamba_dt_rank mamba_ssm_dtype mamba_ssm_cache_dtype
    mamba_conv_bias mamba_proj_bias mamba_hidden_act mamba_rms_norm mamba_use_mlp
    mamba_norm_before_gate ssm_state_size ssm_multipliers ssm_in_multiplier ssm_out_multiplier
    use_shared_attention_adapter

    index_head_dim index_n_heads index_topk index_topk_freq index_topk_pattern
    index_skip_topk_offset index_share_for_mtp_iteration indexer_types indexer_rope_interleave
    sparse_attention_config compress_ratios compress_rope_theta compression_config
"""
UNDERSTOOD = frozenset(_UNDERSTOOD.split())
# If the config has one of these keys, the derived layers must show the feature beside it. Otherwise
# the launcher has not accounted for the key.
SHOWS_AS = {
    "index_topk": "indexer",
    "sparse_attention_config": "indexer",
    "compress_ratios": "compressed",
    "linear_attn_config": "kda",
    "layer_group_size": "lightning",
}
PER_LAYER_KEYS = {*hf_layers.SHAPE_KEYS, "v_head_dim", "true_head_dim", "attention_type"}
CHECKED_COMPRESSIONS = (0, 4, 128)


class Family(NamedTuple):
    architectures: frozenset[str]
    features: frozenset[str]


@cache
def families() -> dict[str, Family]:
    """Return the verified families by model type."""
    lines = TABLE.read_text().splitlines()[1:]
    return {
        model_type: Family(frozenset(architectures.split(",")), frozenset(features))
        for model_type, architectures, *features in map(str.split, lines)
    }


def is_listed(config: Config) -> bool:
    """Return whether families.txt lists both the model's type and its architecture."""
    family = families().get(config.outer_type)
    return family is not None and config.architecture in family.architectures


def lacks_stages(config: Config) -> bool:
    """Return whether the model is known not to support pipeline parallelism."""
    return is_listed(config) and NO_STAGES in families()[config.outer_type].features


def text_family(config: Config) -> str:
    """Return the name under which families.txt would list the checkpoint's text model.

    A text model of type `X_text` inside a model of type `X` is listed as `X`.
    """
    is_own = config.model_type == f"{config.outer_type}_text"
    return config.outer_type if is_own else config.model_type


def doubt_about(config: Config, layers: tuple[Layer, ...]) -> str | None:
    """Return a clause that says why this checkpoint is not verified, or None if it is verified."""
    if not is_listed(config):
        return f"{config.architecture} is not among the verified model families"
    name = text_family(config)
    wraps = WRAPPER in families()[config.outer_type].features
    if name not in families() or (name != config.outer_type and not wraps):
        return f"{config.outer_type} was not verified with a {name} text model"
    features = features_of(config, layers)
    if setting := next(_unaccounted_settings(config, layers, features), None):
        return f"the model's config has {setting}, which the launcher does not account for"
    if new := sorted(features - families()[name].features):
        return f"{name} was not verified with this layout ({', '.join(new)})"
    return None


def features_of(config: Config, layers: tuple[Layer, ...]) -> set[str]:
    """Return the model's features, as families.txt names them.

    The whole mix of layer kinds is one feature. A config that leaves a key out may get its class's
    default, so a model with fewer kinds than a verified one is not itself verified.
    """
    mix = "+".join(sorted({kind for layer in layers for kind in _cache_kinds(layer)})) or "no-cache"
    plain = any(layer.kv_heads and not layer.latent for layer in layers)
    usual_head_dim = config.need("hidden") // max(1, config.get("heads"))
    features = {
        mix: True,
        "experts": config.get("experts"),
        "shared-kv": config.number("num_kv_shared_layers"),
        "per-layer": any(hf_layers.own_shapes(config, layer_kinds.kinds_of(config))),
        "no-kv-heads": plain and not config.get("kv_heads"),
        "no-head-dim": plain and not config.get("head_dim"),
        "own-head-dim": plain and config.get("head_dim") not in (0, usual_head_dim),
        "own-value-dim": plain and config.number("v_head_dim"),
    }
    return {feature for feature, present in features.items() if present}


def _cache_kinds(layer: Layer) -> Iterator[str]:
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


def _unaccounted_settings(
    config: Config, layers: tuple[Layer, ...], features: set[str]
) -> Iterator[str]:
    """Yield a phrase for each setting that may change the layout in a way that is not modelled."""
    shown = set("+".join(features).split("+"))
    for key, value in config.text.items():
        if not value:
            continue
        is_unknown = LAYOUT_KEYS.search(key) and key not in UNDERSTOOD
        if is_unknown or (key in SHOWS_AS and SHOWS_AS[key] not in shown):
            yield f"`{key[:60]}`"
    kinds = layer_kinds.kinds_of(config)
    yield from (f"a `{kind[:60]}` layer" for kind in kinds if kind not in layer_kinds.KINDS)
    for shape in hf_layers.own_shapes(config, kinds):
        yield from (f"a per-layer `{key[:60]}`" for key in shape if key not in PER_LAYER_KEYS)
    for layer in layers:
        if layer.compression not in CHECKED_COMPRESSIONS:
            yield f"a compression of {layer.compression}"
