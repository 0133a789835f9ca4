"""llama-server's --fit measures the GPUs for itself. We steer it, and predict what it will do."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from entrypoint.core import codes
from entrypoint.core.edits import SetFlag
from entrypoint.core.finding import Finding, change
from entrypoint.engines.llama.arguments.grammar import LlamaDraft, sets_context
from entrypoint.engines.llama.install.features import fit_is_on, is_router, lists
from entrypoint.engines.llama.memory.footprint import GPU_MARGIN, footprint
from entrypoint.engines.llama.memory.layout import CELL_STEP, Layout, layout_of
from entrypoint.engines.llama.memory.placement import (
    GPU_CONTEXT,
    MOVES_TENSORS,
    Placement,
    asked_layers,
    devices_in_use,
    share_on,
)
from entrypoint.machine.facts import Gpu
from entrypoint.model.facts import Gguf
from entrypoint.rules.gpu_shares import Share
from entrypoint.util.units import MIB, human, largest

FIT_CONTEXT = 4096  # the default of --fit-ctx


def steer_fit(draft: LlamaDraft) -> Iterator[Finding]:
    args, settings, devices = draft.args, draft.request.settings, devices_in_use(draft)
    if not (devices and fit_is_on(draft) and lists(draft, "--fit-ctx")) or is_router(draft):
        return
    minimum = settings.min_context or 0
    if minimum > FIT_CONTEXT and not sets_context(draft) and not args.has("--fit-ctx"):
        flag = SetFlag("--fit-ctx", minimum)
        message = f"{flag}: llama-server fits the model to the GPU, and keeps PREFLIGHT_MIN_CONTEXT"
        yield change(codes.OFFLOAD_STEERED, message, flag, minimum=minimum)
    shares = [share_on(draft, gpu) for gpu in devices]
    left = [_beyond_share(gpu, share) for gpu, share in zip(devices, shares, strict=True)]
    if max(left) > GPU_MARGIN and not args.has("--fit-target"):
        share = min(filter(None, shares))
        flag = SetFlag("--fit-target", ",".join(str(size // MIB) for size in left))
        message = f"{flag}: {share.origin} gives this start {human(share.size)} of each GPU"
        yield change(codes.OFFLOAD_STEERED, message, flag, share=share.size)


def _beyond_share(gpu: Gpu, share: Share | None) -> int:
    """What --fit must leave free."""
    if share is None:
        return GPU_MARGIN
    return max(GPU_MARGIN, (gpu.free_bytes or 0) - share.size + GPU_CONTEXT)


def predicted(draft: LlamaDraft, model: Gguf) -> Layout:
    """As --fit leaves it: less context, then experts on the host, then fewer layers."""
    layout, args = layout_of(draft, model), draft.args
    if not (fit_is_on(draft) and layout.placement.uses_gpu):
        return layout
    margins = _margins(draft, len(layout.placement.devices))

    def fits(trial: Layout) -> bool:
        gpus = footprint(trial, None).gpus
        room = sum(device.free_bytes or 0 for device in trial.placement.devices)
        return not gpus or sum(gpu.total for gpu in gpus) + sum(margins) <= room

    if not sets_context(draft):
        least = min(layout.pool, (args.integer("--fit-ctx") or FIT_CONTEXT) * layout.streams)
        step = CELL_STEP * layout.streams
        pool = largest(layout.pool, step, lambda tokens: fits(replace(layout, pool=tokens)))
        layout = replace(layout, pool=max(least, pool))
    is_split = len(margins) > 1 and args.has("--tensor-split")
    if asked_layers(draft) is not None or is_split or args.has(*MOVES_TENSORS):
        return layout
    layout = spilled(layout, fits)
    return replace(layout, placement=balanced(layout))


def _margins(draft: LlamaDraft, count: int) -> list[int]:
    targets = [int(n) * MIB for n in re.findall(r"\d{1,9}", draft.args.text("--fit-target") or "")]
    return targets * count if len(targets) == 1 else [*targets, *[GPU_MARGIN] * count][:count]


def spilled(layout: Layout, fits: Callable[[Layout], bool]) -> Layout:
    """With as little on the host as `fits` allows: experts first, then whole layers."""
    blocks = layout.placement.blocks

    def placed(offloaded: int, host_experts: int) -> Layout:
        placement = replace(layout.placement, offloaded=offloaded, host_experts=host_experts)
        return replace(layout, placement=placement)

    host_experts = 0
    if any(layer.experts for layer in layout.model.layers):
        host_experts = blocks - largest(blocks, 1, lambda n: fits(placed(blocks + 1, blocks - n)))
    return placed(largest(blocks + 1, 1, lambda n: fits(placed(n, host_experts))), host_experts)


def balanced(layout: Layout) -> Placement:
    """Layer counts that fill the GPUs evenly. Layers differ in size, the output layer most."""
    placement = layout.placement
    devices = placement.devices
    if len(devices) < 2 or placement.offloaded == 0:
        return replace(placement, shares=(0.0,) * len(devices))

    def tightest(counts: Sequence[float]) -> list[int]:
        gpus = footprint(
            replace(layout, placement=replace(placement, shares=tuple(counts))), None
        ).gpus
        return sorted((gpu.limit or 0) - GPU_MARGIN - gpu.total for gpu in gpus)

    homes = replace(placement, shares=()).homes
    counts = [float(homes.count(index)) for index in range(len(devices))]
    while (now := tightest(counts)) and now[0] < 0 < sum(now):
        moves = (
            [count - (n == source) + (n == target) for n, count in enumerate(counts)]
            for source in range(len(devices))
            for target in range(len(devices))
            if source != target and counts[source] > 1
        )
        best = max(moves, key=tightest, default=counts)
        if tightest(best) <= now:
            break
        counts = best
    return replace(placement, shares=tuple(counts))
