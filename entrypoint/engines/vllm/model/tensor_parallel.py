"""Estimate which weights vLLM's tensor-parallel ranks split, and which each rank copies.

The values here were observed by building each model family in vLLM.
"""

import math

from entrypoint.model.facts import Layer, Part, Splitting
from entrypoint.model.hf.config import Config
from entrypoint.model.hf.weight_counts import Elements
from entrypoint.util.units import round_up

# vLLM builds this share of a part from plain torch modules, so every rank holds a copy of it.
WHOLE_PARTS = {
    "gemma4": {Part.TOWERS: 1.0},
    "internvl": {Part.TOWERS: 0.4},  # This share is the attention and the projector.
    "qwen2_audio": {Part.TOWERS: 1.0},
    "whisper": {Part.EMBEDDING: 1.0},
}
# With tensor, data and expert parallelism at once, the ranks of these model types divide the tokens
# that go to the experts. Each rank then needs a full copy of the shared experts.
SEQUENCE_PARALLEL = ("deepseek", "glm_moe_dsa", "kimi", "llama4", "nemotron_h", "qwen3")
KIMI_MIN_SLICE = 256  # vLLM pads a narrower slice of an expert to this width.
# These model types copy the vision encoder if its heads do not divide among the ranks.
COPY_ODD_TOWERS = ("kimi", "deepseek_v4")
VOCABULARY_PADDING = 64  # This is vLLM's DEFAULT_VOCAB_PADDING_SIZE.


def splitting_of(config: Config, layers: tuple[Layer, ...], elements: Elements) -> Splitting:
    dense = max(1, elements.parts[Part.DENSE])
    is_sequence_parallel = config.model_type.startswith(SEQUENCE_PARALLEL)
    pads = config.model_type == "kimi_linear"
    return Splitting(
        whole=WHOLE_PARTS.get(config.outer_type, {}),
        copied=(elements.narrow + _also_copied(config, layers)) / dense,
        shared_experts=elements.shared_experts / dense if is_sequence_parallel else 0.0,
        kv_projections=elements.kv_projections / dense,
        experts=config.get("experts"),
        expert_width=config.expert_width if config.get("experts") else 0,
        expert_slices=max(1, config.expert_width // KIMI_MIN_SLICE) if pads else None,
        width=math.gcd(config.get("width"), config.expert_width if config.get("experts") else 0),
    )


def must_divide(config: Config, vocab: int, splits_towers: bool) -> dict[str, int]:
    """Return the counts that vLLM requires the tensor-parallel size to divide, by name.

    The text model's heads and feed-forward widths are checked elsewhere.
    """
    is_whole = WHOLE_PARTS.get(config.outer_type, {}).get(Part.TOWERS)
    is_split = splits_towers and not is_whole and not config.outer_type.startswith(COPY_ODD_TOWERS)
    vision = config.section("vision_config")
    counts = {
        "padded tokens": round_up(vocab, VOCABULARY_PADDING),
        "padded token types": round_up(config.number("type_vocab_size"), VOCABULARY_PADDING),
        "vision heads": vision.number("num_attention_heads", "num_heads") if is_split else 0,
        "groups in its attention's norm": config.number("group_norm_size"),
    }
    return {name: count for name, count in counts.items() if count}


def _also_copied(config: Config, layers: tuple[Layer, ...]) -> int:
    """Count the further weights that every rank copies in two particular model types."""
    hidden = config.need("hidden")
    if config.model_type == "gpt_bigcode":  # vLLM copies the feed-forward blocks.
        return len(layers) * 2 * hidden * config.feed_forward
    if config.model_type == "zamba2":
        # vLLM copies a projection after each use of the shared attention, and Mamba2's single
        # group.
        after_attention = sum(hidden * hidden for layer in layers if layer.kv_heads)
        return after_attention + len(layers) * 2 * hidden * config.number("mamba_d_state")
    return 0
