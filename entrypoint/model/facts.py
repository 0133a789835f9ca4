"""One description of a model's layers and weights, whichever format it came in."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Task = Literal["generate", "embed", "rerank"]


@dataclass(frozen=True)
class Layer:
    kv_heads: int = 0  # 0 where the layer keeps no KV cache
    key_dim: int = 0
    value_dim: int = 0
    window: int | None = None  # sliding or chunked attention
    latent: bool = False  # MLA: one compressed vector serves as both key and value
    conv_state: int = 0  # elements that a recurrent layer keeps for each sequence
    ssm_state: int = 0
    weights: int = 0
    experts: int = 0  # the part of `weights` in routed experts

    @property
    def recurrent(self) -> bool:
        return bool(self.conv_state or self.ssm_state)


@dataclass(frozen=True)
class Model:
    name: str
    architecture: str
    layers: tuple[Layer, ...]
    weights: int  # bytes on disk
    hidden: int
    heads: int
    feed_forward: int  # the width that one token passes through
    vocab: int
    task: Task = "generate"
    causal: bool = True
    exact: bool = True  # its cache is laid out as we think; if not, sizes never refuse
    has_chat_template: bool = True

    @property
    def has_cache(self) -> bool:
        return any(layer.kv_heads or layer.recurrent for layer in self.layers)

    @property
    def recurrent(self) -> bool:
        return any(layer.recurrent for layer in self.layers)


@dataclass(frozen=True, kw_only=True)
class Gguf(Model):
    context: int
    pooling: str | None = None
    output_weights: int = 0
    tied_weights: int = 0  # the input embedding, where it is the output layer too
    largest_matrix: int = 0  # elements
    draft: "Gguf | None" = None
    projector_weights: int = 0
    adapter_weights: int = 0


@dataclass(frozen=True)
class Lengths:
    """What a checkpoint's files say of its length; vLLM's versions combine them differently."""

    positions: int | None = None
    model_max_length: int | None = None
    rope_type: str | None = None
    rope_factor: float = 1.0
    original: int | None = None
    sentence: int | None = None  # from sentence-transformers
    tokenizer: int | None = None  # only with absolute positions
    certain: bool = True


@dataclass(frozen=True, kw_only=True)
class Checkpoint(Model):
    model_type: str
    lengths: Lengths
    dtype: str
    float_elements: int  # these follow --dtype
    packed_bytes: int  # these do not
    optional_share: float = 0.0  # of the weights, in tensors that a start may leave out
    file_bytes: int = 0  # read through the page cache
    quantization: str | None = None
    weight_only: bool = True
    kv_quantised: bool = False  # its config may switch the KV cache to 8 bits
    moe: bool = False
    multimodal: bool = False
    ssm_float32: bool = False
    pooling: str | None = None
    rope: Mapping[str, object] | None = None  # all its parameters, where one set is stated
    bare_tensor_names: bool = False  # no `model.` prefix

    def weights_at(self, element_bytes: int) -> int:
        return self.float_elements * element_bytes + self.packed_bytes


class Unsized(Exception):
    """The model may well load, but we cannot tell its size."""
