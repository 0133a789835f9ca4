"""Choose the context, the slots and the micro-batch, and turn off repacking if it cannot fit."""

from collections.abc import Iterator
from dataclasses import replace

from entrypoint.core import codes
from entrypoint.core.certainty import fact
from entrypoint.core.edits import Fix, SetFlag
from entrypoint.core.finding import Finding, change
from entrypoint.engines.llama.arguments.grammar import LlamaDraft, sets_context
from entrypoint.engines.llama.arguments.modes import LONGEST_WHOLE_INPUT, needs_whole_input
from entrypoint.engines.llama.certainty import unsized_by
from entrypoint.engines.llama.install.features import fit_is_on
from entrypoint.engines.llama.memory.footprint import footprint, with_margin
from entrypoint.engines.llama.memory.host_budget import MODEST_CONTEXT, Sharing, lean
from entrypoint.engines.llama.memory.layout import CELL_STEP, HALVED_CACHE
from entrypoint.rules import platform_fixes
from entrypoint.rules.context import check_minimum
from entrypoint.rules.resources import memory_budget
from entrypoint.util.units import counted, human, largest

CHOSEN_BY_LAUNCHER = fact("the context is the launcher's choice")


def stop_repacking(draft: LlamaDraft) -> Iterator[Finding]:
    """Add --no-repack where the server can run only without repacked weights.

    Repacked weights are faster, so they stay wherever the server can run with them.
    """
    if draft.model is None or draft.args.has("--repack") or unsized_by(draft):
        return
    sharing = Sharing.of(draft, draft.model)
    least = lean(draft, sharing.least())
    usage = footprint(least, sharing.budget)
    if not (least.repacked and least.maps_weights) or usage.can_run(least.model.in_memory):
        return
    if footprint(replace(least, repacked=0), sharing.budget).can_load():
        size = least.repacked
        message = (
            f"--no-repack: repacking would copy {human(size)} of the weights into memory that"
            " cannot be reclaimed, and that does not fit"
        )
        more = platform_fixes.more_memory(draft.machine, with_margin(usage.host.total))
        fix = Fix("for faster prompts, ", more)
        yield change(codes.WEIGHTS_REPACK, message, SetFlag("--no-repack"), fix=fix, size=size)


def choose_context(draft: LlamaDraft) -> Iterator[Finding]:
    """Set --ctx-size, and --parallel if needed, where the defaults do not suit the memory."""
    model = draft.model
    if model is None or sets_context(draft) or unsized_by(draft):
        return
    sharing = Sharing.of(draft, model)
    default, most = sharing.default, _longest_context(sharing)
    if not any(layer.kv_heads for layer in model.layers) or (
        most == default.context and _suits_host(sharing)
    ):
        asked = Fix("pass ", SetFlag("--ctx-size", draft.request.settings.min_context or 0))
        yield from check_minimum(draft, default.context, model.context, asked, CHOSEN_BY_LAUNCHER)
        return
    if sharing.leaves_context and footprint(sharing.at(most), None).host.kv_cache == 0:
        chosen = sharing.at(most)
    else:
        chosen = sharing.best(most)
    flags = [SetFlag("--ctx-size", chosen.pool)]
    if (chosen.slots, chosen.unified) != (default.slots, default.unified):
        flags.append(SetFlag("--parallel", chosen.slots))
    fix, reason = None, "that is the model's full context"
    if chosen.context < model.context:
        reason, fix = _why_shorter(sharing)
    slots = counted(chosen.slots, "slot")
    if chosen.unified and chosen.slots > 1:
        shape = f"{slots} share {chosen.context:,} tokens"
    else:
        shape = f"{slots} of {chosen.context:,} tokens"
    if (chosen.pool, len(flags)) != (default.pool, 1):
        yield change(
            codes.CONTEXT_SIZED,
            f"{' '.join(map(str, flags))}: {shape}; {reason}",
            *flags,
            fix=fix,
            context=chosen.context,
            model_context=model.context,
        )
    yield from check_minimum(draft, chosen.context, model.context, fix or Fix(), CHOSEN_BY_LAUNCHER)


def _longest_context(sharing: Sharing) -> int:
    """Return the longest context to consider.

    That is the build's default, or up to the model's own where the default is only 4096 tokens. On
    a GPU without --fit, it is also cut to what the GPU holds.
    """
    draft, default = sharing.draft, sharing.default
    minimum, uses_gpu = draft.request.settings.min_context or 0, default.placement.uses_gpu
    if uses_gpu and fit_is_on(draft):
        return default.context
    owns_memory = memory_budget(draft).limited or uses_gpu
    may_grow = default.context < minimum or (owns_memory and not draft.args.has("--parallel"))
    most = default.model.context if may_grow else default.context
    if not uses_gpu:
        return most

    def fits(tokens: int) -> bool:
        return footprint(sharing.at(tokens), None).fits_gpus()

    loads = footprint(default, None).fits_gpus(margin=0)
    least = default.context if loads else min(most, MODEST_CONTEXT)
    return max(least, largest(most, CELL_STEP, fits))


def _suits_host(sharing: Sharing) -> bool:
    """Return whether the default context fits the host, with useful caches if there is a limit."""
    layout = sharing.default
    if sharing.leaves_context:
        return True
    if memory_budget(sharing.draft).limited:
        layout = sharing.with_useful_caches(layout.context)
    return footprint(layout, sharing.usable_bytes()).fits_host()


def _why_shorter(sharing: Sharing) -> tuple[str, Fix]:
    """Return why the model's full context was not chosen, and the fix that would allow it."""
    default = sharing.default
    context = default.model.context
    whole = replace(sharing, loads_as_asked=True).with_useful_caches(context)
    usage = footprint(whole, None)
    need = usage.host
    more = platform_fixes.more_memory(sharing.draft.machine, with_margin(usage.host.total))
    if not usage.fits_gpus():
        need, more = max(usage.gpus, key=lambda gpu: gpu.total), Fix("use a larger GPU")
    reason = f"the model's {context:,} would need {human(need.total)} with its caches"
    return reason, Fix(more, ", or halve the KV cache with ", HALVED_CACHE)


def widen_batch(draft: LlamaDraft) -> Iterator[Finding]:
    """Widen the micro-batch for embedding and reranking, since a longer input gets HTTP 500."""
    if draft.model is None or not needs_whole_input(draft) or draft.args.has("--ubatch-size"):
        return
    sharing = Sharing.of(draft, draft.model)
    layout, budget = sharing.default, sharing.budget
    most = min(layout.context, LONGEST_WHOLE_INPUT)
    most = min(most, layout.batch) if draft.args.has("--batch-size") else most

    def fits(size: int) -> bool:
        return footprint(replace(layout, ubatch=size, batch=size), budget).fits()

    tokens = largest(most, CELL_STEP, fits)
    if tokens > layout.ubatch:
        flags = [SetFlag("--ubatch-size", tokens)]
        flags += [] if draft.args.has("--batch-size") else [SetFlag("--batch-size", tokens)]
        message = f"{' '.join(map(str, flags))}: each input must fit one micro-batch"
        yield change(codes.BATCH_SIZED, message, *flags, tokens=tokens)
