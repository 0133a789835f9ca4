"""Convert between bytes, blocks and tokens in one worker's pool of KV blocks."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from entrypoint.util.units import ceil_div, largest

Keeps = Literal["all", "window", "chunk", "encoder", "state"]


class PageKind(NamedTuple):
    """The kind of a page says which part of a request a layer keeps."""

    keeps: Keeps
    span: int = 0  # This is the length of a window or a chunk, in tokens.


class Group(NamedTuple):
    """A group is a set of layers that keep the same part of a request, and share their blocks."""

    kind: PageKind
    block_tokens: int


class Cache(NamedTuple):
    """This is the layout of one worker's KV cache. Each block serves one group of layers."""

    block_tokens: int
    block_bytes: int
    groups: Mapping[Group, int]  # This counts the groups of each kind.
    batched: int  # A batch has this many tokens.
    in_flight: int  # A window holds this many tokens beyond its span while batches run.
    state_blocks: int  # A request holds this many blocks in each recurrent group.
    held_back: int  # vLLM keeps this many blocks from requests.

    def blocks_for(self, tokens: int) -> int:
        """Return the blocks that one request of this many tokens needs, over all groups."""
        return sum(count * self._blocks(group, tokens) for group, count in self.groups.items())

    def _blocks(self, group: Group, tokens: int) -> int:
        span, block = group.kind.span, group.block_tokens
        match group.kind.keeps:
            case "all":
                return ceil_div(tokens, block)
            case "window":  # A window may start inside a block, so it needs one more.
                return ceil_div(min(span - 1 + self.in_flight, tokens), block) + 1
            case "chunk":
                return ceil_div(min(span + self.in_flight, tokens), block)
            case "encoder":
                return ceil_div(self.batched, block)
            case "state":
                return self.state_blocks

    def bytes_for(self, tokens: int, requests: int = 1) -> int:
        """Return the size of the smallest cache that holds these requests of `tokens` each."""
        return (requests * self.blocks_for(tokens) + self.held_back) * self.block_bytes

    def longest(self, size: int, most: int) -> int:
        """Return the longest context, up to `most`, that fits in `size` bytes, or else 0."""
        return largest(most, self.block_tokens, lambda tokens: self.bytes_for(tokens) <= size)

    def concurrency(self, blocks: int, length: int) -> float:
        """Return how many requests of `length` tokens fit in these blocks."""
        return blocks / self.blocks_for(length)

    def tokens(self, blocks: int, length: int) -> int:
        """Return the capacity of these blocks in tokens, as vLLM computes it for its log."""
        return blocks * length // self.blocks_for(length)

    @property
    def token_bytes(self) -> int:
        """Return the bytes that one token takes in all the layers that cache tokens."""
        return sum(
            count * self.block_bytes // group.block_tokens
            for group, count in self.groups.items()
            if group.kind.keeps not in ("state", "encoder")
        )
