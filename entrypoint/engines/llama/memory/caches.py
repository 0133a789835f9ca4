"""Cap the checkpoints and the prompt cache, which grow under traffic and which --fit ignores.

This module sets the flags. host_budget.py decides how much memory each cache gets.
"""

from collections.abc import Iterator
from dataclasses import replace

from entrypoint.core import codes
from entrypoint.core.edits import Fix, SetFlag
from entrypoint.core.finding import Finding, change
from entrypoint.engines.llama.arguments.grammar import LlamaDraft
from entrypoint.engines.llama.install.features import build_of, is_router, lists
from entrypoint.engines.llama.memory.auto_fit import predicted
from entrypoint.engines.llama.memory.footprint import footprint, host_margin, with_margin
from entrypoint.engines.llama.memory.host_budget import (
    SMALL_CACHE_SHARE,
    USEFUL_CHECKPOINTS,
    Sharing,
    useful_cache,
)
from entrypoint.engines.llama.memory.layout import Layout
from entrypoint.rules import platform_fixes
from entrypoint.rules.resources import memory_budget
from entrypoint.util.units import MIB, human, largest

# An older build's prompt cache can hold its cap plus two entries that may each be as large, so
# the cap is a third of the spare memory.
OVERSHOOT_SHARE = 3


def limit_checkpoints(draft: LlamaDraft) -> Iterator[Finding]:
    """Lower the number of checkpoints in each slot, where the default does not fit.

    More than a few help only when a conversation is edited, so the prompt cache comes before those.
    """
    flag = build_of(draft).checkpoint_flag or ""
    if draft.model is None or not lists(draft, flag) or draft.args.has(flag):
        return
    default = predicted(draft, draft.model)
    if not default.checkpoint_bytes:
        return
    sharing = Sharing.of(draft, draft.model)
    usable = sharing.usable_bytes()

    def fits(count: int, cache_is_small: bool = False) -> bool:
        layout = replace(sharing.default, checkpoints=count)
        if not draft.args.has("--cache-ram"):
            cache = sharing.small_cache_mib * MIB if cache_is_small else useful_cache(layout)
            layout = replace(layout, cache_bytes=cache)
        return footprint(layout, usable).fits_host()

    useful = largest(USEFUL_CHECKPOINTS, 1, lambda count: fits(count, cache_is_small=True))
    count = max(1, useful, largest(default.checkpoints, 1, fits))
    if count < default.checkpoints:
        each = f"each checkpoint takes {human(default.checkpoint_bytes)} per slot"
        message = f"{flag} {count}: {each}, and the default {default.checkpoints} would not fit"
        yield change(
            codes.CACHE_CHECKPOINTS,
            message,
            SetFlag(flag, count),
            checkpoints=count,
            each=default.checkpoint_bytes,
        )


def limit_prompt_cache(draft: LlamaDraft) -> Iterator[Finding]:
    """Lower --cache-ram, where the default does not fit."""
    default, memory = build_of(draft).default_cache_mib, memory_budget(draft)
    if memory.budget is None or not lists(draft, "--cache-ram"):
        return
    if draft.args.has("--cache-ram") or is_router(draft):
        return
    fix, keeps_idle_slots = None, False
    if draft.model is None:
        keeps_default = not memory.limited or not draft.files.can_read
        size = default if keeps_default else memory.budget // SMALL_CACHE_SHARE // MIB
    else:
        layout = predicted(draft, draft.model)
        size = _largest_cache(draft, layout)
        keeps_idle_slots = layout.slots > 1 and 0 < size * MIB < useful_cache(layout)
        if size == 0:
            need = footprint(replace(layout, cache_bytes=useful_cache(layout)), None).host.total
            more = platform_fixes.more_memory(draft.machine, with_margin(need))
            fix = Fix("to keep earlier conversations cached, pass a smaller --ctx-size, or ", more)
    if size >= default:
        return
    flags = [SetFlag("--cache-ram", size)]
    reason = f"the default lets the prompt cache grow to {default} MiB, which does not fit"
    # By default an idle slot is emptied into the cache, and a small cache would then lose it.
    can_set = lists(draft, "--no-cache-idle-slots") and not draft.args.has("--cache-idle-slots")
    if keeps_idle_slots and can_set:
        flags.append(SetFlag("--no-cache-idle-slots"))
        reason += ", and idle slots keep their conversations"
    message = f"{' '.join(map(str, flags))}: {reason}"
    yield change(codes.CACHE_PROMPT, message, *flags, fix=fix, cache=size * MIB)


def _largest_cache(draft: LlamaDraft, layout: Layout) -> int:
    """Return the largest cap on the prompt cache that fits, in MiB, up to the default."""
    default, usable = layout.build.default_cache_mib, Sharing.of(draft, layout.model).usable_bytes()
    if usable is None or not layout.saved_bytes(layout.context):
        return default

    def fits(mib: int) -> bool:
        return footprint(replace(layout, cache_bytes=mib * MIB), usable).fits_host()

    if size := largest(default, 1, fits):
        return size
    # No cap is safe in the worst case. Only a conversation that is far longer than usual would
    # overflow the cap below, and `memory.tight` warns of that.
    without_cache = footprint(replace(layout, cache_bytes=0), None).host.total
    spare = usable - host_margin(usable) - without_cache
    size = spare // OVERSHOOT_SHARE
    return min(default, size // MIB) if size >= useful_cache(layout) else 0
