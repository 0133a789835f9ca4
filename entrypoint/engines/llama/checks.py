"""Judge the start as it now stands."""

from collections.abc import Iterator
from dataclasses import replace

from entrypoint.certainty import Known, fact
from entrypoint.changes import DropFlag, Fix, SetFlag
from entrypoint.engines.llama.context import lean, with_margin
from entrypoint.engines.llama.grammar import LlamaDraft
from entrypoint.engines.llama.layout import CELL_STEP, Layout, layout_of
from entrypoint.engines.llama.memory import Footprint, footprint
from entrypoint.engines.llama.modes import needs_whole_input
from entrypoint.engines.llama.placement import unmodelled_placement
from entrypoint.plan import Budget, Finding, error, info, warning
from entrypoint.rules import fixes
from entrypoint.rules.context import check_chat_template
from entrypoint.rules.resources import memory_room
from entrypoint.units import MIB, counted, human, largest

DEFAULT_MODELS_MAX = 4
LEAST_PROCESS = 8 * MIB  # an idle server with a small vocabulary holds 9


def budget(draft: LlamaDraft) -> Budget | None:
    if draft.model is None:
        return None
    layout = layout_of(draft, draft.model)
    held = footprint(layout, memory_room(draft).budget)
    fullest = max(held.gpus, key=lambda gpu: gpu.total / (gpu.limit or 1), default=held.host)
    fullest = replace(fullest, host=held.host.total)
    if needs_whole_input(draft):
        return replace(fullest, context=min(layout.context, layout.micro_batch))
    return fullest


def describe_model(draft: LlamaDraft) -> Iterator[Finding]:
    if model := draft.model:
        shape = f"{model.architecture}, {len(model.layers)} layers, {model.context:,} tokens"
        yield info(
            "model",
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
            "context.beyond-model",
            message,
            Fix("pass ", SetFlag("--ctx-size", useful)),
            asked=layout.pool,
            allowed=useful,
        )


def check_memory(draft: LlamaDraft) -> Iterator[Finding]:
    if draft.model is None or unmodelled_placement(draft):
        return
    layout = layout_of(draft, draft.model)
    held = footprint(layout, memory_room(draft).budget)
    for place in (*held.gpus, held.host):
        yield place.finding
    for gpu in held.gpus:
        yield from _check_gpu(draft, layout, gpu)
    yield from _check_host(draft, layout, held)


def _smaller_context(draft: LlamaDraft, layout: Layout) -> Fix:
    small, room = lean(draft, layout), memory_room(draft).budget
    pool = largest(layout.pool, CELL_STEP, lambda n: footprint(replace(small, pool=n), room).fits())
    return Fix("pass ", SetFlag("--ctx-size", pool), ", or ") if 0 < pool < layout.pool else Fix()


def _is_laid_out(draft: LlamaDraft, layout: Layout) -> Known:
    verified = fact("the architecture's layout was checked against llama-server")
    reason = f"the layout of {layout.model.architecture} is estimated"
    return verified.unless(not layout.model.verified, reason) & draft.args.understood


def _check_gpu(draft: LlamaDraft, layout: Layout, gpu: Budget) -> Iterator[Finding]:
    if gpu.limit is None or gpu.total <= gpu.limit:
        return
    model = layout.model
    size = next(device.total for device in layout.placement.devices if device.name == gpu.place)
    companions = model.draft or model.projector_weights or model.adapter_weights
    fails = (
        _is_laid_out(draft, layout)
        .unless(
            gpu.weights + gpu.kv_cache <= (size or gpu.limit), "the compute buffer is estimated"
        )
        .unless(companions, "a draft, projector or adapter may be placed elsewhere")
        .unless(not gpu.place.startswith(("CUDA", "ROCm")), "this backend can spill into the host")
    )
    message = f"{gpu.place} would need {human(gpu.total)}, and has {human(gpu.limit)} free"
    fix = Fix(
        _smaller_context(draft, layout),
        "leave out ",
        DropFlag("--n-gpu-layers"),
        ", so that what fits is chosen",
    )
    yield error("memory.gpu", message, fix, rests_on=fails, needed=gpu.total, free=gpu.limit)


def _check_host(draft: LlamaDraft, layout: Layout, held: Footprint) -> Iterator[Finding]:
    host, room, args = held.host, memory_room(draft), draft.args
    if room.budget is None:
        return
    more = fixes.more_memory(
        draft.machine, with_margin(footprint(lean(draft, layout), None).host.total)
    )
    fix = Fix(_smaller_context(draft, layout), more)
    mapped = args.switch("--mmap") is not False
    resident = host.kv_cache + (0 if mapped else host.weights)
    if room.overflows(resident + LEAST_PROCESS):
        what = "the KV cache needs" if mapped else "without mmap, the weights and the KV cache need"
        message = (
            f"{what} {human(resident)} for {layout.pool:,} tokens, and the limit is"
            f" {human(room.ceiling or 0)}"
        )
        yield error(
            "memory.kv-cache",
            message,
            fix,
            rests_on=_is_laid_out(draft, layout),
            needed=resident,
            limit=room.ceiling,
            context=layout.pool,
        )
    elif host.weights > room.budget:
        message = f"{human(host.weights)} of weights exceed {human(room.budget)} of memory"
        yield warning(
            "memory.weights",
            f"{message}: it will run, but reread them from disk",
            more,
            weights=host.weights,
            budget=room.budget,
        )
    elif layout.cache_bytes is None and room.limited:
        message = "--cache-ram -1 lets the prompt cache grow until the container is killed"
        yield warning(
            "memory.tight",
            message,
            Fix("leave out ", DropFlag("--cache-ram"), ", so that it is sized"),
        )
    elif host.total > room.budget:
        caches = host.overheads["prompt cache"] + host.overheads["checkpoints"]
        if host.total - caches <= room.budget:
            fix = Fix(
                "leave out --cache-ram and --ctx-checkpoints, so that they are sized, or ", more
            )
        message = f"under load this may need {human(host.total)} of {human(room.budget)}"
        yield warning(
            "memory.tight",
            f"{message}, and then crawl or be killed",
            fix,
            needed=host.total,
            budget=room.budget,
        )


def check_router(draft: LlamaDraft) -> Iterator[Finding]:
    room = memory_room(draft).budget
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
        yield warning("memory.router", message, fix, needed=sum(needs), budget=room)
