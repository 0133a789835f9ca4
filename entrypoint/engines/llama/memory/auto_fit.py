"""Steer llama-server's --fit, which measures the GPUs itself, and predict what it will do."""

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

FIT_CONTEXT = 4096  # This is the default of --fit-ctx.


def steer_fit(draft: LlamaDraft) -> Iterator[Finding]:
    """Pass the minimum context to --fit as --fit-ctx, and a share of a GPU as --fit-target."""
    args, settings, devices = draft.args, draft.request.settings, devices_in_use(draft)
    if not (devices and fit_is_on(draft) and lists(draft, "--fit-ctx")) or is_router(draft):
        return
    minimum = settings.min_context or 0
    if minimum > FIT_CONTEXT and not sets_context(draft) and not args.has("--fit-ctx"):
        flag = SetFlag("--fit-ctx", minimum)
        message = f"{flag}: --fit must not cut the context below PREFLIGHT_MIN_CONTEXT"
        yield change(
            codes.OFFLOAD_STEERED, message, flag, about="PREFLIGHT_MIN_CONTEXT", minimum=minimum
        )
    shares = [share_on(draft, gpu) for gpu in devices]
    to_leave_free = [_beyond_share(gpu, share) for gpu, share in zip(devices, shares, strict=True)]
    if max(to_leave_free) > GPU_MARGIN and not args.has("--fit-target"):
        share = min(filter(None, shares))
        flag = SetFlag("--fit-target", ",".join(str(size // MIB) for size in to_leave_free))
        message = f"{flag}: {share.origin} gives this start {human(share.size)} of each GPU"
        yield change(codes.OFFLOAD_STEERED, message, flag, about=share.origin, share=share.size)


def _beyond_share(gpu: Gpu, share: Share | None) -> int:
    """Return the bytes that --fit must leave free on a GPU to keep within the share."""
    if share is None:
        return GPU_MARGIN
    return max(GPU_MARGIN, (gpu.free_bytes or 0) - share.size + GPU_CONTEXT)


def predicted(draft: LlamaDraft, model: Gguf) -> Layout:
    """Return the layout as --fit will leave it.

    --fit first shortens the context, then moves experts to the host, and then offloads fewer
    layers.
    """
    layout, args = layout_of(draft, model), draft.args
    if not (fit_is_on(draft) and layout.placement.uses_gpu):
        return layout
    margins = _margins(draft, len(layout.placement.devices))

    def fits(trial: Layout) -> bool:
        gpus = footprint(trial, None).gpus
        free = sum(device.free_bytes or 0 for device in trial.placement.devices)
        return not gpus or sum(gpu.total for gpu in gpus) + sum(margins) <= free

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
    """Return the bytes that --fit leaves free on each of `count` GPUs."""
    given = draft.args.text("--fit-target") or ""
    targets = [int(mib) * MIB for mib in re.findall(r"\d{1,9}", given)]
    return targets * count if len(targets) == 1 else [*targets, *[GPU_MARGIN] * count][:count]


def spilled(layout: Layout, fits: Callable[[Layout], bool]) -> Layout:
    """Return the layout that puts the least on the host and still satisfies `fits`.

    Experts move to the host first, and then whole layers.
    """
    blocks = layout.placement.blocks

    def placed(offloaded: int, host_experts: int) -> Layout:
        placement = replace(layout.placement, offloaded=offloaded, host_experts=host_experts)
        return replace(layout, placement=placement)

    host_experts = 0
    if any(layer.experts for layer in layout.model.layers):
        gpu_experts = largest(blocks, 1, lambda count: fits(placed(blocks + 1, blocks - count)))
        host_experts = blocks - gpu_experts
    offloaded = largest(blocks + 1, 1, lambda count: fits(placed(count, host_experts)))
    return placed(offloaded, host_experts)


def balanced(layout: Layout) -> Placement:
    """Return the placement with a layer count for each GPU as its share.

    Layers differ in size, the output layer most of all, so a split by free memory can overfill one
    GPU. Layers are then moved one at a time for as long as that helps.
    """
    placement = layout.placement
    devices = placement.devices
    if len(devices) < 2 or placement.offloaded == 0:
        return replace(placement, shares=(0.0,) * len(devices))

    def spare_bytes(counts: Sequence[float]) -> list[int]:
        """Return the bytes that each GPU has left beyond its margin, the fullest GPU first."""
        gpus = footprint(
            replace(layout, placement=replace(placement, shares=tuple(counts))), None
        ).gpus
        return sorted((gpu.limit or 0) - GPU_MARGIN - gpu.total for gpu in gpus)

    homes = replace(placement, shares=()).homes
    counts = [float(homes.count(index)) for index in range(len(devices))]
    while (spare := spare_bytes(counts)) and spare[0] < 0 < sum(spare):
        moves = (
            [count - (index == source) + (index == target) for index, count in enumerate(counts)]
            for source in range(len(devices))
            for target in range(len(devices))
            if source != target and counts[source] > 1
        )
        best = max(moves, key=spare_bytes, default=counts)
        if spare_bytes(best) <= spare:
            break
        counts = best
    return replace(placement, shares=tuple(counts))
