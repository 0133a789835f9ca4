"""A GPU that other processes hold, and the fractions that can still work there."""

from entrypoint.changes import Fix, SetFlag
from entrypoint.engines.vllm import derived
from entrypoint.engines.vllm.gpu import memory
from entrypoint.engines.vllm.gpu.devices import used_gpus, visible_gpus
from entrypoint.engines.vllm.grammar import FRACTION, VllmDraft
from entrypoint.rules.gpus import held_by_others


def neighbours_share(draft: VllmDraft) -> str:
    """The end of a message, or nothing where the GPUs are idle."""
    return next(filter(None, map(held_by_others, used_gpus(draft))), "")


def evict(draft: VllmDraft) -> Fix:
    fix = "stop what else uses the GPU (`nvidia-smi` on the host names it)"
    idle = [gpu for gpu in visible_gpus(draft) if not held_by_others(gpu)]
    if len(idle) >= len(used_gpus(draft)):
        return Fix(fix, ", or choose an idle one with CUDA_VISIBLE_DEVICES")
    return Fix(fix)


def working_fraction(draft: VllmDraft, most: float) -> float | None:
    """The largest up to `most` that is free, if the model fits in it."""
    shares = (
        ((gpu.room or 0) - memory.CUDA_CONTEXT) * 100 // gpu.total / 100
        for gpu in used_gpus(draft)
        if gpu.total
    )
    fraction = min([most, *shares])
    if fraction <= 0:
        return None
    if draft.model is None:
        return fraction
    length = derived.given_length(draft) or 1
    found = memory.estimate(draft.changed(SetFlag(FRACTION, fraction)), draft.model, length)
    return fraction if found is None or found.holds(length) else None
