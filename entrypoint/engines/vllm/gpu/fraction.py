"""Choose --gpu-memory-utilization, within this container's share and the GPUs' free memory."""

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

HOST_RESERVE = 8 * GIB  # On unified memory, this is kept for vLLM's own processes and the system.
# A fraction for a share is set in thousandths, because a hundredth of the largest GPUs is nearly 3
# GiB.
SHARE_STEPS = 1000


def tightest_share(draft: VllmDraft) -> tuple[Gpu, Share] | None:
    """Return the GPU of which this start may use the smallest fraction, with that share.

    vLLM applies one fraction to every GPU, so that one decides. None means that no share applies.
    """
    if topology_of(draft).ray:
        return None
    shares = []
    for ordinal, gpu in numbered_gpus(draft):
        if gpu.total and (share := share_of(draft, gpu, ordinal)):
            shares.append((gpu, share))
    return min(shares, key=lambda pair: pair[1].size / (pair[0].total or 1), default=None)


def _beyond_fraction(draft: VllmDraft) -> int:
    """Return the bytes that a worker holds on its GPU but vLLM leaves out of its fraction."""
    model = draft.model
    if model is None:
        return memory.CUDA_CONTEXT
    length = memory.length_of(draft, model)
    return memory.CUDA_CONTEXT + graphs_beyond_fraction(draft, model, length)


def _fraction_within(draft: VllmDraft, gpu: Gpu, share: Share) -> float:
    """Return the largest fraction that keeps a worker within its share and the free memory."""
    usable = min(share.size, gpu.free_bytes or share.size) - _beyond_fraction(draft)
    return max(1, math.floor(SHARE_STEPS * usable / (gpu.total or 1))) / SHARE_STEPS


def follow_share(draft: VllmDraft) -> Iterator[Finding]:
    """Lower an unset fraction to the share of each GPU that this start was given."""
    if draft.args.has(FRACTION) or (tightest := tightest_share(draft)) is None:
        return
    gpu, share = tightest
    fraction = _fraction_within(draft, gpu, share)
    # If no more than the share is free, `choose_fraction` sets the fraction instead.
    if share.size < (gpu.free_bytes or 0) and fraction < memory.fraction_of(draft):
        flag = SetFlag(FRACTION, fraction)
        message = (
            f"{flag}: {share.origin} gives this start {human(share.size)} of each GPU's"
            f" {human(gpu.total or 0)}"
        )
        yield change(
            codes.MEMORY_SHARE,
            message,
            flag,
            about=(FRACTION, share.origin),
            fraction=fraction,
            share=share.size,
        )


def choose_fraction(draft: VllmDraft) -> Iterator[Finding]:
    """Lower an unset fraction if the fullest GPU has too little free memory for the default."""
    gpus = [gpu for gpu in used_gpus(draft) if gpu.total and gpu.free is not None]
    if not gpus or draft.args.has(FRACTION) or topology_of(draft).ray:
        return
    fullest = min(gpus, key=_free_fraction)
    default, fraction = memory.fraction_of(draft), math.floor(100 * _free_fraction(fullest)) / 100
    free, total = fullest.free or 0, fullest.total or 0
    if memory.is_extensible(draft):  # This vLLM would take all the memory that it finds free.
        needs_cap = fullest.unified or free < SHARED_BELOW * total
    else:
        needs_cap = free - memory.CUDA_CONTEXT // 2 < default * total
    # If nothing is free, `memory_checks.check_fraction` reports that.
    if needs_cap and 0 < fraction < default:
        message = f"{FRACTION} {fraction}: only {human(free)} of {human(total)} is free"
        flag = SetFlag(FRACTION, fraction)
        yield change(
            codes.MEMORY_FRACTION,
            message,
            flag,
            about=FRACTION,
            fraction=fraction,
            free=free,
            total=total,
        )


def _free_fraction(gpu: Gpu) -> float:
    """Return the fraction of the GPU that is free after a reserve. It may be negative."""
    reserve = HOST_RESERVE if gpu.unified else memory.CUDA_CONTEXT
    return ((gpu.free or 0) - reserve) / (gpu.total or 1)


def with_fraction(draft: VllmDraft) -> VllmDraft:
    """Return the draft with the fraction that `follow_share` and `choose_fraction` would set."""
    for rule in (follow_share, choose_fraction):
        for finding in rule(draft):
            draft = draft.changed(*finding.changes)
    return draft


def check_share(draft: VllmDraft) -> Iterator[Finding]:
    """Warn if the KV size or the fraction that is set would exceed this start's share of a GPU."""
    if (tightest := tightest_share(draft)) is None:
        return
    gpu, share = tightest
    stated = draft.args.find(*STATES_KV)
    if stated and (planned := memory.budget(draft)):
        fix = Fix(f"lower {stated.name}, or unset it")
        yield from gpu_shares.check_share(share, planned.total, fix)
    elif draft.args.has(FRACTION):
        fix = Fix("pass ", SetFlag(FRACTION, _fraction_within(draft, gpu, share)), ", or unset it")
        needed = int(memory.fraction_of(draft) * (gpu.total or 0))
        yield from gpu_shares.check_share(share, needed, fix)
