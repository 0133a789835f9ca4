"""Choose what the user left unset: the sequences and the context."""

from collections.abc import Iterator

from entrypoint.changes import Fix, SetFlag
from entrypoint.engines.vllm import derived, traits
from entrypoint.engines.vllm.auto_length import AUTO_LENGTH, can_fit_itself
from entrypoint.engines.vllm.gpu import memory
from entrypoint.engines.vllm.gpu.grounds import size_is_known
from entrypoint.engines.vllm.gpu.overhead import batch_of
from entrypoint.engines.vllm.gpu.spreading import LARGER_GPU, more_gpus
from entrypoint.engines.vllm.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.topology import topology_of
from entrypoint.plan import Finding, change, warning
from entrypoint.rules.context import check_minimum
from entrypoint.units import counted, human

FP8_CACHE = SetFlag("--kv-cache-dtype", "fp8")
OTHER_WAYS = Fix(", a quantised model, or ", FP8_CACHE)
MORE_ROOM = Fix(LARGER_GPU, OTHER_WAYS)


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
    if 0 < length < (draft.request.settings.min_context or 0):
        yield from check_minimum(
            draft, length, full, Fix(more_gpus(draft).advice, OTHER_WAYS), known
        )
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
