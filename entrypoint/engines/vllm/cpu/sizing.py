"""Choose the context, the sequences and the KV cache, in the form that this version obeys."""

from collections.abc import Iterator

from entrypoint.core import codes
from entrypoint.core.edits import Fix, SetEnv, SetFlag
from entrypoint.core.finding import Finding, change, warning
from entrypoint.engines.vllm.arguments import defaults
from entrypoint.engines.vllm.arguments.defaults import AUTO_LENGTH, can_fit_itself
from entrypoint.engines.vllm.arguments.grammar import FRACTION, VllmDraft, release_of
from entrypoint.engines.vllm.arguments.variables import KV_SPACE
from entrypoint.engines.vllm.certainty import cache_is_known
from entrypoint.engines.vllm.cpu import media, memory
from entrypoint.engines.vllm.cpu.priorities import (
    FEWEST_SEQUENCES,
    TOKENS_PER_SEQUENCE,
    room_for_context,
    room_for_kv,
    useful_kv,
    useful_sequences,
    with_batch_for,
)
from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.memory.kv_cache import is_modelled
from entrypoint.engines.vllm.memory.kv_pool import Cache
from entrypoint.engines.vllm.parallel.topology import topology_of
from entrypoint.model.facts import Checkpoint
from entrypoint.rules import platform_fixes
from entrypoint.rules.context import check_minimum
from entrypoint.rules.resources import memory_budget
from entrypoint.util.units import GIB, MIB, ceil_div, counted, human, largest, round_up

SHORTEST_CONTEXT = 1024  # chosen even where our estimate, which runs high, leaves no room
UNKNOWN_LAYOUT_FACTOR = 4  # an allowance, for an engine or a flag that we do not know


def _shortest_context(draft: VllmDraft, model: Checkpoint) -> int:
    """It has room for a picture too."""
    picture = max((tower.tokens for tower in media.towers_in_use(draft, model)), default=0)
    shortest = SHORTEST_CONTEXT + round_up(min(picture, 2 * SHORTEST_CONTEXT), 128)
    return min(defaults.default_length(draft, model), shortest)


def _longest_fitting(draft: VllmDraft, model: Checkpoint) -> int:
    def fits(length: int) -> bool:
        if memory.kv_is_given(draft):
            cache = memory.cache_at(draft, model, length)
            room = memory.kv_bytes(draft, model, cache)
        else:
            cache = memory.cache_at(with_batch_for(draft, model, length), model, length)
            room = room_for_context(draft, model, length)
        return room is None or cache.bytes_for(length) <= room

    full = defaults.default_length(draft, model)
    length = largest(full, 128, fits) if model.has_cache else full
    return length if memory.kv_is_given(draft) else max(length, _shortest_context(draft, model))


def choose_context(draft: VllmDraft) -> Iterator[Finding]:
    model = draft.model
    if model is None or defaults.given_length(draft) or topology_of(draft).ray:
        return
    full, is_given = defaults.default_length(draft, model), memory.kv_is_given(draft)
    length = _longest_fitting(draft, model)
    whole = memory.cache_at(with_batch_for(draft, model, full), model, full).bytes_for(full)
    shortfall = whole - (room_for_context(draft, model, full) or 0)
    fix = platform_fixes.more_memory(
        draft.machine, (memory_budget(draft).budget or 0) + shortfall * 11 // 10
    )
    fix = Fix("give the KV cache more, or leave its size unset") if is_given else fix
    known = cache_is_known(draft, model)
    yield from check_minimum(draft, length, full, fix, known)
    if length in (0, full) or draft.args.has("--max-model-len"):
        return
    reason = f"the model's {full:,} tokens would need {human(whole)} of KV cache"
    flag = SetFlag("--max-model-len", length)
    numbers = {"context": length, "model_context": full, "needed": whole}
    if topology_of(draft).must_agree:
        everywhere = Fix("pass ", flag, " on every pod")
        yield warning(
            codes.CONTEXT_SIZED,
            f"{reason}, which does not fit",
            everywhere,
            about="--max-model-len",
            **numbers,
        )
        return
    if not _is_exact(draft, model) and can_fit_itself(draft, model):
        flag = AUTO_LENGTH
    elif not is_modelled(draft, model).yes:
        message = f"by our estimate {reason}, which does not fit"
        yield warning(
            codes.CONTEXT_SIZED,
            message,
            Fix("pass ", flag, ", or ", fix),
            about="--max-model-len",
            **numbers,
        )
        return
    message = f"{flag}: {counted(length, 'token')} fit; {reason}"
    yield change(codes.CONTEXT_SIZED, message, flag, fix=fix, about="--max-model-len", **numbers)


def _is_exact(draft: VllmDraft, model: Checkpoint) -> bool:
    """Where our count might be a block out, vLLM's own search is the safer one."""
    uniform = not model.recurrent and not any(layer.window for layer in model.layers)
    by_fraction = draft.args.has(FRACTION) and memory.stated_kv(draft) is None
    return uniform and cache_is_known(draft, model).yes and not by_fraction


def length_of(draft: VllmDraft, model: Checkpoint) -> int:
    """The context to size for. Under `auto`, the longest that fits."""
    full = defaults.default_length(draft, model)
    if length := defaults.given_length(draft):
        return length
    if not draft.args.has("--max-model-len"):
        return full
    return max(1, _longest_fitting(draft, model))


def choose_sequences(draft: VllmDraft) -> Iterator[Finding]:
    model = draft.model
    if model is None or draft.args.has("--max-num-seqs") or topology_of(draft).must_agree:
        return
    length = length_of(draft, model)
    draft = with_batch_for(draft, model, length)
    cache = memory.cache_at(draft, model, length)
    is_given = memory.kv_is_given(draft)

    def fits(sequences: int) -> bool:
        room = room_for_kv(draft, model, length, sequences)
        if room is None:
            return True
        if is_given:
            return (memory.kv_bytes(draft, model, cache) or 0) <= room
        busy = cache.bytes_for(min(length, TOKENS_PER_SEQUENCE), sequences)
        return max(cache.bytes_for(length), busy) <= room

    sequences = max(FEWEST_SEQUENCES, largest(useful_sequences(draft), FEWEST_SEQUENCES, fits))
    if sequences < memory.DEFAULT_SEQUENCES and not defaults.is_pooling(draft, model):
        flag = SetFlag(
            "--max-num-seqs",
            min(sequences, draft.args.integer("--max-num-batched-tokens") or sequences),
        )
        message = f"{flag}: what this memory and these CPUs serve at once; more requests queue"
        yield change(codes.SEQUENCES_SIZED, message, flag, sequences=sequences)


def choose_kv(draft: VllmDraft) -> Iterator[Finding]:
    model, room = draft.model, memory_budget(draft)
    if model is None or memory.kv_is_given(draft) or room.budget is None or topology_of(draft).ray:
        return
    length, sequences = length_of(draft, model), memory.sequences_of(draft)
    cache = memory.cache_at(draft, model, length)
    least = cache.bytes_for(length)
    available = max(least, room_for_kv(draft, model, length, sequences) or 0)
    useful = useful_kv(draft, cache, length)
    if model.has_cache and not is_modelled(draft, model).yes:
        useful = available  # it may need many times our estimate, and vLLM alone takes as much
    elif not cache_is_known(draft, model).yes:
        useful *= UNKNOWN_LAYOUT_FACTOR
    if not room.limited and not release_of(draft).has(traits.CPU_KV_FLAGS).likely:
        useful = max(least, min(useful, memory.OLD_DEFAULT_KV))
    settings = _settings(draft, model, cache, length, min(useful, available), available)
    spelt = " ".join(map(str, settings))
    size = memory.kv_bytes(draft.changed(*settings), model, cache) or 0
    holds = "the model has no KV cache"
    if size:
        holds = f"{human(size)} of KV cache at {human(cache.token_bytes)} a token"
    cause = "vLLM's default takes no account of what else is in memory"
    if len(settings) > 1 and isinstance(settings[0], SetFlag):
        cause += "; the blocks set the size, and the 0 skips a check that counts page cache as used"
    yield change(codes.KV_SIZED, f"{spelt}: {holds}; {cause}", *settings, kv_cache=size)


def _settings(
    draft: VllmDraft, model: Checkpoint, cache: Cache, length: int, size: int, available: int
) -> list[SetFlag | SetEnv]:
    release = release_of(draft)
    blocks = (
        size // cache.block_bytes if model.has_cache else ceil_div(length, cache.block_tokens) + 1
    )
    override = SetFlag("--num-gpu-blocks-override", blocks)
    if not release.has(traits.CPU_KV_FLAGS).likely:  # whole GiB only; a block count makes it finer
        for gib in (ceil_div(size, GIB), size // GIB):
            if model.has_cache and cache.bytes_for(length) <= gib * GIB <= available:
                return [SetEnv(KV_SPACE, str(gib))]
        return [SetEnv(KV_SPACE, str(max(1, ceil_div(size, GIB)))), override]
    if not model.has_cache:
        return [
            SetFlag("--kv-cache-memory-bytes", 0 if release.has(traits.CPU_KV_ZERO).yes else MIB)
        ]
    cold = available - page_cache(draft, model)
    # A block count trusts our arithmetic, so where that is in doubt it is the last resort.
    wanted = size if cache_is_known(draft, model).yes else cache.bytes_for(length)
    takes_zero = release.has(traits.CPU_KV_ZERO).yes and not topology_of(draft).several_nodes
    if wanted > cold and takes_zero and is_modelled(draft, model).yes:
        # No byte count would pass vLLM's check; zero does, and the block count then decides.
        return [SetFlag("--kv-cache-memory-bytes", 0), override]
    size = max(cache.bytes_for(length), min(size, cold))
    return [SetFlag("--kv-cache-memory-bytes", size // cache.block_bytes * cache.block_bytes)]


def page_cache(draft: VllmDraft, model: Checkpoint) -> int:
    """What a cold start adds to the cgroup's usage, all of which vLLM counts as taken."""
    if (
        draft.machine.memory.limit is None
        or not release_of(draft).has(traits.CPU_SEES_CGROUP).likely
    ):
        return 0
    written = memory.NEW_BYTECODE if release_of(draft).install.bytecode is False else 0
    return model.file_bytes + memory.COLD_LIBRARIES + written + (draft.machine.memory.cached or 0)
