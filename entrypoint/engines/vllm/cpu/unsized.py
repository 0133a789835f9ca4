"""Limit the KV cache on CPU for a model that the launcher cannot read, such as one on s3://."""

import math
from collections.abc import Iterator

from entrypoint.core import codes
from entrypoint.core.edits import SetEnv, SetFlag
from entrypoint.core.finding import Finding, change
from entrypoint.engines.vllm.arguments.grammar import FRACTION, VllmDraft, release_of
from entrypoint.engines.vllm.arguments.variables import KV_SPACE
from entrypoint.engines.vllm.cpu import memory
from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.parallel.topology import topology_of
from entrypoint.rules.resources import memory_budget
from entrypoint.util.units import GIB, human

# Where vLLM cannot measure for itself, the cache gets the budget divided by this. That is how an 8B
# model and 32k tokens divide 20 GiB.
OLD_SHARE = 4


def choose_kv(draft: VllmDraft) -> Iterator[Finding]:
    """Keep vLLM's default KV cache within the memory limit, without knowing the model's size."""
    draft.files.require_readable()
    limits, topology, release = memory_budget(draft), topology_of(draft), release_of(draft)
    if draft.model or memory.kv_is_given(draft) or topology.ray:
        return
    if limits.budget is None or not limits.limited:
        return
    total = memory.visible_memory(draft)
    if total and release.has(traits.CPU_KV_FLAGS).likely:
        yield from _leave_to_vllm(draft, limits.budget, total)
    else:
        yield from _cap_default(draft, limits.budget // topology.workers)


def _leave_to_vllm(draft: VllmDraft, budget: int, total: int) -> Iterator[Finding]:
    """Set a memory fraction that leaves enough for vLLM's other processes.

    A worker gives its KV cache the fraction less what it has loaded, so no model size is needed.
    """
    topology = topology_of(draft)
    others = topology.api_servers * memory.API_SERVER + memory.ENGINE_CORE + memory.COLD_LIBRARIES
    fraction = math.floor(100 * (budget - others) / topology.workers / total) / 100
    if 0 < fraction < memory.DEFAULT_FRACTION:
        flag = SetFlag(FRACTION, fraction)
        message = (
            f"{flag}: the model's size is unknown, so the KV cache gets what the weights leave;"
            f" {human(others)} is kept for vLLM's other processes and libraries"
        )
        yield change(codes.KV_SIZED, message, flag, about=FRACTION, fraction=fraction)


def _cap_default(draft: VllmDraft, budget: int) -> Iterator[Finding]:
    """Set a smaller KV cache if an older release's default cannot fit in a worker's `budget`."""
    default = memory.OLD_DEFAULT_KV
    if release_of(draft).has(traits.CPU_KV_HALF_OF_HOST).likely:
        default = (draft.machine.memory.total or 2 * budget) // 2
    if default + memory.LEAST_IN_OLD_VERSIONS <= budget:
        return  # The default may well fit beside the weights.
    gib = max(1, budget // OLD_SHARE // GIB)
    message = (
        f"{KV_SPACE}={gib}: the model's size is unknown, and vLLM's default KV cache of"
        f" {human(default)} would not fit"
    )
    yield change(
        codes.KV_SIZED, message, SetEnv(KV_SPACE, str(gib)), about=KV_SPACE, kv_cache=gib * GIB
    )
