"""Read the context length and the RoPE parameters from a config.json."""

from typing import Any

from entrypoint.model.facts import Lengths
from entrypoint.model.hf.config import NESTED, Config

POSITION_KEYS = (
    "max_position_embeddings",
    "n_positions",
    "max_seq_len",
    "seq_length",
    "max_target_positions",
    "max_sequence_length",
    "max_seq_length",
    "seq_len",
)


def _scaling(config: Config) -> dict[str, Any]:
    rope = config.text.get("rope_parameters") or config.text.get("rope_scaling")
    return rope if isinstance(rope, dict) else {}


def rope_of(config: Config) -> dict[str, Any] | None:
    """Return all the RoPE parameters, or None unless the top level states one complete set."""
    scaling = _scaling(config)
    theta = config.top.get("rope_theta") or scaling.get("rope_theta")
    if not theta or any(key in config.top for key in (*NESTED, "rope_local_base_freq")):
        return None
    return {"rope_type": scaling.get("type", "default"), **scaling, "rope_theta": theta}


def lengths_of(config: Config) -> Lengths:
    stated = [length for key in POSITION_KEYS if (length := config.number(key))]
    rope = _scaling(config)
    factor = rope.get("factor")
    per_layer_rope = any(isinstance(value, dict) for value in rope.values())
    original = "original_max_position_embeddings"
    return Lengths(
        positions=min(stated, default=config.defaults.get("positions")),
        model_max_length=config.number("model_max_length") or None,
        rope_type=str(rope.get("rope_type") or rope.get("type") or "") or None,
        rope_factor=factor if isinstance(factor, int | float) and 0 < factor < 1e6 else 1.0,
        original=Config(rope).number(original) or config.number(original) or None,
        certain=bool(stated) and not per_layer_rope and "auto_map" not in config.top,
    )
