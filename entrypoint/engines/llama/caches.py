"""Give what the context left to the two caches that grow under traffic."""

from collections.abc import Iterator
from dataclasses import replace

from entrypoint.changes import Fix, SetFlag
from entrypoint.engines.llama.build import build_of, is_router
from entrypoint.engines.llama.context import lean, with_margin
from entrypoint.engines.llama.grammar import LlamaDraft
from entrypoint.engines.llama.layout import layout_of
from entrypoint.engines.llama.memory import footprint
from entrypoint.engines.llama.placement import unmodelled_placement
from entrypoint.plan import Finding, change
from entrypoint.rules import fixes
from entrypoint.rules.resources import memory_room
from entrypoint.units import MIB, human, largest

UNSIZED_SHARE = 8  # of the limit, for the prompt cache of a model that we cannot size
CACHE_STEP_MIB = 16


def limit_checkpoints(draft: LlamaDraft) -> Iterator[Finding]:
    flag, budget = build_of(draft).checkpoint_flag, memory_room(draft).budget
    if draft.model is None or flag is None or budget is None or draft.args.has(flag):
        return
    default = layout_of(draft, draft.model)
    if not default.checkpoint_bytes or unmodelled_placement(draft):
        return
    # Leave room for the smallest prompt cache, if one fits at all.
    base = lean(draft, default)
    if default.cache_bytes and not draft.args.has("--cache-ram"):
        cached = replace(base, cache_bytes=MIB)
        base = cached if footprint(cached, budget).fits_host() else base

    def fits(count: int) -> bool:
        return footprint(replace(base, checkpoints=count), budget).fits_host()

    count = max(1, largest(default.checkpoints, 1, fits))
    if count < default.checkpoints:
        each = f"each takes {human(default.checkpoint_bytes)} in every slot"
        message = f"{flag} {count}: {each}, and the default {default.checkpoints} would not fit"
        yield change(
            "cache.checkpoints",
            message,
            SetFlag(flag, count),
            checkpoints=count,
            each=default.checkpoint_bytes,
        )


def limit_prompt_cache(draft: LlamaDraft) -> Iterator[Finding]:
    default, room = build_of(draft).default_cache_mib, memory_room(draft)
    if not default or room.budget is None or draft.args.has("--cache-ram") or is_router(draft):
        return
    fix = None
    if draft.model is None or unmodelled_placement(draft):
        has_room = not room.limited or draft.request.mount is not None
        size = default if has_room else room.budget // UNSIZED_SHARE // MIB
    else:
        layout = layout_of(draft, draft.model)

        def fits(mib: int) -> bool:
            return footprint(replace(layout, cache_bytes=mib * MIB), room.budget).fits_host()

        size = largest(default, CACHE_STEP_MIB, fits) if layout.saved_slot_bytes else default
        if size == 0:
            need = footprint(replace(layout, cache_bytes=MIB), None).host.total
            more = fixes.more_memory(draft.machine, with_margin(need))
            fix = Fix("to keep earlier conversations cached, pass a smaller --ctx-size, or ", more)
    if size < default:
        message = f"--cache-ram {size}: the default lets the prompt cache grow to {default} MiB"
        yield change(
            "cache.prompt",
            f"{message}, which does not fit",
            SetFlag("--cache-ram", size),
            fix=fix,
            cache=size * MIB,
        )
