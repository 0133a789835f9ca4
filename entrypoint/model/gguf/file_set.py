"""Read a GGUF's splits as one header, add up its weights, and describe a multimodal projector."""

from collections import Counter

from entrypoint.core import codes
from entrypoint.model.facts import Encoder
from entrypoint.model.files import ModelFiles, fault, listed, missing
from entrypoint.model.gguf.header import Header, read_header
from entrypoint.model.gguf.tensor_types import TYPES
from entrypoint.model.splits import sibling_splits

# An encoder that merges patches takes an image of any size. In Qwen-VL, an image becomes at most
# this many tokens.
LARGEST_IMAGE_TOKENS = 4096
USUAL_MERGE = 2  # Qwen-VL merges a square of this many patches a side into one token.
# For these types, `projection_dim` holds the encoder's own projection and not the text model's
# width, because their converters wrote it that way.
OLDEST_PROJECTORS = {"mlp", "ldp", "ldpv2", "resampler", "adapter"}


def read_splits(files: ModelFiles, name: str) -> Header:
    """Return the first split's keys with the tensors of all splits. Refuse if one is missing."""
    first = _read_one(files, name)
    count = first.keys.get("split.count", 1)
    if not isinstance(count, int) or count <= 1:
        return first
    names = sibling_splits(name)
    if len(names) != count or name != names[0]:
        message = f"{files.path(name)} is one of {count} splits, but is not named as the first"
        fix = f"name the splits NAME-00001-of-{count:05}.gguf and onwards, and pass the first"
        raise fault(codes.MODEL_SHARD_MISSING, message, fix)
    if absent := [split for split in names if files.size(split) is None]:
        message = f"{files.path(name)} lacks {len(absent)} of its {count} splits: {listed(absent)}"
        raise fault(codes.MODEL_SHARD_MISSING, message, "download them into the same folder")
    tensors, types = dict(first.tensors), dict(first.types)
    for split in names[1:]:
        header = _read_one(files, split)
        tensors |= header.tensors
        types |= header.types
    return Header(first.keys, tensors, types)


def _read_one(files: ModelFiles, name: str) -> Header:
    size = files.size(name)
    if size is None:
        raise missing(files.path(name))
    with files.open(name) as file:
        return read_header(file, size, files.path(name))


def weight_bytes(header: Header) -> int:
    return sum(size for _, size in header.tensors.values())


def matrix_bytes(header: Header) -> dict[str, int]:
    """Return the bytes of the weights that take part in matrix multiplications, by tensor type.

    The input embedding is only looked up, so it counts only if it is also the output layer.
    """
    output = "output.weight" if "output.weight" in header.tensors else "token_embd.weight"
    sizes: Counter[str] = Counter()
    for name, (dimensions, size) in header.tensors.items():
        is_matrix = len(dimensions) > 1 and (name.startswith("blk.") or name == output)
        if is_matrix and header.types[name] in TYPES:
            sizes[TYPES[header.types[name]][0]] += size
    return dict(sizes)


def projector_types(projector: Header) -> tuple[str, ...]:
    """Return a projector's types.

    llama.cpp reads the keys for vision and audio only if the common key is absent.
    """
    if common := projector.keys.get("clip.projector_type"):
        return (str(common),)
    keys = ("clip.vision.projector_type", "clip.audio.projector_type")
    return tuple(str(projector.keys[key]) for key in keys if key in projector.keys)


def text_width(projector: Header) -> int | None:
    """Return the hidden size of the model that a projector was made for, or None if unknown."""
    width, types = projector.keys.get("clip.vision.projection_dim"), projector_types(projector)
    is_stated = types and not set(types) & OLDEST_PROJECTORS
    return width if is_stated and isinstance(width, int) and width else None


def encoder_of(projector: Header, image_tokens: int | None = None) -> Encoder | None:
    """Return the shape of a projector's vision encoder, or None if the header states none."""

    def number(key: str) -> int:
        value = projector.keys.get(f"clip.vision.{key}")
        return value if isinstance(value, int) and 0 < value < 2**20 else 0

    if not (number("patch_size") and number("embedding_length")):
        return None
    patches = (number("image_size") // number("patch_size")) ** 2
    is_qwen = "qwen" in str(projector.keys.get("clip.projector_type"))
    if merge := number("spatial_merge_size") or (USUAL_MERGE if is_qwen else 0):
        patches = (image_tokens or LARGEST_IMAGE_TOKENS) * merge**2
    widths = number("embedding_length"), number("feed_forward_length")
    return Encoder(patches, *widths, number("attention.head_count"))
