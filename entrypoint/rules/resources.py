"""How much memory and how many CPUs this start may count on."""

import math
from typing import NamedTuple

from entrypoint.planning.draft import AnyDraft
from entrypoint.util.units import MIB

WATCHER_BYTES = 15 * MIB  # the bound that `scripts/benchmark --only watching` measures against


class MemoryBudget(NamedTuple):
    budget: int | None  # what a plan may fill
    ceiling: int | None  # what cannot be exceeded, swap included
    limited: bool  # the budget is ours, rather than the whole host's

    def overflows(self, size: int) -> bool:
        return self.ceiling is not None and size > self.ceiling


def memory_budget(draft: AnyDraft) -> MemoryBudget:
    memory, used = draft.machine.memory, draft.machine.memory.used or 0
    caps = [cap - used for cap in (memory.limit, memory.high, draft.request.settings.memory) if cap]
    least = min([*caps, memory.host_room] if memory.host_room else caps, default=None)
    hard = [cap for cap in (memory.limit, memory.total) if cap]
    return MemoryBudget(
        budget=None if least is None else max(0, least),
        ceiling=min(hard) + (memory.swap or 0) if hard else None,
        limited=bool(caps),
    )


def watcher_bytes(draft: AnyDraft) -> int:
    return WATCHER_BYTES if draft.request.settings.watch else 0


def cpu_quota(draft: AnyDraft) -> float | None:
    return min(filter(None, (draft.machine.cpu.limit, draft.request.settings.cpus)), default=None)


def usable_cpus(draft: AnyDraft) -> int | None:
    """Rounded down: a thread that the quota only partly pays for stalls all the others."""
    least = min(filter(None, (cpu_quota(draft), draft.machine.cpu.visible)), default=None)
    return None if least is None else max(1, math.floor(least))


def compute_threads(draft: AnyDraft, at_least: int = 1) -> int | None:
    """One thread a physical core. `num_cpus` is a hint, which `at_least` may overrule."""
    usable = min(filter(None, (usable_cpus(draft), draft.machine.cpu.cores)), default=None)
    hint = math.floor(draft.request.model_file.num_cpus or 0)
    if not hint:
        return usable
    return min(max(hint, at_least), usable or max(hint, at_least))


def cpus_are_capped(draft: AnyDraft) -> bool:
    cpu = draft.machine.cpu
    narrowed = cpu.visible is not None and cpu.host is not None and cpu.visible < cpu.host
    return narrowed or cpu_quota(draft) is not None or (draft.request.model_file.num_cpus or 0) >= 1
