"""A worker's pool of KV blocks: from bytes to blocks, and from blocks to tokens."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from entrypoint.util.units import ceil_div, largest

Keeps = Literal["all", "window", "chunk", "encoder", "state"]


class PageKind(NamedTuple):
    """What a layer keeps of a request."""

    keeps: Keeps
    span: int = 0  # of a window or a chunk


class Group(NamedTuple):
    kind: PageKind
    block_tokens: int


@dataclass(frozen=True)
class Cache:
    """Layers form groups, and a block serves one group."""

    block_tokens: int
    block_bytes: int
    groups: Mapping[Group, int]  # and how many there are of each
    batched: int
    in_flight: int  # tokens that a window holds beyond itself
    state_blocks: int
    held_back: int

    def blocks_for(self, tokens: int) -> int:
        return sum(count * self._blocks(group, tokens) for group, count in self.groups.items())

    def _blocks(self, group: Group, tokens: int) -> int:
        span, block = group.kind.span, group.block_tokens
        match group.kind.keeps:
            case "all":
                return ceil_div(tokens, block)
            case "window":  # it need not start where a block does
                return ceil_div(min(span - 1 + self.in_flight, tokens), block) + 1
            case "chunk":
                return ceil_div(min(span + self.in_flight, tokens), block)
            case "encoder":
                return ceil_div(self.batched, block)
            case "state":
                return self.state_blocks

    def bytes_for(self, tokens: int, requests: int = 1) -> int:
        return (requests * self.blocks_for(tokens) + self.held_back) * self.block_bytes

    def longest(self, size: int, most: int) -> int:
        return largest(most, self.block_tokens, lambda tokens: self.bytes_for(tokens) <= size)

    def concurrency(self, blocks: int, length: int) -> float:
        return blocks / self.blocks_for(length)

    def tokens(self, blocks: int, length: int) -> int:
        """As vLLM logs it."""
        return blocks * length // self.blocks_for(length)

    @property
    def token_bytes(self) -> int:
        return sum(
            count * self.block_bytes // group.block_tokens
            for group, count in self.groups.items()
            if group.kind.keeps not in ("state", "encoder")
        )
