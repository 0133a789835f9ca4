"""Read a config.json, whose keys and defaults differ from one model type to another."""

from collections.abc import Mapping
from typing import Any

from entrypoint.model.facts import Unsized

# A multimodal model keeps its text model's config under these keys, one inside another at times.
NESTED = ("thinker_config", "text_config", "language_config", "llm_config", "language_model_config")
# Each field maps to the keys that may hold it, in the order in which they are tried.
KEY_ALIASES = {
    "hidden": ("hidden_size", "n_embd", "d_model", "dim", "n_embed"),
    "layers": ("num_hidden_layers", "n_layer", "n_layers", "num_layers", "decoder_layers"),
    "heads": ("num_attention_heads", "n_head", "n_heads", "decoder_attention_heads", "num_heads"),
    "kv_heads": (
        "n_head_kv",
        "num_kv_heads",
        "num_key_value_heads",
        "multi_query_group_num",
        "num_attention_groups",
        "n_kv_heads",
    ),
    "head_dim": ("head_dim", "attention_head_dim", "kv_channels"),
    "width": (
        "intermediate_size",
        "ffn_dim",
        "n_inner",
        "ffn_hidden_size",
        "hidden_dim",
        "d_ff",
        "decoder_ffn_dim",
    ),
    "vocab": ("vocab_size", "padded_vocab_size"),
    "window": ("sliding_window", "attention_chunk_size"),
    "experts": ("num_local_experts", "num_experts", "n_routed_experts", "moe_num_experts"),
    "active_experts": ("num_experts_per_tok", "num_experts_per_token", "moe_top_k", "moe_k"),
    "draft_layers": ("num_nextn_predict_layers", "mtp_num_hidden_layers"),
}
# These are the defaults of transformers' config classes, for the model types whose published
# configs rely on them. Most of those configs are nested ones.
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
# Each of these multimodal types maps to the type of its text model, if the config names none.
TEXT_TYPES = {
    "gemma3": "gemma3_text",
    "llama4": "llama4_text",
    "llava": "llama",
    "paligemma": "gemma",
}
# These model types tie the output layer to the embedding unless the config says otherwise.
TIED_BY_DEFAULT = ("gemma", "cohere", "gpt2", "gpt_bigcode", "starcoder2", "bloom", "opt", "mamba")


class Config:
    """`top` is the whole config, and `text` is the text model's part, which may be all of it."""

    def __init__(self, top: Mapping[str, Any], path: str = "") -> None:
        self.top, self.path = top, path
        text = top
        for key in NESTED:
            if isinstance(text.get(key), dict):
                text = text[key]
        self.text = text
        self.outer_type = str(top.get("model_type") or "")
        model_type = str(text.get("model_type") or self.outer_type)
        self.model_type = TEXT_TYPES.get(model_type, model_type)
        self.defaults = DEFAULTS.get(self.model_type, {})

    def number(self, *keys: str, default: int = 0) -> int:
        """Return the first positive number under these keys. A list counts as its largest item."""
        for key in keys:
            value = self.text.get(key)
            if isinstance(value, list) and value and all(type(item) is int for item in value):
                value = max(value)
            if isinstance(value, int | float) and 1 <= value < 2**31:
                return int(value)
        return default

    def items(self, *keys: str) -> list[Any]:
        """Return the first non-empty list under these keys, or an empty list."""
        lists = (self.text.get(key) for key in keys)
        return next((value for value in lists if isinstance(value, list) and value), [])

    def section(self, key: str) -> "Config":
        """Return the object under a key as a config, which is empty if there is no such object."""
        value = self.text.get(key) or self.top.get(key)
        return Config(value if isinstance(value, dict) else {}, self.path)

    def get(self, field: str) -> int:
        """Return a field of KEY_ALIASES, or else the config class's default, or else 0.

        An explicit null in the config turns the class's default off.
        """
        keys = KEY_ALIASES[field]
        return self.number(
            *keys, default=0 if keys[0] in self.text else self.defaults.get(field, 0)
        )

    def need(self, field: str) -> int:
        """Return a field of KEY_ALIASES, or raise `Unsized` if it has no value."""
        if not (value := self.get(field)):
            raise Unsized(f"{self.path} has no {KEY_ALIASES[field][0]}")
        return value

    @property
    def architecture(self) -> str:
        names = self.top.get("architectures")
        return str(names[0]) if isinstance(names, list) and names else self.model_type

    @property
    def expert_width(self) -> int:
        return self.number("moe_intermediate_size", default=self.get("width"))

    @property
    def feed_forward(self) -> int:
        """Return the width of the widest feed-forward network that one token passes through."""
        dense = max(self.get("width"), self.number("intermediate_size_mlp"))
        routed = self.expert_width * self.get("active_experts") if self.get("experts") else 0
        return max(dense, routed) or 4 * self.need("hidden")

    @property
    def ties_embeddings(self) -> bool:
        for part in (self.text, self.top):
            if isinstance(tied := part.get("tie_word_embeddings"), bool):
                return tied
        return self.model_type.startswith(TIED_BY_DEFAULT)

    @property
    def quantization(self) -> Mapping[str, Any]:
        found = (
            part.get(key)
            for part in (self.top, self.text)
            for key in ("quantization_config", "compression_config", "quantization")
        )
        return next((value for value in found if isinstance(value, dict) and value), {})

    @property
    def dtype(self) -> str | None:
        keys = ("dtype", "torch_dtype")
        stated = (part.get(key) for part in (self.top, self.text) for key in keys)
        return next((name for name in stated if name in ("float32", "float16", "bfloat16")), None)
