"""Keep what requests can allocate on CPU within the room that the KV cache leaves."""

from collections.abc import Iterator

from entrypoint.core import codes
from entrypoint.core.edits import Fix
from entrypoint.core.finding import Finding, change, info
from entrypoint.engines.vllm.arguments.grammar import VllmDraft
from entrypoint.engines.vllm.cpu import logprobs, media, memory, priorities, sizing
from entrypoint.engines.vllm.cpu.compilation import NO_COMPILING
from entrypoint.engines.vllm.parallel.topology import topology_of
from entrypoint.model.facts import Checkpoint
from entrypoint.rules import platform_fixes
from entrypoint.rules.resources import memory_budget
from entrypoint.util.units import human

CACHE_SHARE = 2  # of what is left, so that more memory is also more safety


def choose_batch(draft: VllmDraft) -> Iterator[Finding]:
    """The largest that leaves the KV cache what traffic can use."""
    model = draft.model
    if model is None or memory_budget(draft).budget is None or topology_of(draft).ray:
        return
    length = sizing.length_of(draft, model)
    settings = _least_saving(draft, model, length)
    if not settings:
        return
    before = logprobs.peak_with_encoder(draft, model, length)
    after = logprobs.peak_with_encoder(draft.changed(*settings), model, length)
    what = "pictures, sound or " if media.towers_in_use(draft, model) else ""
    message = (
        f"{' '.join(map(str, settings))}: a request with {what}prompt logprobs now takes up to"
        f" {human(after)}, and {human(before)} did not fit"
    )
    if NO_COMPILING in settings:
        message += "; without the variable, the first request for logprobs runs g++"
    yield change(codes.BATCH_SIZED, message, *settings, needed=after)


def _least_saving(draft: VllmDraft, model: Checkpoint, length: int) -> logprobs.Savings:
    if _fits(draft, model, length):
        return ()
    leanest = logprobs.leanest(draft, model, length)
    if not _fits(draft.changed(*leanest), model, length):
        return leanest
    options = logprobs.savings(draft, model)
    return next(each for each in options if _fits(draft.changed(*each), model, length))


def _fits(draft: VllmDraft, model: Checkpoint, length: int) -> bool:
    cache, sequences = memory.cache_at(draft, model, length), memory.sequences_of(draft)
    room = priorities.room_beside_logprobs(draft, model, length, sequences) or 0
    if memory.kv_is_given(draft):  # the user's own sizes are not second-guessed for a rare request
        return (memory.kv_bytes(draft, model, cache) or 0) <= room
    kv = min(priorities.useful_kv(draft, cache, length), cache.bytes_for(priorities.AMPLE_TOKENS))
    scores = logprobs.peak_bytes(draft, model, length) // topology_of(draft).workers
    return max(kv, cache.bytes_for(length)) + scores <= room


def choose_media_cache(draft: VllmDraft) -> Iterator[Finding]:
    model, held = draft.model, memory.budget(draft)
    if model is None or held is None or held.limit is None or topology_of(draft).ray:
        return
    copies, default = media.cache_copies(draft, model), media.cache_bytes(draft, model)
    if not copies or draft.args.has(media.CACHE) or media.stated_cache(draft) is not None:
        return
    taken = held.total - default - held.overheads["logprobs"]
    left = memory.usable(held.limit) - taken - logprobs.peak_bytes(draft, model, held.context)
    if left < default and (flag := media.cache_flag(draft, max(0, left) // CACHE_SHARE // copies)):
        message = (
            f"{flag}: by default vLLM keeps up to {human(default)} of processed pictures and sound,"
            " which does not fit"
        )
        yield change(codes.MEDIA_CACHE, message, flag, default=default)


def check_logprobs(draft: VllmDraft) -> Iterator[Finding]:
    model, held = draft.model, memory.budget(draft)
    if model is None or held is None or held.limit is None or topology_of(draft).ray:
        return
    needed, kept = logprobs.peak_bytes(draft, model, held.context), held.overheads["logprobs"]
    if kept < needed and held.total <= held.limit:
        message = (
            f"a long prompt with `echo` and `logprobs`, or `prompt_logprobs`, can take"
            f" {human(needed)}, and {human(kept)} is left for it"
        )
        more = platform_fixes.more_memory(draft.machine, held.limit + (needed - kept) * 11 // 10)
        fix = Fix("if clients ask for those, pass a smaller --max-model-len, or ", more)
        yield info(codes.MEMORY_LOGPROBS, message, fix, needed=needed, kept=kept)
