"""Choose the context, the sequences and the KV cache, in the form that this version obeys."""

from collections.abc import Iterator

from entrypoint.engines.vllm import derived
from entrypoint.engines.vllm.cpu import memory
from entrypoint.engines.vllm.grammar import VllmDraft
from entrypoint.engines.vllm.kv import Cache, is_modelled
from entrypoint.engines.vllm.topology import topology_of
from entrypoint.engines.vllm.variables import KV_SPACE
from entrypoint.engines.vllm.versions import release_of
from entrypoint.model.facts import Checkpoint
from entrypoint.plan import Finding, SetEnv, SetFlag, change, warning
from entrypoint.rules import fixes
from entrypoint.rules.context import check_minimum
from entrypoint.rules.resources import compute_threads, memory_room
from entrypoint.units import GIB, MIB, ceil_div, human, largest

FEWEST_SEQUENCES = 8
SHORTEST_CONTEXT = 1024  # chosen even where our estimate, which runs high, leaves no room
MARGIN_SHARE = 50  # of the budget, for page tables and sockets
# Each GiB of cache is resident from the start and adds 2 s to it, so take what these CPUs can
# use rather than all that fits.
SEQUENCES_PER_THREAD, TOKENS_PER_SEQUENCE = 16, 512
FEWEST_CONTEXTS, MOST_CONTEXTS = 2, 4  # full ones, and between these one for each thread
UNSIZED_SHARE = 8  # of the budget, for the cache of a model that we cannot read


def room_for_kv(
    draft: VllmDraft, model: Checkpoint, length: int, sequences: int | None = None
) -> int | None:
    """For each worker."""
    budget = memory_room(draft).budget
    if budget is None:
        return None
    sequences = sequences or draft.args.integer("--max-num-seqs") or FEWEST_SEQUENCES
    taken = memory.weights(draft, model) + sum(
        memory.overheads(draft, model, length, sequences).values()
    )
    if draft.args.has("--speculative-config", "--enable-lora"):
        taken += memory.weights(draft, model) // 4  # an allowance for weights that we do not read
    return (budget - budget // MARGIN_SHARE - taken) // topology_of(draft).workers


def choose_context(draft: VllmDraft) -> Iterator[Finding]:
    model = draft.model
    if model is None or derived.given_length(draft) or topology_of(draft).ray:
        return
    full, is_given = derived.default_length(draft, model), memory.kv_is_given(draft)

    def fits(length: int) -> bool:
        cache = memory.cache_at(draft, model, length)
        room = (
            memory.kv_bytes(draft, model, cache) if is_given else room_for_kv(draft, model, length)
        )
        return room is None or cache.bytes_for(length) <= room

    length = largest(full, 128, fits) if model.has_cache else full
    length = length if is_given else max(length, min(full, SHORTEST_CONTEXT))
    whole = memory.cache_at(draft, model, full).bytes_for(full)
    shortfall = whole - (room_for_kv(draft, model, full) or 0)
    fix = fixes.more_memory(draft.machine, (memory_room(draft).budget or 0) + shortfall * 11 // 10)
    fix = "give the KV cache more, or leave its size unset" if is_given else fix
    yield from check_minimum(draft, length, full, fix)
    if length in (0, full) or draft.args.has("--max-model-len"):
        return
    reason = f"the model's {full:,} tokens would need {human(whole)} of KV cache"
    if topology_of(draft).must_agree:
        yield warning(
            "context.sized",
            f"{reason}, which does not fit",
            f"pass `--max-model-len {length}` on every pod",
        )
        return
    flag = SetFlag("--max-model-len", length if _is_exact(draft, model) else "auto")
    yield change("context.sized", f"{flag}: {length:,} tokens fit; {reason}", flag, fix=fix)


def _is_exact(draft: VllmDraft, model: Checkpoint) -> bool:
    """Where our count might be a block out, vLLM's own search is the safer one."""
    uniform = not model.recurrent and not any(layer.window for layer in model.layers)
    by_fraction = draft.args.has("--gpu-memory-utilization") and memory.stated_kv(draft) is None
    is_certain = uniform and is_modelled(draft, model) and not by_fraction
    return is_certain or not release_of(draft).has("auto-length")


def _length(draft: VllmDraft, model: Checkpoint) -> int:
    """The context to size for. Under `auto`, the longest that fits."""
    full = derived.default_length(draft, model)
    if length := derived.given_length(draft):
        return length
    if not draft.args.has("--max-model-len"):
        return full
    room = max(0, room_for_kv(draft, model, full) or 0)
    return max(memory.cache_at(draft, model, full).longest(room, full), min(full, SHORTEST_CONTEXT))


def _useful_sequences(draft: VllmDraft) -> int:
    threads = compute_threads(draft) or memory.DEFAULT_SEQUENCES
    return min(memory.DEFAULT_SEQUENCES, SEQUENCES_PER_THREAD * threads)


def choose_sequences(draft: VllmDraft) -> Iterator[Finding]:
    model = draft.model
    if model is None or draft.args.has("--max-num-seqs") or topology_of(draft).must_agree:
        return
    length = _length(draft, model)
    cache = memory.cache_at(draft, model, length)
    is_given = memory.kv_is_given(draft)

    def fits(sequences: int) -> bool:
        room, given = (
            room_for_kv(draft, model, length, sequences),
            memory.kv_bytes(draft, model, cache),
        )
        need = max(
            cache.bytes_for(length), cache.bytes_for(min(length, TOKENS_PER_SEQUENCE), sequences)
        )
        return room is None or ((given or 0) if is_given else need) <= room

    sequences = max(FEWEST_SEQUENCES, largest(_useful_sequences(draft), FEWEST_SEQUENCES, fits))
    if sequences < memory.DEFAULT_SEQUENCES and not derived.is_pooling(draft, model):
        flag = SetFlag(
            "--max-num-seqs",
            min(sequences, draft.args.integer("--max-num-batched-tokens") or sequences),
        )
        message = f"{flag}: what this memory and these CPUs serve at once; more requests queue"
        yield change("sequences.sized", message, flag)


def choose_kv(draft: VllmDraft) -> Iterator[Finding]:
    model, room = draft.model, memory_room(draft)
    if memory.kv_is_given(draft) or room.budget is None or topology_of(draft).ray:
        return
    if model is None:
        if room.limited and not draft.request.mount:
            yield _for_unknown_model(
                draft, room.budget // UNSIZED_SHARE // topology_of(draft).workers
            )
        return
    length, sequences = _length(draft, model), memory.sequences_of(draft)
    cache = memory.cache_at(draft, model, length)
    least = cache.bytes_for(length)
    available = max(least, room_for_kv(draft, model, length, sequences) or 0)
    contexts = min(max(FEWEST_CONTEXTS, compute_threads(draft) or MOST_CONTEXTS), MOST_CONTEXTS)
    busy = sequences if draft.args.has("--max-num-seqs") else _useful_sequences(draft)
    useful = max(
        cache.bytes_for(length, min(sequences, contexts)),
        cache.bytes_for(min(length, TOKENS_PER_SEQUENCE), busy),
    )
    if not room.limited and not release_of(draft).has("cpu-kv-bytes"):
        useful = max(least, min(useful, memory.OLD_DEFAULT_KV))
    settings = _settings(draft, model, cache, length, min(useful, available), available)
    spelt = " ".join(map(str, settings))
    size = memory.kv_bytes(draft.changed(*settings), model, cache) or 0
    holds = (
        f"{human(size)} of KV cache at {human(cache.token_bytes)} a token"
        if size
        else "the model has no KV cache"
    )
    yield change(
        "kv.sized",
        f"{spelt}: {holds}; vLLM's default takes no account of what else is in memory",
        *settings,
    )


def _settings(
    draft: VllmDraft, model: Checkpoint, cache: Cache, length: int, size: int, available: int
) -> list[SetFlag | SetEnv]:
    release = release_of(draft)
    blocks = (
        size // cache.block_bytes if model.has_cache else ceil_div(length, cache.block_tokens) + 1
    )
    override = SetFlag("--num-gpu-blocks-override", blocks)
    if not release.has("cpu-kv-bytes"):  # whole GiB only; a block count makes it finer
        for gib in (ceil_div(size, GIB), size // GIB):
            if model.has_cache and cache.bytes_for(length) <= gib * GIB <= available:
                return [SetEnv(KV_SPACE, str(gib))]
        return [SetEnv(KV_SPACE, str(max(1, ceil_div(size, GIB)))), override]
    if not model.has_cache:
        return [SetFlag("--kv-cache-memory-bytes", 0 if release.has("cpu-kv-zero") else MIB)]
    cold = available - page_cache(draft, model)
    if (
        size > cold
        and release.has("cpu-kv-zero")
        and is_modelled(draft, model)
        and not topology_of(draft).several_nodes
    ):
        # No byte count would pass vLLM's check; zero does, and the block count then decides.
        return [SetFlag("--kv-cache-memory-bytes", 0), override]
    size = max(cache.bytes_for(length), min(size, cold))
    return [SetFlag("--kv-cache-memory-bytes", size // cache.block_bytes * cache.block_bytes)]


def page_cache(draft: VllmDraft, model: Checkpoint) -> int:
    """What a cold start adds to the cgroup's usage, all of which vLLM counts as taken."""
    if draft.machine.memory.limit is None or not release_of(draft).has("cpu-sees-cgroup"):
        return 0
    return model.file_bytes + memory.COLD_LIBRARIES + (draft.machine.memory.cached or 0)


def _for_unknown_model(draft: VllmDraft, size: int) -> Finding:
    release = release_of(draft)
    settings: list[SetFlag | SetEnv] = [SetEnv(KV_SPACE, str(max(1, size // GIB)))]
    if release.has("cpu-kv-bytes"):
        settings = [SetFlag("--kv-cache-memory-bytes", size)]
    is_free = not draft.args.has("--max-model-len") and not topology_of(draft).must_agree
    if is_free and release.has("auto-length"):
        settings.append(SetFlag("--max-model-len", "auto"))
    message = (
        "the model is not sized, so its KV cache gets an eighth of the limit, and vLLM fits the"
        " context to it"
    )
    return change("kv.sized", message, *settings)
