"""Translate Mistral's params.json into the keys of a config.json."""

from collections.abc import Mapping
from typing import Any

from entrypoint.model.hf.config import Config
from entrypoint.model.hf.layer_kinds import FULL, MAX_LAYERS, SLIDING

DEFAULT_LENGTH = 128_000  # vLLM uses this length if neither file states one.
RENAMED = {
    "dim": "hidden_size",
    "n_layers": "num_hidden_layers",
    "n_heads": "num_attention_heads",
    "n_kv_heads": "num_key_value_heads",
    "hidden_dim": "intermediate_size",
    "tied_embeddings": "tie_word_embeddings",
    "vision_encoder": "vision_config",
    "multimodal": "audio_config",
}
RENAMED_IN_MOE = {"expert_hidden_dim": "moe_intermediate_size"}
# vLLM takes missing keys from a config.json in the same folder. These are the ones that affect
# size.
INHERITED = ("quantization_config", "dtype", "torch_dtype", "sliding_window")


def as_config(params: Mapping[str, Any], beside: Config) -> dict[str, Any]:
    """Return `params` with config.json's keys. `beside` is the folder's config.json, if any."""
    moe = Config(params).section("moe").text
    config = {"tie_word_embeddings": False, "sliding_window": None}
    config |= {key: beside.top[key] for key in INHERITED if key in beside.top}
    config |= {RENAMED.get(key, key): value for key, value in params.items() if key != "moe"}
    config |= {RENAMED_IN_MOE.get(key, key): value for key, value in moe.items()}
    model_type, architecture = _identity(params, moe)
    length = beside.number("max_position_embeddings", default=DEFAULT_LENGTH)
    return {
        **config,
        **_windows(Config(config)),
        "model_type": model_type,
        "architectures": [architecture],
        "max_position_embeddings": params.get("max_position_embeddings") or length,
    }


def _identity(params: Mapping[str, Any], moe: Mapping[str, Any]) -> tuple[str, str]:
    """Return the model type and the architecture that vLLM infers from params.json."""
    if params.get("model_type") == "mamba":
        return "mamba2", "Mamba2ForCausalLM"
    if params.get("model_type", "transformer") != "transformer":
        return str(params["model_type"]), str(params["model_type"])
    if moe.get("num_shared_experts") or params.get("qk_nope_head_dim"):
        text = "deepseek_v3", "MistralLarge3ForCausalLM"
    elif moe:
        text = "mixtral", "MixtralForCausalLM"
    else:
        text = "mistral", "MistralForCausalLM"
    if params.get("multimodal"):
        return text[0], "VoxtralForConditionalGeneration"
    return (text[0], "PixtralForConditionalGeneration") if params.get("vision_encoder") else text


def _windows(config: Config) -> dict[str, Any]:
    """Turn a list of windows into one window and each layer's type. Return {} if there is no list.

    The list repeats over the layers, and null in it means full attention.
    """
    pattern = config.items("sliding_window")
    if not pattern:
        return {}
    count = min(config.need("layers"), MAX_LAYERS + 1)
    return {
        "sliding_window": next(filter(None, pattern), None),
        "layer_types": [SLIDING if pattern[n % len(pattern)] else FULL for n in range(count)],
    }
