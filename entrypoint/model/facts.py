"""One description of a model's layers and weights, whichever format it came in."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum, auto
from functools import cached_property
from typing import Literal, NamedTuple

Task = Literal["generate", "embed", "rerank"]
Recurrence = Literal["mamba", "mamba2", "delta", "kda", "lightning", "conv"]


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
    dense: int = 0  # and in a dense feed-forward network
    chunked: bool = False
    index_bytes: int = 0  # the key that a sparse-attention indexer keeps beside each entry
    compression: int = 0  # beyond the window, this many tokens share one entry
    cross: bool = False  # it caches an encoder's output as well
    recurrence: Recurrence | None = None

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
    verified: bool  # its layout was checked against the engine; if not, sizes never refuse
    task: Task = "generate"
    causal: bool = True
    has_chat_template: bool = True

    @cached_property
    def distinct_layers(self) -> Counter[Layer]:
        return Counter(self.layers)

    @property
    def has_cache(self) -> bool:
        return any(layer.kv_heads or layer.recurrent for layer in self.distinct_layers)

    @property
    def reads_encoder(self) -> bool:
        """By cross-attention, as Whisper does."""
        return any(layer.cross for layer in self.distinct_layers)

    @property
    def recurrent(self) -> bool:
        return any(layer.recurrent for layer in self.distinct_layers)


class Encoder(NamedTuple):
    """A projector's vision transformer."""

    patches: int  # of the largest image that it takes at once
    hidden: int
    feed_forward: int
    heads: int


@dataclass(frozen=True, kw_only=True)
class Gguf(Model):
    context: int
    pooling: str | None = None
    output_weights: int = 0
    tied_weights: int = 0  # the input embedding, where it is the output layer too
    largest_matrix: int = 0  # elements
    draft: "Gguf | None" = None
    matrices: Mapping[str, int] = field(default_factory=dict)  # bytes, by the name of their type
    in_memory: bool = False  # its file is on a tmpfs
    projector_weights: int = 0
    projector_width: int | None = None  # of the text model that it was made for
    pre_tokenizer: str | None = None
    has_mtp: bool = False  # layers that predict further tokens
    projector_types: tuple[str, ...] = ()  # for images, and for audio
    encoder: Encoder | None = None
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

    @property
    def stated(self) -> bool:
        """Mamba's config has no length."""
        return bool(self.positions or self.model_max_length)


class Part(IntEnum):
    """Weights that a start places alike."""

    EMBEDDING = auto()
    HEAD = auto()
    DENSE = auto()  # the layers, less their routed experts
    EXPERTS = auto()
    TOWERS = auto()  # vision and audio encoders
    DRAFT = auto()  # layers that predict further tokens, for speculative decoding
    TABLES = auto()  # n-gram embeddings, which can stay on the host
    OTHER = auto()  # probably loaded


@dataclass(frozen=True)
class Size:
    floats: int = 0  # elements, which follow --dtype
    packed: int = 0  # bytes, which do not

    def at(self, element_bytes: int) -> int:
        return self.floats * element_bytes + self.packed

    def scaled(self, factor: float) -> "Size":
        return Size(int(self.floats * factor), int(self.packed * factor))

    def __add__(self, other: "Size") -> "Size":
        return Size(self.floats + other.floats, self.packed + other.packed)


class Splitting(NamedTuple):
    """What tensor parallelism does not divide. The shares are estimates."""

    whole: Mapping[Part, float]  # of each part, other than the dense
    copied: float  # of the dense part, as are the next two
    shared_experts: float  # copied only beside data and expert parallelism
    kv_projections: float  # copied where there are more ranks than KV heads
    experts: int  # in each layer; expert parallelism deals them out whole
    expert_slices: int | None  # the most that an expert is cut into
    width: int  # divides the width of every feed-forward matrix


class Weights(NamedTuple):
    parts: Mapping[Part, Size]
    least: Mapping[Part, Size]  # what the files prove that every start loads
    splitting: Splitting


class Matrix(NamedTuple):
    """Linear maps of one shape, which a LoRA adapter may change."""

    names: tuple[str, ...]  # its own, and that of the module that it is fused into
    copies: int
    inputs: int
    outputs: int
    split: Literal["inputs", "outputs", "neither"]  # by tensor parallelism
    most_shards: int | None = None  # KV heads; further ranks repeat them


class Tower(NamedTuple):
    """A vision or audio encoder, and the largest picture or clip that its processor passes on."""

    hidden: int
    feed_forward: int
    positions: int  # that pass through the encoder
    tokens: int  # that they become in the prompt
    inputs: int  # pixels or samples


@dataclass(frozen=True, kw_only=True)
class Checkpoint(Model):
    model_type: str  # of the text model
    outer_type: str  # of config.json itself
    doubt: str | None  # why it is not verified
    lengths: Lengths
    dtype: str
    stored: Weights
    file_bytes: int = 0  # read through the page cache
    weight_paths: tuple[str, ...] = ()  # those files, where they are here, in loading order
    quantization: str | None = None
    group_size: int | None = None  # weights that share one scale
    weight_only: bool = True
    kv_quantised: bool | None = False  # its config asks for an 8-bit cache; None where it may
    moe: bool = False
    multimodal: bool = False
    must_divide: Mapping[str, int]  # counts that tensor-parallel ranks share out, by name
    lacks_stages: bool = False  # known to take no pipeline parallelism
    ssm_dtype: str | None = None
    pooling: str | None = None
    rope: Mapping[str, object] | None = None  # all its parameters, where one set is stated
    bare_tensor_names: bool = False  # no `model.` prefix
    towers: tuple[Tower, ...] = ()
    matrices: tuple[Matrix, ...] = ()  # listed only for a start that enables LoRA
    adapters: tuple[Size, ...] = ()  # the weights of those that the start names
    predicting_layers: tuple[Layer, ...] = ()  # its own, for multi-token prediction
    drafter: "Checkpoint | None" = None  # the draft model that the start names


class Unsized(Exception):
    """The model may well load, but we cannot tell its size."""

    def __init__(self, cause: str, fix: str | None = None) -> None:
        super().__init__(cause)
        self.fix = fix  # where the engine will probably fail for the same cause
