"""Describe the pages that layers need in the KV pool, and how vLLM groups them into blocks."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from entrypoint.engines.vllm.memory.kv_pool import Group, PageKind
from entrypoint.model.facts import Layer
from entrypoint.util.units import ceil_div, round_up

ALL, ENCODER, STATE = PageKind("all"), PageKind("encoder"), PageKind("state")
# Groups have as many layers as the rarest page has. If the commonest page has less than this many
# times that number, groups take its count instead, and the others are padded.
PADS_UP_TO = 1.5
# The rest describe DeepSeek-V4's pages, and come from vLLM 0.32's models/deepseek_v4.
COMPRESSED_BLOCK, WINDOW_BLOCK = 256, 64
COMPRESSED_ENTRY = 584  # These bytes hold 448 fp8 elements, their scales, and 64 bfloat16 elements.
COMPRESSED_ALIGNMENT = 576
# The compressor with this ratio reads two runs of tokens at once. The other compressor reads one.
OVERLAPPING = 4
# The tokens in a block of a compressor's state depend on whether it overlaps.
COMPRESSOR_BLOCKS = {True: 4, False: 8}


class Page(NamedTuple):
    """A page is one layer's part of a block. It holds `tokens` tokens in `size` bytes."""

    kind: PageKind
    tokens: int
    size: int


class BlockLayout(NamedTuple):
    """A layout gives the size of a block, and how many groups of layers there are of each kind."""

    block_bytes: int
    groups: Counter[Group]


def kind_of(layer: Layer) -> PageKind:
    if not layer.window:
        return ALL
    return PageKind("chunk" if layer.chunked else "window", layer.window)


def compressed_pages(layer: Layer) -> Iterator[Page]:
    """Yield a DeepSeek-V4 layer's pages: its window, compressed entries and compressor states."""

    def page(kind: PageKind, tokens: int, size: int) -> Page:
        return Page(kind, tokens, round_up(size, COMPRESSED_ALIGNMENT))

    yield page(kind_of(layer), WINDOW_BLOCK, WINDOW_BLOCK * COMPRESSED_ENTRY)
    if not layer.compression:
        return
    overlaps = layer.compression == OVERLAPPING
    runs, block = 1 + overlaps, COMPRESSOR_BLOCKS[overlaps]
    compressed = [(COMPRESSED_ENTRY, layer.key_dim)]
    if layer.index_bytes:  # The indexer keeps about one byte for each element.
        compressed.append((layer.index_bytes, layer.index_bytes))
    for entry, width in compressed:
        yield page(ALL, COMPRESSED_BLOCK, COMPRESSED_BLOCK * entry // layer.compression)
        # The compressor's state is a value and a score for each element, both in float32.
        yield page(PageKind("window", runs * layer.compression), block, block * runs * width * 8)


def packed(pages: Counter[Page]) -> BlockLayout:
    """Lay out blocks that hold one page of every layer that keeps all tokens.

    Pages of other kinds fill blocks of that same size.
    """
    sizes = _sizes(pages)
    keeping_all = sum(size for group, size in sizes.items() if group.kind == ALL)
    block_bytes = keeping_all or max(sizes.values(), default=0)
    counts = {group: ceil_div(size, block_bytes) for group, size in sizes.items()}
    return BlockLayout(block_bytes, Counter(counts))


def padded(pages: Counter[Page]) -> BlockLayout:
    """Lay out blocks whose pages all grow to one size, in groups of equally many layers."""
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
    """Lay out blocks that waste no byte, so that no cache manager can need less."""
    sizes = _sizes(pages)
    unit = math.gcd(*sizes.values())
    return BlockLayout(unit, Counter({group: size // unit for group, size in sizes.items()}))


def _sizes(pages: Counter[Page]) -> Counter[Group]:
    """Return the total bytes of the pages of each kind and number of tokens."""
    sizes: Counter[Group] = Counter()
    for page, count in pages.items():
        sizes[Group(page.kind, page.tokens)] += page.size * count
    return sizes
