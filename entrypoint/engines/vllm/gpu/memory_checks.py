"""Judge a GPU start as it now stands."""

from collections.abc import Iterator

from entrypoint.core import codes
from entrypoint.core.certainty import Known
from entrypoint.core.edits import Fix, SetFlag
from entrypoint.core.finding import Finding, error, info
from entrypoint.engines.vllm.arguments import defaults
from entrypoint.engines.vllm.arguments.defaults import AUTO_LENGTH, can_fit_itself
from entrypoint.engines.vllm.arguments.grammar import FRACTION, STATES_KV, VllmDraft, release_of
from entrypoint.engines.vllm.certainty import runs_as_read
from entrypoint.engines.vllm.gpu import memory
from entrypoint.engines.vllm.gpu.devices import on_these_gpus, used_gpus, visible_gpus
from entrypoint.engines.vllm.gpu.fraction import tightest_share
from entrypoint.engines.vllm.gpu.overhead import batch_of
from entrypoint.engines.vllm.gpu.size_certainty import UNFITTED, size_is_known, weights_are_known
from entrypoint.engines.vllm.gpu.sizing import MORE_ROOM, OTHER_WAYS
from entrypoint.engines.vllm.gpu.spreading import more_gpus
from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.memory import weights
from entrypoint.engines.vllm.memory.kv_cache import cache_of
from entrypoint.engines.vllm.parallel.topology import topology_of
from entrypoint.machine.facts import Gpu
from entrypoint.model.facts import Checkpoint
from entrypoint.rules.gpu_shares import held_by_others
from entrypoint.util.units import GIB, counted, human

IN_THE_ESTIMATE = "the shortfall lies in what we estimate"
RISKY_FRACTION = 0.95  # every out-of-memory start in the logs used this or more
HIGHEST_ADVISED = 0.94


def check_memory(draft: VllmDraft) -> Iterator[Finding]:
    model = draft.model
    if model is None:
        return
    length = memory.length_of(draft, model)
    found = memory.estimate(draft, model, length)
    if found is None:
        return
    yield _arithmetic(draft, model, found, length)
    known = weights_are_known(draft, model)
    if feature := memory.unsized_feature(draft, model):
        message = (
            f"{feature} is not sized, so the margin is {human(found.margin)} and no size is refused"
        )
        yield info(codes.MEMORY_UNSIZED, message, margin=found.margin)
    least = weights.least_on_one_worker(draft, model)
    is_stated = draft.args.has(*STATES_KV)
    if found.weights > (found.total if is_stated else found.allowed):
        ceiling = found.total if is_stated or memory.is_extensible(draft) else found.allowed
        yield _weights_overflow(draft, found, known.unless(least <= ceiling, IN_THE_ESTIMATE))
    elif is_stated and found.weights + found.kv > found.total:
        message = (
            f"{human(found.weights)} of weights and {human(found.kv)} of KV cache exceed the GPU's"
            f" {human(found.total)}"
        )
        fails = _on_own_memory(draft, size_is_known(draft, model)).unless(
            least + found.kv <= found.total, IN_THE_ESTIMATE
        )
        yield error(
            codes.MEMORY_KV_CACHE,
            message,
            "leave the KV cache's size unset",
            rests_on=fails,
            weights=found.weights,
            kv_cache=found.kv,
            total=found.total,
        )
    elif model.has_cache:
        most_kv = found.kv if is_stated else found.allowed - least
        yield from _check_context(draft, model, found, length, most_kv)


def _on_own_memory(draft: VllmDraft, known: Known) -> Known:
    return known.unless(
        any(gpu.unified for gpu in used_gpus(draft)), "the GPU shares the host's memory"
    )


def _weights_overflow(draft: VllmDraft, found: memory.Estimate, known: Known) -> Finding:
    message = (
        f"the weights take {human(found.weights)} of each GPU, and vLLM may use"
        f" {human(found.allowed)} of {human(found.total)}"
    )
    message += neighbours_share(draft)
    more = more_gpus(draft)
    fix = Fix(f"{more.advice}, or a quantised model")
    if found.weights + GIB < found.total:
        fix = Fix(_larger_part(draft), fix)
    return error(
        codes.MEMORY_WEIGHTS,
        message,
        fix,
        rests_on=_on_own_memory(draft, known),
        weights=found.weights,
        allowed=found.allowed,
        total=found.total,
        gpus_needed=more.needed,
    )


def _check_context(
    draft: VllmDraft, model: Checkpoint, found: memory.Estimate, length: int, most_kv: int
) -> Iterator[Finding]:
    is_auto = defaults.is_auto_length(draft)
    tokens, left = 1 if is_auto else length, max(0, found.kv)
    if found.holds(tokens, found.kept_back):
        return
    more = None if found.holds(tokens) else more_gpus(draft)
    fix = Fix(more.advice, OTHER_WAYS) if more else MORE_ROOM
    if more and not draft.args.has(*STATES_KV):
        fix = Fix(_larger_part(draft), fix)
    if not is_auto and (fitting := memory.longest_context(draft, model, length, safely=True)):
        flag = AUTO_LENGTH if can_fit_itself(draft, model) else SetFlag("--max-model-len", fitting)
        fix = Fix("pass ", flag, ", or ", fix)
    needed = found.cache.bytes_for(tokens)
    numbers = {"context": tokens, "needed": needed, "kv_cache": left}
    what = "even the shortest context" if is_auto else f"a context of {counted(tokens, 'token')}"
    room = f"about {human(left)}" if left else "nothing"
    message = f"{what} needs {human(needed)} of KV cache, and {room} is left"
    message += neighbours_share(draft)
    thriftiest = cache_of(draft, model, batch_of(draft, model, length).tokens, by_window=True)
    is_hopeless = thriftiest.blocks_for(tokens) * thriftiest.block_bytes > most_kv
    if more is None:
        close = f"{message}; the room to spare is within our error of {human(found.margin)}"
        yield info(
            codes.MEMORY_KV_CACHE,
            close,
            Fix("if vLLM finds too little, ", fix),
            about="--max-model-len",
            **numbers,
        )
        return
    fails = (
        _on_own_memory(draft, size_is_known(draft, model))
        .unless(not is_hopeless, IN_THE_ESTIMATE)
        .unless(model.recurrent, "the size of recurrent state varies")
    )
    yield error(
        codes.MEMORY_KV_CACHE,
        message,
        fix,
        rests_on=fails,
        gpus_needed=more.needed,
        about="--max-model-len",
        **numbers,
    )


def _arithmetic(
    draft: VllmDraft, model: Checkpoint, found: memory.Estimate, length: int
) -> Finding:
    costs = ", ".join(f"{name} {human(size)}" for name, size in found.overheads.items() if size)
    percent = 100 * memory.fraction_of(draft)
    allowed = f"{human(found.allowed)} ({percent:g}% of {human(found.total)})"
    overhead, cache = sum(found.overheads.values()), found.cache
    line = f"GPU: {allowed} - weights {human(found.weights)} - overhead {human(overhead)} ({costs})"
    if not model.has_cache:
        line += "; the model has no KV cache"
    elif found.kv <= 0:
        line += " leaves nothing for the KV cache"
    else:
        blocks = found.kv // cache.block_bytes
        line += f"{'; ' if draft.args.has(*STATES_KV) else ' = '}KV cache {human(found.kv)}"
        line += (
            f"; at {human(cache.token_bytes)} ({cache.token_bytes:,} bytes) a token,"
            f" {counted(cache.tokens(blocks, length), 'token')},"
            f" {cache.concurrency(blocks, length):.2f} requests of {length:,}"
        )
    kv = max(0, found.kv) if model.has_cache else 0
    return info(
        codes.MEMORY,
        line,
        weights=found.weights,
        kv_cache=kv,
        overhead=overhead,
        context=length,
        limit=found.total,
    )


def check_fraction(draft: VllmDraft) -> Iterator[Finding]:
    given, release = draft.args.number(FRACTION), release_of(draft)
    if (given is not None and not 0 < given <= 1) or topology_of(draft).ray:
        return
    fraction, takes_what_is_free = memory.fraction_of(draft), memory.is_extensible(draft)
    for gpu in used_gpus(draft):
        asked = int(fraction * (gpu.total or 0))
        if given is None and takes_what_is_free:
            asked = memory.CUDA_CONTEXT
        if gpu.free is not None and gpu.free < asked:
            yield _not_free(draft, gpu, asked)
            return
    counts_graphs = release.has(traits.GRAPHS_IN_BUDGET).likely
    is_risky = given is not None and given >= RISKY_FRACTION
    if is_risky and not counts_graphs and not draft.args.switch("--enforce-eager"):
        message = f"CUDA graphs take about 1 GiB beyond {FRACTION} {given:g}"
        yield info(codes.MEMORY_FRACTION, message, "if warm-up runs out of memory, lower it")


def _not_free(draft: VllmDraft, gpu: Gpu, asked: int) -> Finding:
    release, given = release_of(draft), draft.args.number(FRACTION)
    asker = "vLLM" if given is None else f"{FRACTION} {given:g}"
    message = f"{asker} asks for {human(asked)}, and only {human(gpu.free or 0)} is free"
    checks = release.has(traits.FREE_MEMORY_CHECK).yes and not memory.is_extensible(draft)
    fails = (
        _on_own_memory(draft, runs_as_read(draft) & on_these_gpus(draft))
        .unless(not checks, f"{release} does not check that first")
        .unless(defaults.on_rocm(draft), UNFITTED)
    )
    fix = evict(draft)
    if lower := working_fraction(draft, memory.fraction_of(draft)):
        fix = Fix("pass ", SetFlag(FRACTION, lower), ", or ", fix)
    message += held_by_others(gpu)
    return error(codes.MEMORY_FRACTION, message, fix, rests_on=fails, asked=asked, free=gpu.free)


def _larger_part(draft: VllmDraft) -> Fix:
    """The ways to more of the same GPU that can work, to put before others."""
    if shared := tightest_share(draft):
        return Fix(f"raise {shared[1].origin}, or ")
    higher = working_fraction(draft, HIGHEST_ADVISED)
    if higher and higher > memory.fraction_of(draft):
        return Fix("pass ", SetFlag(FRACTION, higher), ", or ")
    if neighbours_share(draft):
        return Fix(evict(draft), ", or ")
    return Fix()


def neighbours_share(draft: VllmDraft) -> str:
    """The end of a message, or nothing where the GPUs are idle."""
    return next(filter(None, map(held_by_others, used_gpus(draft))), "")


def evict(draft: VllmDraft) -> Fix:
    fix = "stop what else uses the GPU (`nvidia-smi` on the host names it)"
    idle = [gpu for gpu in visible_gpus(draft) if not held_by_others(gpu)]
    if len(idle) >= len(used_gpus(draft)):
        return Fix(fix, ", or choose an idle one with CUDA_VISIBLE_DEVICES")
    return Fix(fix)


def working_fraction(draft: VllmDraft, most: float) -> float | None:
    """The largest up to `most` that is free, if the model fits in it."""
    shares = (
        ((gpu.free_bytes or 0) - memory.CUDA_CONTEXT) * 100 // gpu.total / 100
        for gpu in used_gpus(draft)
        if gpu.total
    )
    fraction = min([most, *shares])
    if fraction <= 0:
        return None
    if draft.model is None:
        return fraction
    length = defaults.given_length(draft) or 1
    found = memory.estimate(draft.changed(SetFlag(FRACTION, fraction)), draft.model, length)
    return fraction if found is None or found.holds(length) else None
