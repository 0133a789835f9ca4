"""Choose what the user left unset: the fraction, the split over GPUs, sequences and context."""

import math
from collections.abc import Iterator

from entrypoint.engines.vllm import derived
from entrypoint.engines.vllm.gpu import memory
from entrypoint.engines.vllm.gpu.devices import used_gpus, visible_gpus
from entrypoint.engines.vllm.gpu.overhead import batch_of
from entrypoint.engines.vllm.grammar import VllmDraft
from entrypoint.engines.vllm.topology import SPREADS, split_over, topology_of
from entrypoint.engines.vllm.versions import release_of
from entrypoint.model.facts import Checkpoint
from entrypoint.plan import Finding, SetFlag, change, warning
from entrypoint.rules.context import check_minimum
from entrypoint.units import GIB, human

FRACTION = "--gpu-memory-utilization"
USEFUL_CONTEXT = 4096  # a GPU that cannot hold this much does not hold the model
HOST_RESERVE = 8 * GIB  # on unified memory, for vLLM's own processes and the system
SHARED_BELOW = 0.9  # of a GPU being free; an idle one shows 0.97 or more
MORE_ROOM = "use a larger GPU or several, a quantised model, or `--kv-cache-dtype fp8`"


def _split_flags(model: Checkpoint | None, gpus: int) -> list[SetFlag]:
    return [
        SetFlag(name, size)
        for name, size in zip(SPREADS, split_over(model, gpus), strict=False)
        if size > 1
    ]


def choose_parallelism(draft: VllmDraft) -> Iterator[Finding]:
    model, topology, asked = (
        draft.model,
        topology_of(draft),
        int(draft.request.model_file.num_gpus or 0),
    )
    count = len(visible_gpus(draft))
    if draft.args.has(*SPREADS, "--device-ids") or topology.several_nodes or topology.ray:
        return
    if asked > 1:
        flags = _split_flags(model, asked)
        yield change(
            "config.applied",
            f"{' '.join(map(str, flags))} for num_gpus in {draft.request.model_file.path}",
            *flags,
        )
        return
    if (
        model is None
        or asked
        or count < 2
        or topology.must_agree
        or draft.args.has("--cpu-offload-gb")
    ):
        return
    wanted = max(USEFUL_CONTEXT, draft.request.settings.min_context or 0)
    length = derived.given_length(draft) or min(derived.default_length(draft, model), wanted)

    def holds(gpus: int) -> bool:
        spread = draft.changed(*_split_flags(model, gpus))
        spread = spread.changed(
            *(c for finding in choose_fraction(spread) for c in finding.changes)
        )
        found = memory.estimate(spread, model, length)
        # One GPU is left alone unless it really falls short.
        return found is None or found.holds(length, found.margin if gpus > 1 else 0)

    most = len(model.layers)
    usable = [n for n in range(1, count + 1) if split_over(model, n)[1] <= most]
    # Tensor parallelism alone is faster, and more models support it.
    plain = [n for n in usable if split_over(model, n)[1] == 1]
    gpus = next(filter(holds, plain + usable), usable[-1])
    if flags := _split_flags(model, gpus):
        message = (
            f"{' '.join(map(str, flags))}: one GPU cannot hold {human(model.weights)} of weights"
            f" and {length:,} tokens"
        )
        yield change("parallel.sized", message, *flags)


def choose_fraction(draft: VllmDraft) -> Iterator[Finding]:
    gpus = [gpu for gpu in used_gpus(draft) if gpu.total and gpu.free is not None]
    if not gpus or draft.args.has(FRACTION) or topology_of(draft).ray:
        return
    shares = [
        ((gpu.free or 0) - (HOST_RESERVE if gpu.unified else memory.CUDA_CONTEXT))
        / (gpu.total or 1)
        for gpu in gpus
    ]
    fraction = max(0.01, math.floor(100 * min(shares)) / 100)
    is_shared = any(
        gpu.unified or (gpu.free or 0) < SHARED_BELOW * (gpu.total or 0) for gpu in gpus
    )
    is_short = any(
        (gpu.free or 0) - memory.CUDA_CONTEXT // 2 < memory.fraction_of(draft) * (gpu.total or 0)
        for gpu in gpus
    )
    if fraction < memory.fraction_of(draft) and (
        is_shared or (is_short and not memory.is_extensible(draft))
    ):
        fullest = gpus[shares.index(min(shares))]
        message = (
            f"{FRACTION} {fraction}: only {human(fullest.free or 0)} of {human(fullest.total or 0)}"
            " is free"
        )
        yield change("memory.fraction", message, SetFlag(FRACTION, fraction))


def choose_sequences(draft: VllmDraft) -> Iterator[Finding]:
    """vLLM refuses more sequences than there are blocks for their recurrent state."""
    model = draft.model
    if model is None or not model.recurrent:
        return
    length = memory.length_of(draft, model)
    found, sequences = (
        memory.estimate(draft, model, length),
        batch_of(draft, model, length).sequences,
    )
    if found is None or found.kv <= 0:
        return
    blocks = max(found.kv - found.margin, found.kv // 2) // found.cache.block_bytes
    if sequences <= blocks:
        return
    flag = SetFlag("--max-num-seqs", max(1, blocks // found.cache.blocks_for(1)))
    cause = (
        f"each sequence keeps recurrent state, and about {blocks:,} blocks fit, not {sequences:,}"
    )
    if not draft.args.has("--max-num-seqs") and not topology_of(draft).must_agree:
        yield change("sequences.sized", f"{flag}: {cause}", flag)
    elif sequences > found.kv // found.cache.block_bytes:
        yield warning("sequences.sized", cause, f"pass `{flag}`")


def choose_context(draft: VllmDraft) -> Iterator[Finding]:
    model = draft.model
    if model is None or not model.has_cache or derived.given_length(draft):
        return
    has_auto = release_of(draft).has("auto-length")
    if model.lengths.positions is None and has_auto and not topology_of(draft).must_agree:
        if not draft.args.has("--max-model-len"):
            message = "--max-model-len auto: config.json states no length, so vLLM fits its own"
            yield change("context.sized", message, SetFlag("--max-model-len", "auto"))
        return
    full = derived.default_length(draft, model)
    found = memory.estimate(draft, model, full)
    if found is None or found.holds(full, found.margin):
        yield from check_minimum(draft, full, full, MORE_ROOM)
        return
    if not has_auto and found.holds(full):
        return  # it may well start as it is; the check warns
    length = memory.longest_context(draft, model, full, safely=not has_auto)
    yield from check_minimum(draft, length, full, MORE_ROOM)
    if draft.args.has("--max-model-len") or not (length or has_auto):
        return
    reason = (
        f"the model's {full:,} tokens need {human(found.cache.bytes_for(full))} of KV cache, and"
        f" about {human(max(0, found.kv))} would be left"
    )
    if topology_of(draft).must_agree:
        safe = memory.longest_context(draft, model, full, safely=True)
        yield warning("context.sized", reason, f"pass `--max-model-len {safe}` on every pod")
        return
    flag = SetFlag("--max-model-len", "auto" if has_auto else length)
    outcome = (
        f"about {length:,} tokens, as vLLM will measure" if has_auto else f"{length:,} tokens fit"
    )
    yield change(
        "context.sized",
        f"{flag}: {outcome}; {reason}",
        flag,
        fix=MORE_ROOM if length < full else None,
    )
