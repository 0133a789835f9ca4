"""llama-server's answers to `fit`. GPUs hold a model only with no layer spilt to the host."""

from dataclasses import replace

from entrypoint.core.edits import SetFlag
from entrypoint.engines.fit_types import Capacity, Demand, Fitter, Given
from entrypoint.engines.llama.arguments.grammar import LlamaDraft, sets_context
from entrypoint.engines.llama.certainty import is_laid_out, unsized_by
from entrypoint.engines.llama.memory import checks
from entrypoint.engines.llama.memory.footprint import GPU_MARGIN, footprint
from entrypoint.engines.llama.memory.host_shares import host_budget
from entrypoint.engines.llama.memory.layout import CELL_STEP, HALVED_CACHE, Layout, layout_of
from entrypoint.engines.llama.memory.placement import (
    ALL_LAYERS,
    GPU_CONTEXT,
    asked_layers,
    is_placed_by_user,
    within_share,
)
from entrypoint.model.facts import Gguf
from entrypoint.util.units import largest, round_up

COUNTS = (1, 2, 3, 4, 6, 8)
ERROR = GPU_CONTEXT  # a card's total has yet to lose the process's own context


def _given(draft: LlamaDraft) -> Given:
    assert draft.model is not None
    listed = draft.args.text("--tensor-split", "--device")
    context = layout_of(draft, draft.model).context if sets_context(draft) else None
    return Given(draft.model.context, context, len(listed.split(",")) if listed else None)


def _unspilt(draft: LlamaDraft, model: Gguf) -> Layout:
    layout = layout_of(draft, model)
    layers = asked_layers(draft)
    placement = replace(
        layout.placement,
        devices=tuple(within_share(draft, gpu) for gpu in layout.placement.devices),
        offloaded=ALL_LAYERS if layers is None else layers,
    )
    return replace(layout, placement=placement)


def _spare(draft: LlamaDraft, layout: Layout) -> int:
    """On the fullest GPU. Left to itself, --fit balances them and keeps a margin on each."""
    rooms = [(gpu.limit or 0) - gpu.total for gpu in footprint(layout, None).gpus]
    if is_placed_by_user(draft):
        return min(rooms)
    return sum(rooms) // len(rooms) - GPU_MARGIN


def _flags(draft: LlamaDraft, demand: Demand) -> list[SetFlag] | None:
    assert draft.model is not None
    layout, flags = _unspilt(draft, draft.model), []
    if demand.requests > (layout.slots if draft.args.has("--parallel") else 1):
        flags.append(SetFlag("--parallel", demand.requests))
        layout = _unspilt(draft.changed(*flags), draft.model)

    def sized(context: int) -> Layout:
        return replace(
            layout, pool=round_up(context, CELL_STEP) * max(layout.streams, demand.requests)
        )

    is_set = sets_context(draft) and layout.context == demand.least
    chosen = layout if is_set and _requests(layout) >= demand.requests else sized(demand.least)
    if layout.placement.uses_gpu:
        if _spare(draft, chosen) < 0:
            return None
        if not demand.is_fixed:
            longest = largest(demand.most, CELL_STEP, lambda n: _spare(draft, sized(n)) >= ERROR)
            chosen = sized(max(demand.least, longest))
    return flags if chosen is layout else [SetFlag("--ctx-size", chosen.pool), *flags]


def _requests(layout: Layout) -> int:
    return min(layout.slots, layout.streams * (layout.cells // layout.context))


def _capacity(draft: LlamaDraft, _requests_wanted: int) -> Capacity | None:
    """Its cache is allocated whole, however many requests come."""
    assert draft.model is not None
    layout, held = _unspilt(draft, draft.model), checks.budget(draft)
    if layout.placement.uses_gpu:
        spare = _spare(draft, layout)
    elif footprint(layout, host_budget(draft, layout)).fits_host():
        spare = ERROR
    else:
        return None
    reason = unsized_by(draft)
    known = is_laid_out(draft, draft.model).unless(reason, f"{reason} is not sized")
    return Capacity(
        context=held.context if held else layout.context,
        requests=_requests(layout) if spare >= 0 else 0,
        split="layers" if len(layout.placement.devices) > 1 else "",
        is_close=spare < ERROR,
        doubt=None if known.yes else known.basis,
    )


FITTER = Fitter(COUNTS, "--ctx-size", HALVED_CACHE, _given, _flags, _capacity)
