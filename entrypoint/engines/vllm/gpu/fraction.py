"""Choose vLLM's fraction of each GPU: within this container's share, and within what is free."""

import math
from collections.abc import Iterator

from entrypoint.core import codes
from entrypoint.core.edits import Fix, SetFlag
from entrypoint.core.finding import Finding, change
from entrypoint.engines.vllm.arguments.grammar import FRACTION, STATES_KV, VllmDraft
from entrypoint.engines.vllm.gpu import memory
from entrypoint.engines.vllm.gpu.devices import numbered_gpus, used_gpus
from entrypoint.engines.vllm.gpu.overhead import graphs_beyond_fraction
from entrypoint.engines.vllm.parallel.topology import topology_of
from entrypoint.machine.facts import Gpu
from entrypoint.rules import gpu_shares
from entrypoint.rules.gpu_shares import SHARED_BELOW, Share, share_of
from entrypoint.util.units import GIB, human

HOST_RESERVE = 8 * GIB  # on unified memory, for vLLM's own processes and the system
SHARE_STEPS = 1000  # a hundredth of the largest cards is near 3 GiB


def tightest_share(draft: VllmDraft) -> tuple[Gpu, Share] | None:
    """One fraction serves every GPU, so the smallest part of a card decides."""
    if topology_of(draft).ray:
        return None
    found = []
    for ordinal, gpu in numbered_gpus(draft):
        if gpu.total and (share := share_of(draft, gpu, ordinal)):
            found.append((gpu, share))
    return min(found, key=lambda pair: pair[1].size / (pair[0].total or 1), default=None)


def _beyond_fraction(draft: VllmDraft) -> int:
    """What a process holds that vLLM leaves out of its own budget."""
    model = draft.model
    if model is None:
        return memory.CUDA_CONTEXT
    return memory.CUDA_CONTEXT + graphs_beyond_fraction(
        draft, model, memory.length_of(draft, model)
    )


def _fraction_within(draft: VllmDraft, gpu: Gpu, share: Share) -> float:
    usable = min(share.size, gpu.free_bytes or share.size) - _beyond_fraction(draft)
    return max(1, math.floor(SHARE_STEPS * usable / (gpu.total or 1))) / SHARE_STEPS


def follow_share(draft: VllmDraft) -> Iterator[Finding]:
    if draft.args.has(FRACTION) or (tightest := tightest_share(draft)) is None:
        return
    gpu, share = tightest
    fraction = _fraction_within(draft, gpu, share)
    # Where less than the share is free, `choose_fraction` decides.
    if share.size < (gpu.free_bytes or 0) and fraction < memory.fraction_of(draft):
        flag = SetFlag(FRACTION, fraction)
        message = (
            f"{flag}: {share.origin} gives this start {human(share.size)} of each GPU's"
            f" {human(gpu.total or 0)}"
        )
        yield change(codes.MEMORY_SHARE, message, flag, fraction=fraction, share=share.size)


def choose_fraction(draft: VllmDraft) -> Iterator[Finding]:
    gpus = [gpu for gpu in used_gpus(draft) if gpu.total and gpu.free is not None]
    if not gpus or draft.args.has(FRACTION) or topology_of(draft).ray:
        return
    fullest = min(gpus, key=_free_share)
    default, fraction = memory.fraction_of(draft), math.floor(100 * _free_share(fullest)) / 100
    free, total = fullest.free or 0, fullest.total or 0
    if memory.is_extensible(draft):  # it would take all that it finds
        needs_cap = fullest.unified or free < SHARED_BELOW * total
    else:
        needs_cap = free - memory.CUDA_CONTEXT // 2 < default * total
    if needs_cap and 0 < fraction < default:  # with nothing free, the check speaks
        message = f"{FRACTION} {fraction}: only {human(free)} of {human(total)} is free"
        flag = SetFlag(FRACTION, fraction)
        yield change(
            codes.MEMORY_FRACTION, message, flag, fraction=fraction, free=free, total=total
        )


def _free_share(gpu: Gpu) -> float:
    reserve = HOST_RESERVE if gpu.unified else memory.CUDA_CONTEXT
    return ((gpu.free or 0) - reserve) / (gpu.total or 1)


def with_fraction(draft: VllmDraft) -> VllmDraft:
    """As the two rules above will leave it."""
    for rule in (follow_share, choose_fraction):
        for finding in rule(draft):
            draft = draft.changed(*finding.changes)
    return draft


def check_share(draft: VllmDraft) -> Iterator[Finding]:
    if (tightest := tightest_share(draft)) is None:
        return
    gpu, share = tightest
    stated = draft.args.find(*STATES_KV)
    if stated and (planned := memory.budget(draft)):
        yield from gpu_shares.check_share(
            share, planned.total, Fix(f"lower {stated.name}, or unset it")
        )
    elif draft.args.has(FRACTION):
        fix = Fix("pass ", SetFlag(FRACTION, _fraction_within(draft, gpu, share)), ", or unset it")
        yield from gpu_shares.check_share(
            share, int(memory.fraction_of(draft) * (gpu.total or 0)), fix
        )
