"""vLLM's KV cache arithmetic: from bytes to blocks, and from blocks to tokens."""

from collections import Counter
from dataclasses import dataclass

from entrypoint.engines.vllm import traits
from entrypoint.engines.vllm.derived import element_bytes, on_cpu
from entrypoint.engines.vllm.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.topology import topology_of
from entrypoint.model.facts import Checkpoint, Layer
from entrypoint.units import ceil_div, largest, round_up

GPU_BLOCK, CPU_BLOCK = 16, 128
FULL, STATE = 0, -1  # a group's kind; any other number is its window
PADS_UP_TO = 1.5  # a bucket less than this many times the smallest is not split
PLAIN_KV_DTYPES = {
    "auto": None,
    "float16": 2,
    "bfloat16": 2,
    "fp8": 1,
    "fp8_e4m3": 1,
    "fp8_e5m2": 1,
}


@dataclass(frozen=True)
class Cache:
    """One worker's pool. Layers form groups of equal size, and a block serves one group."""

    block_tokens: int
    block_bytes: int
    groups: tuple[int, ...]
    in_flight: int  # tokens that a window holds beyond itself
    state_blocks: int
    held_back: int

    def blocks_for(self, tokens: int) -> int:
        def blocks(kind: int) -> int:
            if kind == FULL:
                return ceil_div(tokens, self.block_tokens)
            if kind == STATE:
                return self.state_blocks
            return ceil_div(min(kind - 1 + self.in_flight, tokens), self.block_tokens) + 1

        return sum(map(blocks, self.groups))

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
        return sum(kind != STATE for kind in self.groups) * self.block_bytes // self.block_tokens


def is_modelled(draft: VllmDraft, model: Checkpoint) -> bool:
    """Whether the arithmetic here is what this start will do."""
    odd = draft.args.has("--decode-context-parallel-size", "--kv-cache-dtype-skip-layers")
    quantised_in_file = model.kv_quantised and not draft.args.has("--kv-cache-dtype")
    plain = (draft.args.text("--kv-cache-dtype") or "auto") in PLAIN_KV_DTYPES
    return model.exact and plain and not odd and not quantised_in_file


def cache_of(
    draft: VllmDraft, model: Checkpoint, batched: int, *, by_window: bool = False
) -> Cache:
    """`by_window` assumes the thriftiest manager, for a bound that holds on any version."""
    args, release, topology = draft.args, release_of(draft), topology_of(draft)
    element = element_bytes(draft, model)
    kv_element = PLAIN_KV_DTYPES.get(args.text("--kv-cache-dtype") or "auto", 1) or element

    def token_bytes(layer: Layer) -> int:
        return (
            max(1, layer.kv_heads // topology.tp) * (layer.key_dim + layer.value_dim) * kv_element
        )

    def state_bytes(layer: Layer) -> int:
        wide = (
            model.ssm_float32 or on_cpu(draft) or args.text("--mamba-ssm-cache-dtype") == "float32"
        )
        return (
            layer.conv_state * element + layer.ssm_state * (4 if wide else element)
        ) // topology.tp

    attention = [layer for layer in model.layers if layer.kv_heads]
    states = [layer for layer in model.layers if layer.recurrent]
    windows = by_window or _frees_outside_windows(draft)
    buckets = Counter((layer.window or FULL) if windows else FULL for layer in attention)
    buckets.update([STATE] * len(states))
    per_token = max(map(token_bytes, attention), default=0)
    per_state = max(map(state_bytes, states), default=0)
    block = _block_tokens(draft, model)
    if per_token and per_state:  # the attention block grows until its page holds one state
        block = max(block, round_up(ceil_div(per_state, per_token), block))
    fewest, most = min(buckets.values(), default=1), max(buckets.values(), default=1)
    group = most if most < fewest * PADS_UP_TO else fewest
    stage_share = ceil_div(len(model.layers), topology.pp)
    overlaps = (
        release.has(traits.TWO_BATCHES_IN_FLIGHT).likely
        and not on_cpu(draft)
        and args.switch("--async-scheduling") is not False
    )
    caches_states = (
        args.switch("--enable-prefix-caching") is not False
        and release.has(traits.CACHES_STATES).likely
    )
    return Cache(
        block_tokens=block,
        block_bytes=max(per_token * block, per_state)
        * ceil_div(group * stage_share, len(model.layers)),
        groups=tuple(
            kind for kind, count in buckets.items() for _ in range(ceil_div(count, group))
        ),
        in_flight=batched * (1 if by_window else max(topology.pp, 2 if overlaps else 1)),
        state_blocks=2 if caches_states and not by_window else 1,
        held_back=int(release.has(traits.NULL_BLOCK).likely or on_cpu(draft)) if buckets else 0,
    )


def _frees_outside_windows(draft: VllmDraft) -> bool:
    release = release_of(draft)
    turned_off = (
        draft.args.switch("--disable-hybrid-kv-cache-manager") or topology_of(draft).kv_connector
    )
    supported = release.has(
        traits.CPU_HYBRID_MANAGER if on_cpu(draft) else traits.HYBRID_MANAGER
    ).likely
    return supported and not turned_off and not draft.args.switch("--disable-sliding-window")


def _block_tokens(draft: VllmDraft, model: Checkpoint) -> int:
    release, given = release_of(draft), draft.args.integer("--block-size")
    if on_cpu(draft) and any(layer.latent for layer in model.layers):
        return GPU_BLOCK  # its MLA kernel takes no other
    if given and given > 0:
        return given
    has_ipex = any(name.startswith("intel") for name in release.install.plugins or ())
    is_wide = release.has(traits.CPU_WIDE_BLOCKS).likely or (
        has_ipex and release.has(traits.CPU_WIDE_BLOCKS_WITH_IPEX).likely
    )
    return CPU_BLOCK if on_cpu(draft) and is_wide else GPU_BLOCK
