"""The shape of a model, from its config.json."""

from collections.abc import Mapping
from typing import Any

from entrypoint.model.facts import Layer, Lengths, Unsized
from entrypoint.model.files import fault, past_limit

MAX_LAYERS = 4096
NESTED = ("thinker_config", "text_config", "language_config", "llm_config", "language_model_config")
SPELLINGS = {
    "hidden": ("hidden_size", "n_embd", "d_model", "dim", "n_embed"),
    "layers": ("num_hidden_layers", "n_layer", "n_layers", "num_layers", "decoder_layers"),
    "heads": ("num_attention_heads", "n_head", "n_heads", "decoder_attention_heads", "num_heads"),
    "kv_heads": (
        *("n_head_kv", "num_kv_heads", "num_key_value_heads", "multi_query_group_num"),
        *("num_attention_groups", "n_kv_heads"),
    ),
    "head_dim": ("head_dim", "attention_head_dim", "kv_channels"),
    "width": ("intermediate_size", "ffn_dim", "n_inner", "ffn_hidden_size", "hidden_dim", "d_ff"),
    "vocab": ("vocab_size", "padded_vocab_size"),
    "window": ("sliding_window", "attention_chunk_size"),
    "experts": ("num_local_experts", "num_experts", "n_routed_experts"),
}
POSITION_KEYS = (
    *("max_position_embeddings", "n_positions", "max_seq_len", "seq_length"),
    *("max_target_positions", "max_sequence_length", "max_seq_length", "seq_len"),
)
# transformers' class defaults, for the types whose published (mostly nested) configs lean on them.
_COLUMNS = (
    "hidden",
    "layers",
    "heads",
    "kv_heads",
    "head_dim",
    "width",
    "vocab",
    "positions",
    "window",
)
DEFAULTS = {
    model_type: dict(zip(_COLUMNS, row, strict=True))
    for model_type, row in {
        "llama": (4096, 32, 32, 0, 0, 11008, 32000, 2048, 0),
        "mistral": (4096, 32, 32, 8, 0, 14336, 32000, 131072, 4096),
        "mixtral": (4096, 32, 32, 8, 0, 14336, 32000, 131072, 0),
        "qwen2": (4096, 32, 32, 32, 0, 22016, 151936, 32768, 0),
        "qwen3": (4096, 32, 32, 32, 128, 22016, 151936, 32768, 0),
        "gemma": (3072, 28, 16, 16, 256, 24576, 256000, 8192, 0),
        "gemma2": (2304, 26, 8, 4, 256, 9216, 256000, 8192, 4096),
        "gemma3_text": (2304, 26, 8, 4, 256, 9216, 262208, 131072, 4096),
        "llama4_text": (5120, 48, 40, 8, 128, 8192, 202048, 131072, 8192),
        "cohere2": (8192, 40, 64, 0, 0, 22528, 256000, 8192, 4096),
        "phi3": (3072, 32, 32, 0, 0, 8192, 32064, 4096, 0),
    }.items()
}
TEXT_TYPES = {
    "gemma3": "gemma3_text",
    "llama4": "llama4_text",
    "llava": "llama",
    "paligemma": "gemma",
}
# Every Nth layer has full attention.
WINDOW_PERIODS = {
    "gemma2": 2,
    "gemma3_text": 6,
    "cohere2": 4,
    "gpt_oss": 2,
    "llama4_text": 4,
    "olmo3": 4,
}
HYBRID_LETTERS = {"M": "mamba", "*": "attention"}
ATTENTION_KINDS = ("attention", "full_attention", "sliding_attention", "chunked_attention")
# Caches that the arithmetic here does not cover.
UNMODELLED = (
    "block_configs",
    "compress_ratios",
    "index_topk",
    "linear_attn_config",
    "global_head_dim",
)


class Config:
    def __init__(self, top: Mapping[str, Any], path: str) -> None:
        self.top, self.path = top, path
        text = top
        for key in NESTED:
            if isinstance(text.get(key), dict):
                text = text[key]
        self.text = text
        model_type = str(text.get("model_type") or top.get("model_type") or "")
        self.model_type = TEXT_TYPES.get(model_type, model_type)
        self.defaults = DEFAULTS.get(self.model_type, {})

    def number(self, *keys: str, default: int = 0) -> int:
        for key in keys:
            value = self.text.get(key)
            if isinstance(value, list) and value and all(type(item) is int for item in value):
                value = max(value)
            if isinstance(value, int | float) and 0 < value < 2**31:
                return int(value)
        return default

    def get(self, field: str) -> int:
        """An explicit null turns a class default off."""
        keys = SPELLINGS[field]
        is_null = any(key in self.text for key in keys[:1])
        return self.number(*keys, default=0 if is_null else self.defaults.get(field, 0))

    def need(self, field: str) -> int:
        key = SPELLINGS[field][0]
        if isinstance(self.text.get(key), str):
            message = f"{self.path}: {key} is text, and vLLM needs a number"
            raise fault("model.config-invalid", message, "remove the quotes around its value")
        if not (value := self.get(field)):
            raise Unsized(f"{self.path} has no {key}")
        return value

    @property
    def architecture(self) -> str:
        names = self.top.get("architectures")
        return str(names[0]) if isinstance(names, list) and names else self.model_type

    @property
    def feed_forward(self) -> int:
        dense = max(self.get("width"), self.number("intermediate_size_mlp"))
        expert = self.number("moe_intermediate_size", default=self.get("width"))
        routed = expert * self.number("num_experts_per_tok") if self.get("experts") else 0
        return max(dense, routed) or 4 * self.need("hidden")

    @property
    def exact(self) -> bool:
        kinds = {*ATTENTION_KINDS, "mamba", "linear_attention", "conv", "none", "parallel"}
        odd = any(self.text.get(key) for key in UNMODELLED) or self.top.get("is_encoder_decoder")
        return not odd and set(self._kinds()) <= kinds

    def layers(self) -> tuple[Layer, ...]:
        kinds = self._kinds()
        with_own_kv = len(kinds) - self.number("num_kv_shared_layers")
        return tuple(
            self._layer(kind if n < with_own_kv else "none") for n, kind in enumerate(kinds)
        )

    def _kinds(self) -> list[str]:
        listed = self.text.get("layer_types") or self.text.get("layers_block_type")
        if isinstance(pattern := self.text.get("hybrid_override_pattern"), str):
            listed = [HYBRID_LETTERS.get(letter, "none") for letter in pattern[: MAX_LAYERS + 1]]
        count = len(listed) if isinstance(listed, list) and listed else self.need("layers")
        if count > MAX_LAYERS:
            raise past_limit(self.path, f"{count:,} layers")
        if isinstance(listed, list) and listed:
            listed = listed[: self.get("layers") or count]
            return ["none" if kind in ("mlp", "moe") else str(kind) for kind in listed]
        return [self._kind(index) for index in range(count)]

    def _kind(self, index: int) -> str:
        if self.model_type in ("mamba", "mamba2", "falcon_mamba"):
            return "mamba"
        if self.model_type == "falcon_h1":
            return "parallel"
        if period := self.number("attn_layer_period"):
            return "attention" if index % period == self.number("attn_layer_offset") else "mamba"
        for key, other in (("attn_layer_indices", "mamba"), ("full_attn_idxs", "conv")):
            if isinstance(self.text.get(key), list):
                return "attention" if index in self.text[key] else other
        if self.number("linear_num_value_heads"):
            is_full = (index + 1) % self.number("full_attention_interval", default=4) == 0
            return "attention" if is_full else "linear_attention"
        return "sliding_attention" if self._slides(index) else "attention"

    def _slides(self, index: int) -> bool:
        if self.text.get("use_sliding_window", not self.model_type.startswith("qwen")) is False:
            return False
        period = self.number(
            "sliding_window_pattern", default=WINDOW_PERIODS.get(self.model_type, 0)
        )
        return (index + 1) % period != 0 if period else index >= self.number("max_window_layers")

    def _layer(self, kind: str) -> Layer:
        conv, ssm = self._state(kind)
        if kind in ("none", "mamba", "linear_attention", "conv"):
            return Layer(conv_state=conv, ssm_state=ssm)
        if rank := self.number("kv_lora_rank"):
            return Layer(1, rank + self.number("qk_rope_head_dim"), latent=True)
        heads = self.need("heads")
        multi_query = self.text.get("multi_query") and not self.text.get("new_decoder_architecture")
        head_dim = self.get("head_dim") or self.need("hidden") // heads
        window = self.get("window") if kind in ("sliding_attention", "chunked_attention") else 0
        return Layer(
            kv_heads=1 if multi_query else self.get("kv_heads") or heads,
            key_dim=head_dim,
            value_dim=self.number("v_head_dim", default=head_dim),
            window=window or None,
            conv_state=conv,
            ssm_state=ssm,
        )

    def _state(self, kind: str) -> tuple[int, int]:
        """Elements of convolution and of recurrent state, for one sequence."""
        hidden, number = self.need("hidden"), self.number
        if kind == "conv":
            return hidden * (number("conv_L_cache", default=3) - 1), 0
        if kind == "linear_attention" and (value_heads := number("linear_num_value_heads")):
            key_dim, values = (
                number("linear_key_head_dim"),
                value_heads * number("linear_value_head_dim"),
            )
            taps = number("linear_conv_kernel_dim", default=4) - 1
            return taps * (2 * number("linear_num_key_heads") * key_dim + values), values * key_dim
        if kind not in ("mamba", "parallel", "linear_attention"):
            return 0, 0
        inner = number("mamba_d_ssm") or number("mamba_num_heads") * number("mamba_head_dim")
        inner = inner or hidden * number("mamba_expand", "expand", default=2)
        state = number("mamba_d_state", "ssm_state_size", "state_size", default=16)
        taps = number("mamba_d_conv", "conv_kernel", default=4) - 1
        return taps * (inner + 2 * number("mamba_n_groups", "n_groups") * state), inner * state

    def _scaling(self) -> dict[str, Any]:
        rope = self.text.get("rope_parameters") or self.text.get("rope_scaling")
        return rope if isinstance(rope, dict) else {}

    def rope(self) -> dict[str, Any] | None:
        scaling = self._scaling()
        theta = self.top.get("rope_theta") or scaling.get("rope_theta")
        if not theta or any(key in self.top for key in (*NESTED, "rope_local_base_freq")):
            return None
        return {"rope_type": scaling.get("type", "default"), **scaling, "rope_theta": theta}

    def lengths(self) -> Lengths:
        stated = [length for key in POSITION_KEYS if (length := self.number(key))]
        rope = self._scaling()
        scaling = Config(rope, self.path)
        factor = rope.get("factor")
        per_layer_rope = any(isinstance(value, dict) for value in rope.values())
        original = "original_max_position_embeddings"
        return Lengths(
            positions=min(stated, default=self.defaults.get("positions")),
            model_max_length=self.number("model_max_length") or None,
            rope_type=str(rope.get("rope_type") or rope.get("type") or "") or None,
            rope_factor=factor if isinstance(factor, int | float) and 0 < factor < 1e6 else 1.0,
            original=scaling.number(original) or self.number(original) or None,
            certain=bool(stated) and not per_layer_rope and "auto_map" not in self.top,
        )
