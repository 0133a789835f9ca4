"""Choose the number of sequences and the context on GPUs, where the user left them unset."""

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
MORE_MEMORY = Fix(LARGER_GPU, OTHER_WAYS)
# A hybrid's cache may fall short by its size divided by this. In reported failures, hybrids had up
# to 23% fewer blocks than estimated.
HYBRID_ERROR_SHARE = 4


class Blocks(NamedTuple):
    """These counts describe a hybrid's KV cache, and the sequences that it can serve."""

    expected: int  # The estimate gives this many blocks.
    fewest: int  # vLLM may find as few blocks as this.
    # At most this many requests run at once, as each takes a block in every group of layers.
    running: int
    safe: int  # The launcher sets or advises this many sequences.


def choose_sequences(draft: VllmDraft) -> Iterator[Finding]:
    """Lower --max-num-seqs for a model with recurrent layers, or advise that.

    vLLM refuses to start with more sequences than it has blocks for their recurrent state.
    """
    model = draft.model
    if model is None or not model.recurrent or release_of(draft).has(traits.STATE_PER_SEQUENCE).no:
        return
    if not captures_full_graphs(draft):  # Only full graphs need a block for each sequence.
        return
    length = memory.length_of(draft, model)
    estimate = memory.estimate(draft, model, length)
    if estimate and estimate.kv <= 0:  # The logits of so many sequences may be what fills the GPU.
        estimate = memory.estimate(draft.changed(SetFlag("--max-num-seqs", 1)), model, length)
    if estimate is None or estimate.kv <= 0:
        return
    sequences = batch_of(draft, model, length).sequences
    blocks, is_given = _blocks_of(estimate), draft.args.has("--max-num-seqs")
    if sequences <= (blocks.expected if is_given else max(blocks.fewest, blocks.safe)):
        return
    flag, expected = SetFlag("--max-num-seqs", blocks.safe), blocks.expected
    cause = (
        f"vLLM needs a block of recurrent state for each of {sequences:,} sequences,"
        f" and about {expected:,} fit"
    )
    may_start_as_it_is = sequences <= expected
    if may_start_as_it_is:
        cause += f", but vLLM may find as few as {blocks.fewest:,}"
    may_choose = not is_given and not topology_of(draft).must_agree
    is_harmless = not may_start_as_it_is or blocks.running <= blocks.safe
    if may_choose and is_harmless and size_is_known(draft, model).yes:
        yield change(
            codes.SEQUENCES_SIZED,
            f"{flag}: {cause}",
            flag,
            about=flag.name,
            blocks=expected,
            sequences=sequences,
        )
    else:
        yield warning(
            codes.SEQUENCES_SIZED, cause, Fix("pass ", flag), blocks=expected, sequences=sequences
        )


def _blocks_of(estimate: memory.Estimate) -> Blocks:
    expected = estimate.kv // estimate.cache.block_bytes
    running = expected // sum(estimate.cache.groups.values())
    if not estimate.margin:  # The start states the cache's size, so the count is exact.
        return Blocks(expected, expected, running, safe=max(1, expected))
    possible_error = max(estimate.margin, estimate.kv // HYBRID_ERROR_SHARE)
    fewest = max(0, estimate.kv - possible_error) // estimate.cache.block_bytes
    # Before 0.26, vLLM profiles its graphs on a trial cache of two blocks for each sequence.
    return Blocks(expected, fewest, running, safe=max(1, min(expected // 2, max(fewest, running))))


def choose_context(draft: VllmDraft) -> Iterator[Finding]:
    """Shorten the context if the user left it unset and the model's own may not fit.

    A release that has `--max-model-len auto` gets that, and measures for itself.
    """
    model = draft.model
    if model is None or not model.has_cache or defaults.given_length(draft):
        return
    has_auto, known = can_fit_itself(draft, model), size_is_known(draft, model)
    full = defaults.default_length(draft, model)
    estimate = memory.estimate(draft, model, full)
    if estimate is None or estimate.holds(full, estimate.margin):
        yield from check_minimum(draft, full, full, MORE_MEMORY, known)
        return
    if not has_auto and (estimate.holds(full) or not known.yes):
        return  # The start may well work as it is. If not, `check_memory` reports that.
    length = memory.longest_context(draft, model, full, safely=not has_auto)
    if 0 < length < (draft.request.settings.min_context or 0):
        yield from check_minimum(
            draft, length, full, Fix(more_gpus(draft).advice, OTHER_WAYS), known
        )
    # Even if nothing fits by the estimate, `auto` may still let vLLM start.
    is_hopeless = not length and (not has_auto or estimate.weights > estimate.allowed)
    if draft.args.has("--max-model-len") or is_hopeless:
        return
    needed = estimate.cache.bytes_for(full)
    left = f"about {human(estimate.kv)}" if estimate.kv > 0 else "next to nothing"
    reason = (
        f"the model's {full:,} tokens need {human(needed)} of KV cache, and {left} is left for it"
    )
    numbers = {"context": length, "model_context": full, "needed": needed}
    if topology_of(draft).must_agree:
        if not estimate.holds(full):
            safe_length = memory.longest_context(draft, model, full, safely=True)
            safe = SetFlag("--max-model-len", safe_length)
            fix = Fix("pass ", safe, " on every pod") if safe.value else MORE_MEMORY
            yield warning(codes.CONTEXT_SIZED, reason, fix, about="--max-model-len", **numbers)
        return
    flag, outcome = SetFlag("--max-model-len", length), f"{counted(length, 'token')} fit"
    if has_auto:
        flag, outcome = AUTO_LENGTH, "vLLM will measure what fits"
        outcome += f", about {length:,} tokens" if length else ""
    more = MORE_MEMORY if length < full else None
    yield change(
        codes.CONTEXT_SIZED,
        f"{flag}: {outcome}; {reason}",
        flag,
        fix=more,
        about="--max-model-len",
        **numbers,
    )
