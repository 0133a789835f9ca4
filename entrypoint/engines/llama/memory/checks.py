"""Judge the start as it now stands."""

from collections.abc import Iterator
from dataclasses import replace

from entrypoint.core import codes
from entrypoint.core.edits import DropFlag, Fix, SetFlag
from entrypoint.core.finding import Finding, error, info, warning
from entrypoint.core.plan import MemoryUse
from entrypoint.engines.llama.arguments.grammar import LlamaDraft
from entrypoint.engines.llama.arguments.modes import needs_whole_input
from entrypoint.engines.llama.certainty import is_laid_out, unsized_by
from entrypoint.engines.llama.install.facts import install_on
from entrypoint.engines.llama.install.features import fit_is_on
from entrypoint.engines.llama.memory.auto_fit import predicted
from entrypoint.engines.llama.memory.footprint import Footprint, footprint, with_margin
from entrypoint.engines.llama.memory.host_shares import host_budget, lean
from entrypoint.engines.llama.memory.layout import CELL_STEP, Layout, layout_of
from entrypoint.engines.llama.memory.placement import MOST_DEVICES, share_on
from entrypoint.machine.facts import Gpu
from entrypoint.rules import platform_fixes
from entrypoint.rules.context import check_chat_template
from entrypoint.rules.gpu_shares import check_share, held_by_others
from entrypoint.rules.resources import memory_budget
from entrypoint.util.units import MIB, counted, human, largest

DEFAULT_MODELS_MAX = 4
LEAST_PROCESS = 8 * MIB  # an idle server with a small vocabulary holds 9


def budget(draft: LlamaDraft) -> MemoryUse | None:
    if draft.model is None or unsized_by(draft):
        return None
    layout = predicted(draft, draft.model)
    held = footprint(layout, host_budget(draft, layout))
    fullest = max(held.gpus, key=lambda gpu: gpu.total / (gpu.limit or 1), default=held.host)
    fullest = replace(fullest, host=held.host.total)
    if needs_whole_input(draft):
        return replace(fullest, context=min(layout.context, layout.micro_batch))
    return fullest


def describe_model(draft: LlamaDraft) -> Iterator[Finding]:
    if model := draft.model:
        shape = f"{model.architecture}, {len(model.layers)} layers, {model.context:,} tokens"
        yield info(
            codes.MODEL,
            f"{model.name}: {shape}, {human(model.weights)}",
            layers=len(model.layers),
            context=model.context,
            weights=model.weights,
        )


def check_template(draft: LlamaDraft) -> Iterator[Finding]:
    return check_chat_template(draft, "--chat-template-file", "--chat-template", "--embeddings")


def check_context(draft: LlamaDraft) -> Iterator[Finding]:
    model = draft.model
    if model is None or draft.args.has("--rope-scaling", "--rope-scale", "--rope-freq-scale"):
        return
    layout = layout_of(draft, model)
    # Slots that share one pool can use more than one context between them.
    useful = model.context * layout.slots
    if draft.args.has("--ctx-size") and layout.pool > useful and model.has_cache:
        message = (
            f"{draft.args.find('--ctx-size')} is more than {counted(layout.slots, 'slot')} can use"
        )
        message += f": the model was trained on {model.context:,} tokens"
        yield warning(
            codes.CONTEXT_BEYOND_MODEL,
            message,
            Fix("pass ", SetFlag("--ctx-size", useful)),
            asked=layout.pool,
            allowed=useful,
        )


def check_memory(draft: LlamaDraft) -> Iterator[Finding]:
    if draft.model is None or unsized_by(draft):
        return
    layout = predicted(draft, draft.model)
    held = footprint(layout, host_budget(draft, layout))
    for place in (*held.gpus, held.host):
        yield place.finding
    for gpu in held.gpus:
        yield from _check_gpu(draft, layout, gpu)
        yield from _check_share(draft, layout, gpu)
    yield from _check_host(draft, layout, held)


def _smaller_context(draft: LlamaDraft, layout: Layout) -> Fix:
    small, room = lean(draft, layout), host_budget(draft, layout)
    pool = largest(layout.pool, CELL_STEP, lambda n: footprint(replace(small, pool=n), room).fits())
    return Fix("pass ", SetFlag("--ctx-size", pool), ", or ") if 0 < pool < layout.pool else Fix()


def _check_gpu(draft: LlamaDraft, layout: Layout, gpu: MemoryUse) -> Iterator[Finding]:
    if gpu.limit is None or gpu.total <= gpu.limit:
        return
    model = layout.model
    card = next(device for device in layout.placement.devices if device.name == gpu.place)
    companions = model.projector_weights or model.adapter_weights or layout.placement.expert_cache
    spills = card.unified or not gpu.place.startswith(("CUDA", "ROCm"))
    is_too_small = gpu.weights + gpu.kv_cache > (card.total or gpu.limit)
    fails = (
        is_laid_out(draft, model)
        .unless(not is_too_small, "the compute buffer is estimated")
        .unless(companions, "a projector, an adapter or an expert cache may be placed elsewhere")
        .unless(spills, "this device can spill into the host")
        .unless(install_on(draft.machine).wsl, "WSL lends a card the host's memory")
    )
    message = f"{gpu.place} would need {human(gpu.total)}, and has {human(gpu.limit)} free"
    message += held_by_others(card)
    fix = Fix(
        _smaller_context(draft, layout),
        "leave out ",
        DropFlag("--n-gpu-layers"),
        ", so that what fits is chosen",
    )
    if count := _cards_needed(layout, card):
        fix = Fix(fix, f", or use {count} such GPUs")
    numbers = {"needed": gpu.total, "free": gpu.limit, "gpus_needed": count}
    yield error(codes.MEMORY_GPU, message, fix, rests_on=fails, about="--ctx-size", **numbers)


def _cards_needed(layout: Layout, card: Gpu) -> int | None:
    for count in range(len(layout.placement.devices) + 1, MOST_DEVICES + 1):
        placement = replace(layout.placement, devices=(card,) * count, shares=())
        if footprint(replace(layout, placement=placement), None).fits_gpus():
            return count
    return None


def _check_share(draft: LlamaDraft, layout: Layout, gpu: MemoryUse) -> Iterator[Finding]:
    """--fit keeps to it, unless the user placed the layers. Without --fit, it is the GPU's room."""
    card = next(device for device in layout.placement.devices if device.name == gpu.place)
    if fit_is_on(draft) and (share := share_on(draft, card)):
        fix = Fix("leave out --n-gpu-layers and --fit-target, so that what fits is chosen")
        yield from check_share(share, gpu.total, fix)


def _check_host(draft: LlamaDraft, layout: Layout, held: Footprint) -> Iterator[Finding]:
    host, room = held.host, memory_budget(draft)
    if host.limit is None:
        return
    more = platform_fixes.more_memory(
        draft.machine, with_margin(footprint(lean(draft, layout), None).host.total)
    )
    fix = Fix(_smaller_context(draft, layout), more)
    # Locking can be denied, and not every build repacks, so neither is certain to be resident.
    is_copied = layout.load_mode in ("none", "dio", "mlock")
    resident = host.kv_cache + (host.weights if is_copied else 0)
    if room.overflows(resident + LEAST_PROCESS):
        what = "unmapped weights and the KV cache need" if is_copied else "the KV cache needs"
        message = (
            f"{what} {human(resident)} for {layout.pool:,} tokens, and the limit is"
            f" {human(room.ceiling or 0)}"
        )
        yield error(
            codes.MEMORY_KV_CACHE,
            message,
            fix,
            rests_on=is_laid_out(draft, layout.model),
            needed=resident,
            limit=room.ceiling,
            context=layout.pool,
        )
    elif not held.can_load():
        message = (
            f"loading keeps {human(held.at_load)} resident, with the weights that are repacked or"
            f" locked, and may be killed in {human(host.limit)}"
        )
        yield warning(codes.MEMORY_TIGHT, message, fix, needed=held.at_load, budget=host.limit)
    elif host.weights > host.limit:
        message = f"{human(host.weights)} of weights exceed {human(host.limit)} of memory"
        yield warning(
            codes.MEMORY_WEIGHTS,
            f"{message}: it will run, but reread them from disk",
            more,
            weights=host.weights,
            budget=host.limit,
        )
    elif layout.cache_bytes is None and room.limited:
        message = "--cache-ram -1 lets the prompt cache grow until the container is killed"
        yield warning(
            codes.MEMORY_TIGHT,
            message,
            Fix("leave out ", DropFlag("--cache-ram"), ", so that it is sized"),
        )
    elif host.total > host.limit:
        caches = host.overheads["prompt cache"] + host.overheads["checkpoints"]
        if host.total - caches <= host.limit:
            fix = Fix(
                "leave out --cache-ram and --ctx-checkpoints, so that they are sized, or ", more
            )
        message = f"under load this may need {human(host.total)} of {human(host.limit)}"
        yield warning(
            codes.MEMORY_TIGHT,
            f"{message}, and then crawl or be killed",
            fix,
            needed=host.total,
            budget=host.limit,
        )


def check_router(draft: LlamaDraft) -> Iterator[Finding]:
    room = memory_budget(draft).budget
    if not draft.routed or room is None:
        return
    most = draft.args.integer("--models-max")
    most = DEFAULT_MODELS_MAX if most is None else most or len(draft.routed)
    layouts = [layout_of(draft, model) for model in draft.routed]
    needs = sorted((footprint(layout, None).host.total for layout in layouts), reverse=True)[:most]
    if sum(needs) > room:
        message = (
            f"{counted(len(needs), 'routed model')} and their caches can grow to"
            f" {human(sum(needs))} of {human(room)}"
        )
        fix = Fix(
            "pass ", SetFlag("--models-max", 1), ", and set ctx-size and cache-ram in each preset"
        )
        yield warning(codes.MEMORY_ROUTER, message, fix, needed=sum(needs), budget=room)
