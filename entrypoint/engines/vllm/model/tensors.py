"""Sort a checkpoint's weights into the parts that a start places differently."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from entrypoint.engines.vllm.model.tensor_parallel import splitting_of
from entrypoint.model.facts import Layer, Part, Size, Weights
from entrypoint.model.hf.config import Config
from entrypoint.model.hf.safetensors_header import Tensors
from entrypoint.model.hf.weight_counts import Elements, elements_of

FLOAT_BYTES = {"F32": 4, "F16": 2, "BF16": 2}
ALWAYS_LOADED = (Part.EMBEDDING, Part.DENSE, Part.EXPERTS)
# Published layers hold a little that vLLM skips: the keys and values of Gemma's layers that share
# a cache, and the indexers of GLM's that share one. Each is under 1% by its shapes.
SKIPPED_SHARE = 0.02
# Masks, and what a kernel can do without once it has repacked its weights.
MAY_BE_DROPPED = (".attn.bias", ".attention.bias", ".qzeros", ".g_idx", ".weight_zero_point")
# DeepSeek and GLM store these again in their draft layer, and vLLM uses the model's own.
SHARED_WITH_DRAFT = (".embed_tokens.weight", ".shared_head.head.weight")

# Each is tried on the start of a name, up to its first number.
_DRAFT = re.compile(r"(?:^|\.)(?:mtp\w*|talker|token2wav|code2wav)\.")
_TOWER = re.compile(r"vis(?:ion|ual)|audio|projector|merger|(?:^|\.)(?:mlp1|connector)\.")
_LAYERS = re.compile(r"(?:^|\.)(?:layers?|h|blocks)\.$")
_HEAD = re.compile(r"(?:^|\.)(?:lm_head|embed_out|output_layer|output|head)\.")
_EMBEDDING = re.compile(r"embed_tokens|(?:word|tok)_embeddings|\.(?:wte|embed_in|embeddings?)\.w")
_NUMBERED = re.compile(r"(.*?\.)(\d{1,5})\.")
# Granite and Step stack their experts under other names.
_EXPERTS = re.compile(r"\.experts\.|_moe\.(?:in|out)put_linear|\.moe\.(?:up|gate|down)_proj")
_TABLE = re.compile(r"ngram_embedding\.|engram\.embed")


@dataclass
class Tally:
    """What the weight files hold."""

    config: Config
    layers: int
    file_bytes: int = 0
    paths: list[str] = field(default_factory=list)  # of the files that are on this machine
    unread_bytes: int = 0  # in files whose header is not read
    bare_names: bool = False
    seen_layers: set[int] = field(default_factory=set)
    sizes: Counter[tuple[Part, str]] = field(default_factory=Counter)  # bytes, by part and dtype
    _names: set[str] = field(default_factory=set)
    _stems: dict[str, Part] = field(default_factory=dict)

    def add(self, tensors: Tensors) -> None:
        for name, (dtype, size) in tensors.items():
            if name in self._names:  # a second copy is loaded over the first
                continue
            part = self.part_of(name)
            if part is not Part.DRAFT or not name.endswith(SHARED_WITH_DRAFT):
                self.sizes[part, dtype] += size
        self._names.update(tensors)
        self.bare_names |= "embed_tokens.weight" in tensors

    def part_of(self, name: str) -> Part:
        numbered = _NUMBERED.match(name)
        stem = numbered[0] if numbered else name
        if stem not in self._stems:  # a large model has 2,000 tensors under each
            self._stems[stem] = self._stem_part(stem, numbered)
        part = self._stems[stem]
        if part is not Part.DENSE:
            return part
        if name.endswith(MAY_BE_DROPPED):
            return Part.OTHER
        if ".experts." in name or _EXPERTS.search(name):
            return Part.EXPERTS
        return Part.TABLES if _TABLE.search(name) else Part.DENSE

    def _stem_part(self, stem: str, numbered: re.Match[str] | None) -> Part:
        if _DRAFT.search(stem):
            return Part.DRAFT
        if _TOWER.search(stem):
            return Part.TOWERS
        if numbered and _LAYERS.search(numbered[1]):
            if (index := int(numbered[2])) < self.layers:
                self.seen_layers.add(index)
                return Part.DENSE
            return Part.DRAFT if self.config.get("draft_layers") else Part.OTHER
        if _TABLE.search(stem):
            return Part.TABLES
        if _HEAD.search(stem):
            return Part.HEAD
        return Part.EMBEDDING if _EMBEDDING.search(f".{stem}") else Part.OTHER

    def commonest_float(self) -> str:
        totals: Counter[str] = Counter()
        for (_, dtype), size in self.sizes.items():
            totals[dtype] += size
        return next((name for name, _ in totals.most_common() if name in FLOAT_BYTES), "BF16")

    def parts(self) -> dict[Part, Size]:
        parts: dict[Part, Size] = defaultdict(Size)
        for (part, dtype), size in self.sizes.items():
            if dtype in FLOAT_BYTES:
                parts[part] += Size(floats=size // FLOAT_BYTES[dtype])
            else:
                parts[part] += Size(packed=size)
        return parts


def weights_of(config: Config, layers: tuple[Layer, ...], tally: Tally | None) -> Weights:
    """Names show the parts where they can. The config's own arithmetic fills in the rest."""
    elements = elements_of(config, layers)
    if tally is None:
        parts, least = _from_shape(config, elements), {}
    elif tally.unread_bytes:
        parts = _from_file_sizes(config, elements, tally.file_bytes)
        least = _least_in_unread_files(parts, _from_shape(config, elements))
    else:
        parts, least = _from_names(config, elements, tally.parts())
    return Weights(parts, least, splitting_of(config, layers, elements))


def _from_names(
    config: Config, elements: Elements, parts: dict[Part, Size]
) -> tuple[dict[Part, Size], dict[Part, Size]]:
    if config.ties_embeddings and Part.EMBEDDING in parts:
        parts.pop(Part.HEAD, None)
    least = {part: parts[part].scaled(1 - SKIPPED_SHARE) for part in ALWAYS_LOADED}
    counted = elements.parts
    # A part that the config has and no name shows lies among the dense weights.
    hidden = [
        part
        for part in (Part.EXPERTS, Part.TABLES)
        if counted[part] and parts[part].at(2) < parts[Part.DENSE].at(2) // 8
    ]
    if hidden:
        if not config.ties_embeddings and Part.HEAD not in parts:
            hidden.append(Part.HEAD)
        whole = parts.pop(Part.DENSE)
        total = sum(counted[part] for part in (Part.DENSE, *hidden))
        for part in (Part.DENSE, *hidden):
            parts[part] += whole.scaled(counted[part] / total)
        # Experts are the most widely shared, so a floor takes it all for them.
        least[Part.EXPERTS] += least.pop(Part.DENSE)
    return dict(parts), {} if Part.TABLES in hidden else least


def _from_shape(config: Config, elements: Elements) -> dict[Part, Size]:
    parts = {part: Size(floats=count) for part, count in elements.parts.items()}
    if not config.quantization:
        return parts
    settings = str(config.quantization).lower()
    per_byte = 2 if any(sign in settings for sign in ("fp4", "4bit", "bits': 4")) else 1
    if config.text.get("expert_dtype") == "fp4":  # DeepSeek-V4, whose other layers are fp8
        dense_per_byte, per_byte = 1, 2
    else:
        dense_per_byte = per_byte
    for part in (Part.EXPERTS, Part.DRAFT, Part.TABLES):
        parts[part] = Size(packed=elements.parts[part] // per_byte)
    if config.quantization.get("quant_method") != "mxfp4":  # which packs only experts
        parts[Part.DENSE] = Size(packed=elements.parts[Part.DENSE] // dense_per_byte)
    return parts


def _from_file_sizes(config: Config, elements: Elements, file_bytes: int) -> dict[Part, Size]:
    parts = _from_shape(config, elements)
    whole = sum(parts.values(), Size())
    # Many a config says float32 of files that were since halved.
    is_float32 = config.dtype == "float32" and file_bytes > whole.at(3)
    factor = file_bytes / max(1, whole.at(4 if is_float32 else 2))
    return {part: size.scaled(factor) for part, size in parts.items()}


def _least_in_unread_files(
    by_size: Mapping[Part, Size], by_shape: Mapping[Part, Size]
) -> dict[Part, Size]:
    """Half, as they may be float32 whatever the config claims; less if they hold a model twice."""
    loaded = (sum((parts[part] for part in ALWAYS_LOADED), Size()) for parts in (by_size, by_shape))
    most_shared = Part.EXPERTS if by_shape[Part.EXPERTS].at(2) else Part.DENSE
    return {most_shared: min(loaded, key=lambda size: size.at(2)).scaled(0.5 - SKIPPED_SHARE)}
