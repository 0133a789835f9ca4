"""Choose what the user left unset: the fraction, the split over GPUs, sequences and context."""

import math
from collections.abc import Iterator

from entrypoint.changes import Fix, SetFlag
from entrypoint.engines.vllm import derived, traits
from entrypoint.engines.vllm.auto_length import AUTO_LENGTH, can_fit_itself
from entrypoint.engines.vllm.gpu import memory
from entrypoint.engines.vllm.gpu.devices import used_gpus, visible_gpus
from entrypoint.engines.vllm.gpu.grounds import size_is_known, weights_are_known
from entrypoint.engines.vllm.gpu.overhead import batch_of
from entrypoint.engines.vllm.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.topology import SPREADS, split_over, topology_of
from entrypoint.machine.facts import Gpu
from entrypoint.model.facts import Checkpoint
from entrypoint.plan import Finding, change, warning
from entrypoint.rules.context import check_minimum
from entrypoint.units import GIB, counted, human

FRACTION = "--gpu-memory-utilization"
USEFUL_CONTEXT = 4096  # a GPU that cannot hold this much does not hold the model
HOST_RESERVE = 8 * GIB  # on unified memory, for vLLM's own processes and the system
SHARED_BELOW = 0.9  # of a GPU being free; an idle one shows 0.97 or more
MORE_ROOM = Fix(
    "use a larger GPU or several, a quantised model, or ", SetFlag("--kv-cache-dtype", "fp8")
)


def _split_flags(model: Checkpoint | None, gpus: int) -> list[SetFlag]:
    return [
        SetFlag(name, size)
        for name, size in zip(SPREADS, split_over(model, gpus), strict=False)
        if size > 1
    ]


def choose_parallelism(draft: VllmDraft) -> Iterator[Finding]:
    model, topology, file = draft.model, topology_of(draft), draft.request.model_file
    asked = int(file.num_gpus or 0)
    if draft.args.has(*SPREADS, "--device-ids") or topology.several_nodes or topology.ray:
        return
    if asked > 1:
        flags = _split_flags(model, asked)
        message = f"{' '.join(map(str, flags))} for num_gpus in {file.path}"
        yield change("config.applied", message, *flags)
    is_free = not asked and len(visible_gpus(draft)) > 1 and not topology.must_agree
    if model and is_free and weights_are_known(draft, model).yes:
        yield from _spread(draft, model)


def _spread(draft: VllmDraft, model: Checkpoint) -> Iterator[Finding]:
    wanted = max(USEFUL_CONTEXT, draft.request.settings.min_context or 0)
    length = derived.given_length(draft) or min(derived.default_length(draft, model), wanted)
    counts_cache = size_is_known(draft, model).yes

    def holds(gpus: int) -> bool:
        spread = draft.changed(*_split_flags(model, gpus))
        for finding in choose_fraction(spread):
            spread = spread.changed(*finding.changes)
        found = memory.estimate(spread, model, length)
        if found is None:
            return True
        if gpus > 1:
            return found.holds(length, found.margin)
        # One GPU is left alone unless it falls short by more than we may be wrong.
        return found.holds(length, -found.margin) if counts_cache else found.weights < found.allowed

    counts = range(1, len(visible_gpus(draft)) + 1)
    usable = [n for n in counts if split_over(model, n)[1] <= len(model.layers)]
    # Tensor parallelism alone is faster, and more models support it.
    plain = [n for n in usable if split_over(model, n)[1] == 1]
    gpus = next(filter(holds, plain + usable), usable[-1])
    if flags := _split_flags(model, gpus):
        message = (
            f"{' '.join(map(str, flags))}: one GPU cannot hold {human(model.weights)} of weights"
            f" and {counted(length, 'token')}"
        )
        yield change(
            "parallel.sized", message, *flags, gpus=gpus, weights=model.weights, context=length
        )


def choose_fraction(draft: VllmDraft) -> Iterator[Finding]:
    gpus = [gpu for gpu in used_gpus(draft) if gpu.total and gpu.free is not None]
    if not gpus or draft.args.has(FRACTION) or topology_of(draft).ray:
        return
    fullest = min(gpus, key=_free_share)
    default, fraction = (
        memory.fraction_of(draft),
        max(0.01, math.floor(100 * _free_share(fullest)) / 100),
    )
    free, total = fullest.free or 0, fullest.total or 0
    if memory.is_extensible(draft):  # it would take all that it finds
        needs_cap = fullest.unified or free < SHARED_BELOW * total
    else:
        needs_cap = free - memory.CUDA_CONTEXT // 2 < default * total
    if needs_cap and fraction < default:
        message = f"{FRACTION} {fraction}: only {human(free)} of {human(total)} is free"
        flag = SetFlag(FRACTION, fraction)
        yield change("memory.fraction", message, flag, fraction=fraction, free=free, total=total)


def _free_share(gpu: Gpu) -> float:
    reserve = HOST_RESERVE if gpu.unified else memory.CUDA_CONTEXT
    return ((gpu.free or 0) - reserve) / (gpu.total or 1)


def choose_sequences(draft: VllmDraft) -> Iterator[Finding]:
    """vLLM refuses more sequences than there are blocks for their recurrent state."""
    model = draft.model
    if model is None or not model.recurrent or release_of(draft).has(traits.STATE_PER_SEQUENCE).no:
        return
    if draft.args.switch("--enforce-eager"):  # only capturing CUDA graphs needs them all
        return
    length = memory.length_of(draft, model)
    found = memory.estimate(draft, model, length)
    sequences = batch_of(draft, model, length).sequences
    if found is None or found.kv <= 0 or sequences * found.cache.block_bytes <= found.kv:
        return
    blocks = max(found.kv - found.margin, found.kv // 2) // found.cache.block_bytes
    flag = SetFlag("--max-num-seqs", max(1, blocks))
    cause = (
        f"each sequence keeps recurrent state, and about {blocks:,} blocks fit, not {sequences:,}"
    )
    is_free = not draft.args.has("--max-num-seqs") and not topology_of(draft).must_agree
    is_beyond_error = sequences * found.cache.block_bytes > found.kv + found.margin
    if is_free and is_beyond_error and size_is_known(draft, model).yes:
        yield change(
            "sequences.sized", f"{flag}: {cause}", flag, blocks=blocks, sequences=sequences
        )
    else:
        yield warning(
            "sequences.sized", cause, Fix("pass ", flag), blocks=blocks, sequences=sequences
        )


def choose_context(draft: VllmDraft) -> Iterator[Finding]:
    model = draft.model
    if model is None or not model.has_cache or derived.given_length(draft):
        return
    has_auto, known = can_fit_itself(draft, model), size_is_known(draft, model)
    full = derived.default_length(draft, model)
    found = memory.estimate(draft, model, full)
    if found is None or found.holds(full, found.margin):
        yield from check_minimum(draft, full, full, MORE_ROOM, known)
        return
    if not has_auto and (found.holds(full) or not known.yes):
        return  # it may well start as it is; the check speaks
    length = memory.longest_context(draft, model, full, safely=not has_auto)
    if length:
        yield from check_minimum(draft, length, full, MORE_ROOM, known)
    # Where nothing fits by our estimate, `auto` may still save the start.
    is_hopeless = not length and (not has_auto or found.weights > found.allowed)
    if draft.args.has("--max-model-len") or is_hopeless:
        return
    needed = found.cache.bytes_for(full)
    left = f"about {human(found.kv)}" if found.kv > 0 else "next to nothing"
    reason = (
        f"the model's {full:,} tokens need {human(needed)} of KV cache, and {left} would be left"
    )
    numbers = {"context": length, "model_context": full, "needed": needed}
    if topology_of(draft).must_agree:
        if not found.holds(full):
            safe = SetFlag(
                "--max-model-len", memory.longest_context(draft, model, full, safely=True)
            )
            fix = Fix("pass ", safe, " on every pod") if safe.value else MORE_ROOM
            yield warning("context.sized", reason, fix, **numbers)
        return
    flag, outcome = SetFlag("--max-model-len", length), f"{counted(length, 'token')} fit"
    if has_auto:
        flag, outcome = AUTO_LENGTH, "vLLM will measure what fits"
        outcome += f", about {length:,} tokens" if length else ""
    more = MORE_ROOM if length < full else None
    yield change("context.sized", f"{flag}: {outcome}; {reason}", flag, fix=more, **numbers)
