"""What traffic can use on CPU, and what comes first where memory is short."""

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
# Each GiB of cache is resident from the start and adds 2 s to it, so take what these CPUs can
# use rather than all that fits.
SEQUENCES_PER_THREAD, TOKENS_PER_SEQUENCE = 16, 512
# Room for prompt logprobs takes at most this share of the budget, and none from a useful context.
LOGPROBS_SHARE, CONTEXT_BEFORE_LOGPROBS = 8, 8192
AMPLE_TOKENS = 32768  # a CPU takes minutes to fill them, so more are not worth a shorter batch
FEWEST_CONTEXTS, MOST_CONTEXTS = 2, 4  # full ones, and between these one for each thread


def room_for_kv(
    draft: VllmDraft, model: Checkpoint, length: int, sequences: int | None = None
) -> int | None:
    """For each worker."""
    room, budget = (
        room_beside_logprobs(draft, model, length, sequences),
        memory_budget(draft).budget,
    )
    if room is None or budget is None:
        return None
    kept = min(logprobs.peak_bytes(draft, model, length), budget // LOGPROBS_SHARE)
    return room - kept // topology_of(draft).workers


def room_beside_logprobs(
    draft: VllmDraft, model: Checkpoint, length: int, sequences: int | None = None
) -> int | None:
    """What the KV cache and prompt logprobs share. An unset media cache gets what they leave."""
    budget = memory_budget(draft).budget
    if budget is None:
        return None
    sequences = sequences or draft.args.integer("--max-num-seqs") or FEWEST_SEQUENCES
    taken = memory.weights(draft, model) + sum(
        memory.overheads(draft, model, length, sequences).values()
    )
    if media.stated_cache(draft) is not None:
        taken += media.cache_bytes(draft, model)
    if unsized_speculation(draft, model):
        taken += memory.weights(draft, model) // 4  # an allowance for weights that we do not read
    return (memory.usable(budget) - taken) // topology_of(draft).workers


def with_batch_for(draft: VllmDraft, model: Checkpoint, length: int) -> VllmDraft:
    """float32, the sequences and a context of `length` come before the size of a batch."""
    return draft if length > AMPLE_TOKENS else _at_its_leanest(draft, model)


@once
def _at_its_leanest(draft: VllmDraft, model: Checkpoint) -> VllmDraft:
    length = defaults.given_length(draft) or defaults.default_length(draft, model)
    settings = logprobs.leanest(draft, model, length)
    return draft.changed(*settings) if settings else draft


def room_for_context(draft: VllmDraft, model: Checkpoint, length: int) -> int | None:
    """The longer a context, the more comes before it."""
    lean = with_batch_for(draft, model, length)
    if length <= CONTEXT_BEFORE_LOGPROBS:
        return room_beside_logprobs(lean, model, length)
    if length <= AMPLE_TOKENS or draft.args.has("--max-num-seqs"):
        return room_for_kv(lean, model, length)
    return room_for_kv(lean, model, length, useful_sequences(draft))


def useful_sequences(draft: VllmDraft) -> int:
    threads = compute_threads(draft) or memory.DEFAULT_SEQUENCES
    return min(memory.DEFAULT_SEQUENCES, SEQUENCES_PER_THREAD * threads)


def useful_kv(draft: VllmDraft, cache: Cache, length: int) -> int:
    sequences = memory.sequences_of(draft)
    contexts = min(max(FEWEST_CONTEXTS, compute_threads(draft) or MOST_CONTEXTS), MOST_CONTEXTS)
    busy = sequences if draft.args.has("--max-num-seqs") else useful_sequences(draft)
    return max(
        cache.bytes_for(length, min(sequences, contexts)),
        cache.bytes_for(min(length, TOKENS_PER_SEQUENCE), busy),
    )
