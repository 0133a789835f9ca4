"""A KV cache for a model that we cannot read, such as one on s3://."""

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

OLD_SHARE = 4  # of the budget, where vLLM cannot measure: an 8B and 32k tokens divide 20 GiB so


def choose_kv(draft: VllmDraft) -> Iterator[Finding]:
    draft.files.require_readable()
    room, topology, release = memory_budget(draft), topology_of(draft), release_of(draft)
    if draft.model or memory.kv_is_given(draft) or topology.ray:
        return
    if room.budget is None or not room.limited:
        return
    total = memory.visible_memory(draft)
    if total and release.has(traits.CPU_KV_FLAGS).likely:
        yield from _leave_to_vllm(draft, room.budget, total)
    else:
        yield from _cap_default(draft, room.budget // topology.workers)


def _leave_to_vllm(draft: VllmDraft, budget: int, total: int) -> Iterator[Finding]:
    """A worker takes a fraction less what it has loaded, so it needs no size from us."""
    topology = topology_of(draft)
    others = topology.api_servers * memory.API_SERVER + memory.ENGINE_CORE + memory.COLD_LIBRARIES
    fraction = math.floor(100 * (budget - others) / topology.workers / total) / 100
    if 0 < fraction < memory.DEFAULT_FRACTION:
        flag = SetFlag(FRACTION, fraction)
        message = (
            f"{flag}: the model is not sized, so vLLM gives its KV cache what the weights leave;"
            f" {human(others)} is kept for its other processes and its libraries"
        )
        yield change(codes.KV_SIZED, message, flag, fraction=fraction)


def _cap_default(draft: VllmDraft, budget: int) -> Iterator[Finding]:
    default = memory.OLD_DEFAULT_KV
    if release_of(draft).has(traits.CPU_KV_HALF_OF_HOST).likely:
        default = (draft.machine.memory.total or 2 * budget) // 2
    if default + memory.LEAST_IN_OLD_VERSIONS <= budget:
        return  # it may well fit beside the weights
    gib = max(1, budget // OLD_SHARE // GIB)
    message = (
        f"{KV_SPACE}={gib}: the model is not sized, and vLLM's default of {human(default)} would"
        " not fit"
    )
    yield change(codes.KV_SIZED, message, SetEnv(KV_SPACE, str(gib)), kv_cache=gib * GIB)
