"""Decide how much KV cache traffic can use on CPU, and what gets memory first when it is short.

docs/sizing.md lists the order in which memory is handed out.
"""

from entrypoint.engines.vllm.arguments import defaults
from entrypoint.engines.vllm.arguments.grammar import VllmDraft
from entrypoint.engines.vllm.cpu import logprobs, media, memory
from entrypoint.engines.vllm.memory.kv_pool import Cache
from entrypoint.engines.vllm.memory.speculation import unsized_speculation
from entrypoint.engines.vllm.parallel.topology import topology_of
from entrypoint.model.facts import Checkpoint
from entrypoint.planning.draft import once
from entrypoint.rules.resources import compute_threads, memory_budget

FEWEST_SEQUENCES = 8
# Each GiB of KV cache is resident from the start and makes the start 2 s slower. The cache is
# therefore sized for the traffic that these CPUs can serve, and not for all the memory there is.
SEQUENCES_PER_THREAD, TOKENS_PER_SEQUENCE = 16, 512
# The reserve for prompt logprobs is at most the budget divided by LOGPROBS_SHARE, and it never
# shortens a context of up to CONTEXT_BEFORE_LOGPROBS tokens.
LOGPROBS_SHARE, CONTEXT_BEFORE_LOGPROBS = 8, 8192
# A CPU takes minutes to fill this many tokens, so more are not worth a smaller batch.
AMPLE_TOKENS = 32768
# The cache holds one full context for each thread, within these bounds.
FEWEST_CONTEXTS, MOST_CONTEXTS = 2, 4


def available_for_kv(
    draft: VllmDraft, model: Checkpoint, length: int, sequences: int | None = None
) -> int | None:
    """Return the bytes that each worker's KV cache may take, after a reserve for logprobs.

    None means that the memory budget is unknown.
    """
    shared = available_for_kv_and_logprobs(draft, model, length, sequences)
    budget = memory_budget(draft).budget
    if shared is None or budget is None:
        return None
    reserve = min(logprobs.peak_bytes(draft, model, length), budget // LOGPROBS_SHARE)
    return shared - reserve // topology_of(draft).workers


def available_for_kv_and_logprobs(
    draft: VllmDraft, model: Checkpoint, length: int, sequences: int | None = None
) -> int | None:
    """Return the bytes that each worker's KV cache and prompt logprobs share.

    A media cache of unset size is not subtracted, because it gets what those two leave. None means
    that the memory budget is unknown.
    """
    budget = memory_budget(draft).budget
    if budget is None:
        return None
    sequences = sequences or draft.args.integer("--max-num-seqs") or FEWEST_SEQUENCES
    overheads = memory.overheads(draft, model, length, sequences)
    taken = memory.weights(draft, model) + sum(overheads.values())
    if media.stated_cache(draft) is not None:
        taken += media.cache_bytes(draft, model)
    if unsized_speculation(draft, model):
        # This is an allowance for a drafter whose weights were not read.
        taken += memory.weights(draft, model) // 4
    return (memory.usable(budget) - taken) // topology_of(draft).workers


def with_batch_for(draft: VllmDraft, model: Checkpoint, length: int) -> VllmDraft:
    """Return the draft with the batch size to assume when sizing for `length` tokens.

    Up to AMPLE_TOKENS, that is the batch with the lowest peak, because the context, float32 and the
    sequences matter more than a large batch.
    """
    return draft if length > AMPLE_TOKENS else _with_lowest_peak(draft, model)


@once
def _with_lowest_peak(draft: VllmDraft, model: Checkpoint) -> VllmDraft:
    length = defaults.given_length(draft) or defaults.default_length(draft, model)
    settings = logprobs.lowest_peak(draft, model, length)
    return draft.changed(*settings) if settings else draft


def available_for_context(draft: VllmDraft, model: Checkpoint, length: int) -> int | None:
    """Return the bytes that each worker may spend on a context of `length` tokens.

    The longer the context is, the more is reserved ahead of it: first prompt logprobs, and then a
    full batch and a useful number of sequences. None means that the memory budget is unknown.
    """
    lean = with_batch_for(draft, model, length)
    if length <= CONTEXT_BEFORE_LOGPROBS:
        return available_for_kv_and_logprobs(lean, model, length)
    if length <= AMPLE_TOKENS or draft.args.has("--max-num-seqs"):
        return available_for_kv(lean, model, length)
    return available_for_kv(lean, model, length, useful_sequences(draft))


def useful_sequences(draft: VllmDraft) -> int:
    """Return how many sequences these CPUs can usefully serve at once."""
    threads = compute_threads(draft) or memory.DEFAULT_SEQUENCES
    return min(memory.DEFAULT_SEQUENCES, SEQUENCES_PER_THREAD * threads)


def useful_kv(draft: VllmDraft, cache: Cache, length: int) -> int:
    """Return the bytes of KV cache that traffic can use: a few full contexts or many short."""
    sequences = memory.sequences_of(draft)
    contexts = min(max(FEWEST_CONTEXTS, compute_threads(draft) or MOST_CONTEXTS), MOST_CONTEXTS)
    busy = sequences if draft.args.has("--max-num-seqs") else useful_sequences(draft)
    return max(
        cache.bytes_for(length, min(sequences, contexts)),
        cache.bytes_for(min(length, TOKENS_PER_SEQUENCE), busy),
    )
