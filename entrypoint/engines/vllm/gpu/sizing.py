"""Choose what the user left unset: the sequences and the context."""

from collections.abc import Iterator
from typing import NamedTuple

from entrypoint.core import codes
from entrypoint.core.edits import Fix, SetFlag
from entrypoint.core.finding import Finding, change, warning
from entrypoint.engines.vllm.arguments import defaults
from entrypoint.engines.vllm.arguments.defaults import AUTO_LENGTH, can_fit_itself
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.gpu import memory
from entrypoint.engines.vllm.gpu.overhead import batch_of, captures_full_graphs
from entrypoint.engines.vllm.gpu.size_certainty import size_is_known
from entrypoint.engines.vllm.gpu.spreading import LARGER_GPU, more_gpus
from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.parallel.topology import topology_of
from entrypoint.rules.context import check_minimum
from entrypoint.util.units import counted, human

FP8_CACHE = SetFlag("--kv-cache-dtype", "fp8")
OTHER_WAYS = Fix(", a quantised model, or ", FP8_CACHE)
MORE_ROOM = Fix(LARGER_GPU, OTHER_WAYS)
HYBRID_ERROR_SHARE = 4  # reported hybrids had up to 23% fewer blocks than we expect


class Blocks(NamedTuple):
    """The blocks of a hybrid's cache, and the sequences that they serve."""

    expected: int
    fewest: int  # that vLLM may be left with
    running: int  # the most requests at once, as each takes a block in every group of layers
    safe: int  # the sequences that we set or advise


def choose_sequences(draft: VllmDraft) -> Iterator[Finding]:
    """vLLM refuses more sequences than there are blocks for their recurrent state."""
    model = draft.model
    if model is None or not model.recurrent or release_of(draft).has(traits.STATE_PER_SEQUENCE).no:
        return
    if not captures_full_graphs(draft):  # only those graphs need a block for every sequence
        return
    length = memory.length_of(draft, model)
    found = memory.estimate(draft, model, length)
    if found and found.kv <= 0:  # the logits of so many sequences may be what takes the room
        found = memory.estimate(draft.changed(SetFlag("--max-num-seqs", 1)), model, length)
    if found is None or found.kv <= 0:
        return
    sequences = batch_of(draft, model, length).sequences
    blocks, is_given = _blocks_of(found), draft.args.has("--max-num-seqs")
    if sequences <= (blocks.expected if is_given else max(blocks.fewest, blocks.safe)):
        return
    flag, expected = SetFlag("--max-num-seqs", blocks.safe), blocks.expected
    cause = (
        f"vLLM needs a block of recurrent state for each of {sequences:,} sequences,"
        f" and about {expected:,} fit"
    )
    may_start_as_it_is = sequences <= expected
    if may_start_as_it_is:
        cause += f", but it may find as few as {blocks.fewest:,}"
    is_free = not is_given and not topology_of(draft).must_agree
    is_harmless = not may_start_as_it_is or blocks.running <= blocks.safe
    if is_free and is_harmless and size_is_known(draft, model).yes:
        yield change(
            codes.SEQUENCES_SIZED, f"{flag}: {cause}", flag, blocks=expected, sequences=sequences
        )
    else:
        yield warning(
            codes.SEQUENCES_SIZED, cause, Fix("pass ", flag), blocks=expected, sequences=sequences
        )


def _blocks_of(found: memory.Estimate) -> Blocks:
    expected = found.kv // found.cache.block_bytes
    running = expected // sum(found.cache.groups.values())
    if not found.margin:  # the start states the cache's size
        return Blocks(expected, expected, running, safe=max(1, expected))
    doubt = max(found.margin, found.kv // HYBRID_ERROR_SHARE)
    fewest = max(0, found.kv - doubt) // found.cache.block_bytes
    # Before 0.26, vLLM profiles its graphs on a trial cache of two blocks for each sequence.
    return Blocks(expected, fewest, running, safe=max(1, min(expected // 2, max(fewest, running))))


def choose_context(draft: VllmDraft) -> Iterator[Finding]:
    model = draft.model
    if model is None or not model.has_cache or defaults.given_length(draft):
        return
    has_auto, known = can_fit_itself(draft, model), size_is_known(draft, model)
    full = defaults.default_length(draft, model)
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
            yield warning(codes.CONTEXT_SIZED, reason, fix, about="--max-model-len", **numbers)
        return
    flag, outcome = SetFlag("--max-model-len", length), f"{counted(length, 'token')} fit"
    if has_auto:
        flag, outcome = AUTO_LENGTH, "vLLM will measure what fits"
        outcome += f", about {length:,} tokens" if length else ""
    more = MORE_ROOM if length < full else None
    yield change(
        codes.CONTEXT_SIZED,
        f"{flag}: {outcome}; {reason}",
        flag,
        fix=more,
        about="--max-model-len",
        **numbers,
    )
