"""Estimate how many weights each part of a model has, from config.json alone."""

from collections import Counter
from typing import NamedTuple

from entrypoint.model.facts import Layer, Part
from entrypoint.model.hf import layer_kinds
from entrypoint.model.hf.config import Config
from entrypoint.model.hf.layers import head_dim_of, mamba_width

# These model types have two matrices in a feed-forward block, where a gated block has three.
UNGATED = (
    "apertus",
    "arcee",
    "bert",
    "bloom",
    "falcon",
    "gpt2",
    "gpt_bigcode",
    "gpt_neox",
    "gptj",
    "nemotron",
    "nemotron_h",
    "opt",
    "phi",
    "roberta",
    "starcoder2",
    "whisper",
    "xlm-roberta",
)
NO_FEED_FORWARD = ("mamba", "mamba2", "falcon_mamba", "zamba2")
SHARED_EXPERT_WIDTHS = (
    "shared_expert_intermediate_size",
    "moe_shared_expert_intermediate_size",
    "shared_intermediate_size",
    "share_expert_dim",
)
SHARED_EXPERT_COUNTS = ("n_shared_experts", "num_shared_experts", "moe_num_shared_experts")
# These model types have one shared expert, although their configs do not say so.
IMPLIED_SHARED_EXPERT = ("llama4_text", "hunyuan_v1_moe")


class Elements(NamedTuple):
    """These are counts of weights, not bytes."""

    parts: Counter[Part]
    # The next three counts are included in the dense part.
    narrow: int  # Routers and projections into a latent space are too narrow to be split.
    shared_experts: int
    kv_projections: int


def elements_of(config: Config, layers: tuple[Layer, ...]) -> Elements:
    hidden = config.need("hidden")
    matrices = 2 if config.model_type in UNGATED else 3
    blocks, sparse = feed_forward_blocks(config, len(layers))
    latent_width = config.number("moe_latent_size", "routed_expert_hidden_size")
    experts = config.get("experts") * matrices * (latent_width or hidden) * config.expert_width
    routing = sparse * hidden * (config.get("experts") + 2 * latent_width)
    shared = sparse * matrices * hidden * shared_width(config)
    beside_experts = config.text.get("enable_moe_block")  # Gemma 4 keeps the dense block too.
    dense_blocks = blocks if beside_experts else blocks - sparse
    per_layer_input = config.number("hidden_size_per_layer_input") * len(layers)
    narrow = routing + sum(_down_projections(config, layer) for layer in layers)
    narrow += 2 * hidden * per_layer_input
    dense = sum(_mixer(config, layer) for layer in layers) + narrow + shared
    dense += dense_blocks * matrices * hidden * dense_width(config)
    encoder_layer = hidden * (4 * hidden + matrices * config.number("encoder_ffn_dim"))
    dense += config.number("encoder_layers") * encoder_layer
    embedding = config.get("vocab") * hidden
    # Step's config lists the layers that have experts, and its draft layers are not among them.
    draft_experts = 0 if "moe_layers_enum" in config.text else experts
    # A draft layer also has a matrix that joins a hidden state and an embedding.
    draft_layer = draft_experts + dense // len(layers) + 2 * hidden * hidden
    parts = {
        Part.EMBEDDING: embedding + config.get("vocab") * per_layer_input,
        Part.HEAD: 0 if config.ties_embeddings else embedding,
        Part.DENSE: dense,
        Part.EXPERTS: sparse * experts,
        Part.DRAFT: config.get("draft_layers") * draft_layer,
        Part.TOWERS: sum(_tower(config.section(key)) for key in ("vision_config", "audio_config")),
        Part.TABLES: _tables(config),
    }
    plain = (layer for layer in layers if not layer.latent)
    keys_and_values = sum(layer.kv_heads * (layer.key_dim + layer.value_dim) for layer in plain)
    return Elements(Counter(parts), narrow, shared, hidden * keys_and_values)


def feed_forward_blocks(config: Config, layers: int) -> tuple[int, int]:
    """Return the number of feed-forward blocks, and how many of them have experts."""
    if config.model_type in NO_FEED_FORWARD:
        return 0, 0
    own_layers = layer_kinds.kinds_of(config).count(layer_kinds.NO_MIXER)
    blocks = own_layers or layers
    if not config.get("experts"):
        return blocks, 0
    if listed := config.items("moe_layer_freq", "mlp_layer_types")[:blocks]:
        return blocks, sum(entry not in (0, "dense") for entry in listed)
    if isinstance(numbers := config.text.get("moe_layers_enum"), str):
        return blocks, min(blocks, numbers.count(",") + 1)
    first = config.number("first_k_dense_replace", "num_dense_layers", "moe_layer_start_index")
    step = config.number("expert_layer_period", "interleave_moe_layer_step", default=1)
    return blocks, max(0, blocks - first) // step


def dense_width(config: Config) -> int:
    """Return the width of a feed-forward block that has no experts."""
    usual = config.get("width") or 4 * config.need("hidden")
    if config.model_type == "lfm2" and config.text.get("block_auto_adjust_ff_dim", True):
        usual = usual * 2 // 3
    return config.number("dense_intermediate_size", "intermediate_size_mlp", default=usual)


def shared_width(config: Config) -> int:
    """Return the combined width of a layer's shared experts, or 0 if it has none."""
    count = config.number(
        *SHARED_EXPERT_COUNTS, default=int(config.model_type in IMPLIED_SHARED_EXPERT)
    )
    return config.number(*SHARED_EXPERT_WIDTHS, default=count * config.expert_width)


def _down_projections(config: Config, layer: Layer) -> int:
    """Count the weights of a layer's projections into latents, and of its indexer's queries."""
    if not layer.kv_heads:
        return 0
    hidden, query_rank = config.need("hidden"), config.number("q_lora_rank")
    latent = layer.key_dim if layer.latent else config.number("kv_lora_rank")
    index_heads = config.number("index_n_heads") if layer.index_bytes else 0
    compressors = 4 * latent if layer.compression else 0
    index_queries = query_rank * index_heads * config.number("index_head_dim")
    return hidden * (query_rank + latent + compressors) + index_queries


def _mixer(config: Config, layer: Layer) -> int:
    """Count the weights of a layer's attention and recurrence."""
    return (_attention(config, layer) if layer.kv_heads else 0) + _recurrence(config, layer)


def _attention(config: Config, layer: Layer) -> int:
    hidden, heads = config.need("hidden"), config.need("heads")
    query_input = config.number("q_lora_rank", default=hidden)
    if rank := config.number("kv_lora_rank"):
        key, value = config.number("qk_nope_head_dim"), config.number("v_head_dim")
        query = query_input * (key + config.number("qk_rope_head_dim"))
        return heads * (query + rank * (key + value) + value * hidden)
    if output_rank := config.number("o_lora_rank"):
        inner = heads * layer.key_dim * (query_input + output_rank)
        return inner + config.number("o_groups") * output_rank * hidden
    per_head = layer.key_dim + layer.value_dim
    gate = heads * layer.key_dim if config.number("linear_num_value_heads") else 0
    return hidden * ((heads + layer.kv_heads) * per_head + gate) * (2 if layer.cross else 1)


def _recurrence(config: Config, layer: Layer) -> int:
    hidden, number = config.need("hidden"), config.number
    match layer.recurrence:
        case None:
            return 0
        case "conv":
            return 4 * hidden * hidden
        case "delta":
            keys = number("linear_num_key_heads") * number("linear_key_head_dim")
            values = number("linear_num_value_heads") * number("linear_value_head_dim")
            return hidden * (2 * keys + 3 * values)
        case "kda":
            kda = config.section("linear_attn_config")
            matrices = 5 if kda.text.get("use_full_rank_gate") else 4
            return matrices * hidden * kda.number("num_heads") * kda.number("head_dim")
        case "lightning":
            return 5 * hidden * config.need("heads") * head_dim_of(config)
        case _:
            return 3 * hidden * mamba_width(config)


def _tower(tower: Config) -> int:
    """Count the weights of a vision or audio encoder."""
    hidden = tower.number("embed_dim", "vt_hidden_size", "hidden_size", "d_model")
    width = tower.number("vt_intermediate_size", "intermediate_size", default=4 * hidden)
    depth = tower.number("depth", "vt_num_hidden_layers", "num_hidden_layers", "encoder_layers")
    return depth * hidden * (4 * hidden + 2 * width)


def _tables(config: Config) -> int:
    """Count the weights of the n-gram embedding tables."""
    rows = sum(count for count in config.items("engram_num_embeddings") if type(count) is int)
    width = config.number("ple_embed_dim", default=config.need("hidden"))
    # The default is that of transformers.
    each = width * config.number("ngram_vocab_size_base", default=20_000_000)
    return (
        max(0, rows) * config.number("engram_head_dim") + len(config.items("ple_layer_ids")) * each
    )
