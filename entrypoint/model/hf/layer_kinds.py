"""Derive the kind of each layer from the many ways in which a config.json can state it."""

from entrypoint.model.files import past_limit
from entrypoint.model.hf.config import Config

MAX_LAYERS = 4096
FULL, SLIDING, CHUNKED = "full_attention", "sliding_attention", "chunked_attention"
RECURRENT, HYBRID, NO_MIXER = "linear_attention", "hybrid", "mlp"
KINDS = (FULL, SLIDING, CHUNKED, RECURRENT, HYBRID, NO_MIXER)
SYNONYMS = {
    "attention": FULL,
    "deepseek_sparse_attention": FULL,
    "indexed_attention": FULL,
    "mamba": RECURRENT,
    "conv": RECURRENT,
    "moe": NO_MIXER,
}
# `hybrid_override_pattern` has one of these letters for each layer.
LETTERS = {"*": FULL, "M": RECURRENT, "-": NO_MIXER, "E": NO_MIXER}
# In these model types, all layers are of one kind.
EVERY_LAYER = {
    "mamba": RECURRENT,
    "mamba2": RECURRENT,
    "falcon_mamba": RECURRENT,
    "falcon_h1": HYBRID,
}
# In these model types, every Nth layer has full attention and the others have a window.
WINDOW_PERIODS = {
    "gemma2": 2,
    "gemma3_text": 6,
    "cohere2": 4,
    "gpt_oss": 2,
    "llama4_text": 4,
    "olmo3": 4,
}


def kinds_of(config: Config) -> list[str]:
    """Return each layer's kind. A kind that is not in KINDS is returned as the config names it."""
    listed = _listed(config)
    count = len(listed) or config.need("layers")
    if count > MAX_LAYERS:
        raise past_limit(config.path, f"{count:,} layers")
    if listed:  # The list may continue into the draft layers.
        return listed[: config.get("layers") or count]
    return [_kind(config, index) for index in range(count)]


def _listed(config: Config) -> list[str]:
    """Return the kinds that the config lists layer by layer, or an empty list if it lists none."""
    if isinstance(pattern := config.text.get("hybrid_override_pattern"), str):
        return [LETTERS.get(letter, letter) for letter in pattern[: MAX_LAYERS + 1]]
    if slides := config.items("hybrid_layer_pattern"):
        return [SLIDING if flag else FULL for flag in slides]
    names = map(str, config.items("layer_types", "layers_block_type"))
    return [SYNONYMS.get(name, name) for name in names]


def _kind(config: Config, index: int) -> str:
    if config.model_type in EVERY_LAYER:
        return EVERY_LAYER[config.model_type]
    if (attends := _attends_in_a_hybrid(config, index)) is not None:
        return FULL if attends else RECURRENT
    if not _has_window(config, index):
        return FULL
    return CHUNKED if config.model_type == "llama4_text" else SLIDING


def _attends_in_a_hybrid(config: Config, index: int) -> bool | None:
    """Return whether a hybrid model's layer has attention, or None if the model is not a hybrid."""
    if period := config.number("attn_layer_period"):
        return index % period == config.number("attn_layer_offset")
    if attending := config.items("attn_layer_indices", "full_attn_idxs"):
        return index in attending
    if recurrent := config.section("linear_attn_config").items("kda_layers"):
        return index + 1 not in recurrent
    if period := config.number("layer_group_size"):
        return (index + 1) % period == 0
    if config.number("linear_num_value_heads"):
        return (index + 1) % config.number("full_attention_interval", default=4) == 0
    return None


def _has_window(config: Config, index: int) -> bool:
    if config.text.get("use_sliding_window", not config.model_type.startswith("qwen")) is False:
        return False
    usual = WINDOW_PERIODS.get(config.model_type, 0)
    if period := config.number("sliding_window_pattern", default=usual):
        return (index + 1) % period != 0
    return index >= config.number("max_window_layers")
