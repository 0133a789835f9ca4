"""What each layer asks of the KV pool, and how vLLM groups those pages into blocks."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from entrypoint.engines.vllm.memory.kv_pool import Group, PageKind
from entrypoint.model.facts import Layer
from entrypoint.util.units import ceil_div, round_up

ALL, ENCODER, STATE = PageKind("all"), PageKind("encoder"), PageKind("state")
PADS_UP_TO = 1.5  # a bucket less than this many times the smallest is not split
# DeepSeek-V4's pages, from vLLM 0.32's models/deepseek_v4.
COMPRESSED_BLOCK, WINDOW_BLOCK = 256, 64
COMPRESSED_ENTRY = 584  # bytes: 448 in fp8 with their scales, and 64 in bfloat16
COMPRESSED_ALIGNMENT = 576
OVERLAPPING = 4  # this compressor reads two runs of tokens at once, and the other one
COMPRESSOR_BLOCKS = {True: 4, False: 8}  # by whether it overlaps


class Page(NamedTuple):
    """One layer's part of a block."""

    kind: PageKind
    tokens: int
    size: int


class BlockLayout(NamedTuple):
    block_bytes: int
    groups: Counter[Group]


def kind_of(layer: Layer) -> PageKind:
    if not layer.window:
        return ALL
    return PageKind("chunk" if layer.chunked else "window", layer.window)


def compressed_pages(layer: Layer) -> Iterator[Page]:
    """A window of plain entries, the compressed ones, and the state of what compresses them."""

    def page(kind: PageKind, tokens: int, size: int) -> Page:
        return Page(kind, tokens, round_up(size, COMPRESSED_ALIGNMENT))

    yield page(kind_of(layer), WINDOW_BLOCK, WINDOW_BLOCK * COMPRESSED_ENTRY)
    if not layer.compression:
        return
    overlaps = layer.compression == OVERLAPPING
    runs, block = 1 + overlaps, COMPRESSOR_BLOCKS[overlaps]
    compressed = [(COMPRESSED_ENTRY, layer.key_dim)]
    if layer.index_bytes:  # about a byte for each element
        compressed.append((layer.index_bytes, layer.index_bytes))
    for entry, width in compressed:
        yield page(ALL, COMPRESSED_BLOCK, COMPRESSED_BLOCK * entry // layer.compression)
        # A value and a score for each element, in float32.
        yield page(PageKind("window", runs * layer.compression), block, block * runs * width * 8)


def packed(pages: Counter[Page]) -> BlockLayout:
    """A block holds a page of every layer that keeps all; other kinds fill blocks of that size."""
    sizes = _sizes(pages)
    keeping_all = sum(size for group, size in sizes.items() if group.kind == ALL)
    block_bytes = keeping_all or max(sizes.values(), default=0)
    counts = {group: ceil_div(size, block_bytes) for group, size in sizes.items()}
    return BlockLayout(block_bytes, Counter(counts))


def padded(pages: Counter[Page]) -> BlockLayout:
    """Pages grow to one size, and layers form groups of one count."""
    if len({page.kind for page in pages}) <= 1:
        return packed(pages)
    widest = max(page.size for page in pages)
    fewest, most = min(pages.values()), max(pages.values())
    layers = most if most < fewest * PADS_UP_TO else fewest
    groups: Counter[Group] = Counter()
    for page, count in pages.items():
        stretch = 1 if widest % page.size else widest // page.size
        groups[Group(page.kind, page.tokens * stretch)] += ceil_div(count, layers)
    return BlockLayout(widest * layers, groups)


def unpadded(pages: Counter[Page]) -> BlockLayout:
    """No byte is wasted, so no manager can need less."""
    sizes = _sizes(pages)
    unit = math.gcd(*sizes.values())
    return BlockLayout(unit, Counter({group: size // unit for group, size in sizes.items()}))


def _sizes(pages: Counter[Page]) -> Counter[Group]:
    sizes: Counter[Group] = Counter()
    for page, count in pages.items():
        sizes[Group(page.kind, page.tokens)] += page.size * count
    return sizes
