"""Derive the shapes of a model's linear layers from config.json, named as LoRA adapters do."""

from collections import Counter
from collections.abc import Iterator

from entrypoint.model.facts import Layer, Matrix
from entrypoint.model.hf import weight_counts
from entrypoint.model.hf.config import Config
from entrypoint.model.hf.layers import USUAL_TAPS, head_dim_of, mamba_width

EMBEDDING, HEAD, EXPERTS = "embed_tokens", "lm_head", "experts"
# These model types store several projections as one matrix, so an adapter has one pair of low-rank
# factors for all of them.
FUSED_QKV = ("phi3", "chatglm", "internlm2", "bailing_moe", "gpt_bigcode", "gpt_neox", "modernbert")
FUSED_GATE = ("phi3", "chatglm", "glm", "glm4v_text", "modernbert")
FUSED_EXPERT_GATE = ("gpt_oss", "qwen3_vl_moe", "qwen3_5_moe")  # These are top-level model types.


def matrices_of(config: Config, layers: tuple[Layer, ...]) -> tuple[Matrix, ...]:
    hidden, vocab = config.need("hidden"), config.get("vocab")
    found = [Matrix((name,), 1, hidden, vocab, "neither") for name in (EMBEDDING, HEAD)]
    sharing = config.number("num_kv_shared_layers")
    with_own_kv = layers[: len(layers) - sharing]
    for layer, copies in Counter(with_own_kv + with_own_kv[:sharing]).items():
        if layer.kv_heads and config.number("kv_lora_rank"):
            found += _latent_attention(config, copies)
        elif layer.kv_heads:
            found += _attention(config, layer, copies * (2 if layer.cross else 1))
        if layer.recurrent:
            found += _recurrence(config, layer, copies)
    if copies := config.number("encoder_layers"):
        found += _attention(config, layers[0], copies)
        found += _block(config, copies, hidden, config.number("encoder_ffn_dim"), fused=False)
    return (*found, *_feed_forward(config, len(layers)))


def _attention(config: Config, layer: Layer, copies: int) -> Iterator[Matrix]:
    hidden, heads = config.need("hidden"), config.need("heads")
    has_gate = bool(config.number("linear_num_value_heads"))
    queries = heads * layer.key_dim * (2 if has_gate else 1)
    keys, values = layer.kv_heads * layer.key_dim, layer.kv_heads * layer.value_dim
    if config.model_type in FUSED_QKV:
        yield Matrix(("qkv_proj",), copies, hidden, queries + keys + values, "outputs")
    else:
        yield Matrix(("q_proj", "qkv_proj"), copies, hidden, queries, "outputs")
        yield Matrix(("k_proj", "qkv_proj"), copies, hidden, keys, "outputs", layer.kv_heads)
        yield Matrix(("v_proj", "qkv_proj"), copies, hidden, values, "outputs", layer.kv_heads)
    yield Matrix(("o_proj",), copies, heads * layer.value_dim, hidden, "inputs")


def _latent_attention(config: Config, copies: int) -> Iterator[Matrix]:
    hidden, heads, number = config.need("hidden"), config.need("heads"), config.number
    key, rope, value = number("qk_nope_head_dim"), number("qk_rope_head_dim"), number("v_head_dim")
    latent, queries = number("kv_lora_rank"), heads * (key + rope)
    if query_rank := number("q_lora_rank"):
        yield Matrix(("q_a_proj", "fused_qkv_a_proj"), copies, hidden, query_rank, "neither")
        yield Matrix(("q_b_proj",), copies, query_rank, queries, "outputs")
    else:
        yield Matrix(("q_proj",), copies, hidden, queries, "outputs")
    names = ("kv_a_proj_with_mqa", "fused_qkv_a_proj")
    yield Matrix(names, copies, hidden, latent + rope, "neither")
    yield Matrix(("kv_b_proj",), copies, latent, heads * (key + value), "outputs")
    yield Matrix(("o_proj",), copies, heads * value, hidden, "inputs")


def _recurrence(config: Config, layer: Layer, copies: int) -> Iterator[Matrix]:
    hidden, number = config.need("hidden"), config.number
    match layer.recurrence:
        case "delta":
            keys = number("linear_num_key_heads") * number("linear_key_head_dim")
            heads = number("linear_num_value_heads")
            inner = heads * number("linear_value_head_dim")
            widths = [keys, keys, inner, inner, heads, heads]
        case "conv":
            inner, widths = hidden, [3 * hidden]
        case "kda" | "lightning":
            inner = config.need("heads") * head_dim_of(config)
            widths = [inner] * 4
        case _:
            inner = mamba_width(config)
            heads = number("mamba_num_heads", "mamba_n_heads")
            state = number("mamba_d_state", "ssm_state_size", "state_size")
            groups = number("mamba_n_groups", "n_groups")
            widths = [inner, inner, groups * state, groups * state, heads]
    for width in widths:
        yield Matrix(("in_proj",), copies, hidden, width, "outputs")
    yield Matrix(("conv1d",), copies, USUAL_TAPS + 1, layer.conv_state // USUAL_TAPS, "outputs")
    yield Matrix(("out_proj",), copies, inner, hidden, "inputs")


def _feed_forward(config: Config, layers: int) -> Iterator[Matrix]:
    hidden, experts = config.need("hidden"), config.get("experts")
    blocks, sparse = weight_counts.feed_forward_blocks(config, layers)
    dense = blocks if config.text.get("enable_moe_block") else blocks - sparse
    is_fused = config.model_type in FUSED_GATE
    yield from _block(config, dense, hidden, weight_counts.dense_width(config), is_fused)
    if not sparse:
        return
    yield Matrix(("gate", "router"), sparse, hidden, experts, "neither")
    if shared := weight_counts.shared_width(config):
        yield from _block(config, sparse, hidden, shared, is_fused)
    inputs = config.number("moe_latent_size", "routed_expert_hidden_size", default=hidden)
    is_fused = config.outer_type in FUSED_EXPERT_GATE
    for matrix in _block(config, sparse * experts, inputs, config.expert_width, is_fused):
        yield matrix._replace(names=(EXPERTS,))


def _block(config: Config, copies: int, inputs: int, width: int, fused: bool) -> Iterator[Matrix]:
    """Yield the matrices of a feed-forward block."""
    if config.model_type in weight_counts.UNGATED:
        yield Matrix(("up_proj",), copies, inputs, width, "outputs")
    elif fused:
        yield Matrix(("gate_up_proj",), copies, inputs, 2 * width, "outputs")
    else:
        yield Matrix(("gate_proj", "gate_up_proj"), copies, inputs, width, "outputs")
        yield Matrix(("up_proj", "gate_up_proj"), copies, inputs, width, "outputs")
    yield Matrix(("down_proj",), copies, width, inputs, "inputs")
