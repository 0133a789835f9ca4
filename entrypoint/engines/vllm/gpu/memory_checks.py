"""Check a GPU start, with the launcher's changes, against the memory of its GPUs."""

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
from entrypoint.engines.vllm.gpu.size_certainty import ROCM_DOUBT, size_is_known, weights_are_known
from entrypoint.engines.vllm.gpu.sizing import MORE_MEMORY, OTHER_WAYS
from entrypoint.engines.vllm.gpu.spreading import more_gpus
from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.memory import weights
from entrypoint.engines.vllm.memory.kv_cache import cache_of
from entrypoint.engines.vllm.parallel.topology import topology_of
from entrypoint.machine.facts import Gpu
from entrypoint.model.facts import Checkpoint
from entrypoint.rules.gpu_shares import held_by_others
from entrypoint.util.units import GIB, counted, human

IN_THE_ESTIMATE = "the shortfall rests on an estimate"
RISKY_FRACTION = 0.95  # Every logged start that ran out of memory used this fraction or more.
# A fix never advises a higher fraction than this.
HIGHEST_ADVISED = 0.94


def check_memory(draft: VllmDraft) -> Iterator[Finding]:
    """Log how the GPU's memory is divided, and check that the weights and the context fit."""
    model = draft.model
    if model is None:
        return
    length = memory.length_of(draft, model)
    estimate = memory.estimate(draft, model, length)
    if estimate is None:
        return
    yield _describe_memory(draft, model, estimate, length)
    known = weights_are_known(draft, model)
    if feature := memory.unsized_feature(draft, model):
        message = (
            f"the memory for {feature} is not estimated, so the margin is {human(estimate.margin)}"
            " and the start is never refused for its size"
        )
        yield info(codes.MEMORY_UNSIZED, message, margin=estimate.margin)
    least_weights = weights.least_on_one_worker(draft, model)
    is_stated = draft.args.has(*STATES_KV)
    if estimate.weights > (estimate.total if is_stated else estimate.allowed):
        ceiling = estimate.total if is_stated or memory.is_extensible(draft) else estimate.allowed
        yield _weights_overflow(
            draft, estimate, known.unless(least_weights <= ceiling, IN_THE_ESTIMATE)
        )
    elif is_stated and estimate.weights + estimate.kv > estimate.total:
        message = (
            f"{human(estimate.weights)} of weights and {human(estimate.kv)} of KV cache exceed"
            f" the GPU's {human(estimate.total)}"
        )
        fails = _unless_unified(draft, size_is_known(draft, model)).unless(
            least_weights + estimate.kv <= estimate.total, IN_THE_ESTIMATE
        )
        yield error(
            codes.MEMORY_KV_CACHE,
            message,
            "leave the KV cache's size unset",
            rests_on=fails,
            weights=estimate.weights,
            kv_cache=estimate.kv,
            total=estimate.total,
        )
    elif model.has_cache:
        most_kv = estimate.kv if is_stated else estimate.allowed - least_weights
        yield from _check_context(draft, model, estimate, length, most_kv)


def _unless_unified(draft: VllmDraft, known: Known) -> Known:
    """Make `known` uncertain if a GPU shares the host's memory."""
    return known.unless(
        any(gpu.unified for gpu in used_gpus(draft)), "the GPU shares the host's memory"
    )


def _weights_overflow(draft: VllmDraft, estimate: memory.Estimate, known: Known) -> Finding:
    """Return the refusal for weights that exceed what vLLM may use of a GPU."""
    message = (
        f"the weights take {human(estimate.weights)} of each GPU, and vLLM may use"
        f" {human(estimate.allowed)} of {human(estimate.total)}"
    )
    message += _note_on_other_processes(draft)
    more = more_gpus(draft)
    fix = Fix(f"{more.advice}, or a quantised model")
    if estimate.weights + GIB < estimate.total:
        fix = Fix(_more_of_same_gpu(draft), fix)
    return error(
        codes.MEMORY_WEIGHTS,
        message,
        fix,
        rests_on=_unless_unified(draft, known),
        weights=estimate.weights,
        allowed=estimate.allowed,
        total=estimate.total,
        gpus_needed=more.needed,
    )


def _check_context(
    draft: VllmDraft, model: Checkpoint, estimate: memory.Estimate, length: int, most_kv: int
) -> Iterator[Finding]:
    """Check that the KV cache holds one request of the full context.

    `most_kv` is an upper bound on the cache's bytes. A refusal is certain only if even the smallest
    layout exceeds it.
    """
    is_auto = defaults.is_auto_length(draft)
    tokens, left = 1 if is_auto else length, max(0, estimate.kv)
    if estimate.holds(tokens, estimate.kept_back):
        return
    more = None if estimate.holds(tokens) else more_gpus(draft)
    fix = Fix(more.advice, OTHER_WAYS) if more else MORE_MEMORY
    if more and not draft.args.has(*STATES_KV):
        fix = Fix(_more_of_same_gpu(draft), fix)
    about = None  # The finding is about the context's flag only if a shorter context would help.
    if not is_auto and (fitting := memory.longest_context(draft, model, length, safely=True)):
        flag = AUTO_LENGTH if can_fit_itself(draft, model) else SetFlag("--max-model-len", fitting)
        fix, about = Fix("pass ", flag, ", or ", fix), flag.name
    needed = estimate.cache.bytes_for(tokens)
    numbers = {"context": tokens, "needed": needed, "kv_cache": left}
    what = "even the shortest context" if is_auto else f"a context of {counted(tokens, 'token')}"
    left_text = f"about {human(left)}" if left else "nothing"
    message = f"{what} needs {human(needed)} of KV cache, and {left_text} is left"
    message += _note_on_other_processes(draft)
    smallest = cache_of(draft, model, batch_of(draft, model, length).tokens, by_window=True)
    is_hopeless = smallest.blocks_for(tokens) * smallest.block_bytes > most_kv
    if more is None:
        yield info(
            codes.MEMORY_KV_CACHE,
            f"{message}; that estimate may be off by {human(estimate.margin)}",
            Fix("if vLLM finds too little memory, ", fix),
            about=about,
            **numbers,
        )
        return
    fails = (
        _unless_unified(draft, size_is_known(draft, model))
        .unless(not is_hopeless, IN_THE_ESTIMATE)
        .unless(model.recurrent, "the size of recurrent state varies")
    )
    yield error(
        codes.MEMORY_KV_CACHE,
        message,
        fix,
        rests_on=fails,
        gpus_needed=more.needed,
        about=about,
        **numbers,
    )


def _describe_memory(
    draft: VllmDraft, model: Checkpoint, estimate: memory.Estimate, length: int
) -> Finding:
    """Return the log line that derives the KV cache from the GPU's size."""
    costs = ", ".join(f"{name} {human(size)}" for name, size in estimate.overheads.items() if size)
    percent = 100 * memory.fraction_of(draft)
    allowed = f"{human(estimate.allowed)} ({percent:g}% of {human(estimate.total)})"
    overhead, cache = sum(estimate.overheads.values()), estimate.cache
    line = (
        f"GPU: {allowed} - weights {human(estimate.weights)} - overhead {human(overhead)} ({costs})"
    )
    if not model.has_cache:
        line += "; the model has no KV cache"
    elif estimate.kv <= 0:
        line += " leaves nothing for the KV cache"
    else:
        blocks = estimate.kv // cache.block_bytes
        line += f"{'; ' if draft.args.has(*STATES_KV) else ' = '}KV cache {human(estimate.kv)}"
        line += (
            f"; at {human(cache.token_bytes)} ({cache.token_bytes:,} bytes) a token it holds"
            f" {counted(cache.tokens(blocks, length), 'token')},"
            f" or {cache.concurrency(blocks, length):.2f} requests of {length:,}"
        )
    kv = max(0, estimate.kv) if model.has_cache else 0
    return info(
        codes.MEMORY,
        line,
        weights=estimate.weights,
        kv_cache=kv,
        overhead=overhead,
        context=length,
        limit=estimate.total,
    )


def check_fraction(draft: VllmDraft) -> Iterator[Finding]:
    """Check that vLLM's fraction of each GPU is free, and that it leaves memory for CUDA graphs."""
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
        yield info(
            codes.MEMORY_FRACTION, message, "if warm-up runs out of memory, lower the fraction"
        )


def _not_free(draft: VllmDraft, gpu: Gpu, asked: int) -> Finding:
    """Return the refusal for a GPU that has less free memory than vLLM asks for."""
    release, given = release_of(draft), draft.args.number(FRACTION)
    asker = "vLLM" if given is None else f"{FRACTION} {given:g}"
    message = f"{asker} asks for {human(asked)}, and only {human(gpu.free or 0)} is free"
    checks_free_memory = release.has(traits.FREE_MEMORY_CHECK).yes and not memory.is_extensible(
        draft
    )
    fails = (
        _unless_unified(draft, runs_as_read(draft) & on_these_gpus(draft))
        .unless(not checks_free_memory, f"{release} does not check the free memory first")
        .unless(defaults.on_rocm(draft), ROCM_DOUBT)
    )
    fix = _free_the_gpu(draft)
    if lower := working_fraction(draft, memory.fraction_of(draft)):
        fix = Fix("pass ", SetFlag(FRACTION, lower), ", or ", fix)
    message += held_by_others(gpu)
    about = None if given is None else FRACTION
    return error(
        codes.MEMORY_FRACTION, message, fix, rests_on=fails, about=about, asked=asked, free=gpu.free
    )


def _more_of_same_gpu(draft: VllmDraft) -> Fix:
    """Return the start of a fix that gives vLLM more of the same GPU.

    It ends in ", or ", so that other advice can follow. It is empty if there is no such way.
    """
    if shared := tightest_share(draft):
        return Fix(f"raise {shared[1].origin}, or ")
    higher = working_fraction(draft, HIGHEST_ADVISED)
    if higher and higher > memory.fraction_of(draft):
        return Fix("pass ", SetFlag(FRACTION, higher), ", or ")
    if _note_on_other_processes(draft):
        return Fix(_free_the_gpu(draft), ", or ")
    return Fix()


def _note_on_other_processes(draft: VllmDraft) -> str:
    """Return a message's ending that says what other processes hold, or "" for idle GPUs."""
    return next(filter(None, map(held_by_others, used_gpus(draft))), "")


def _free_the_gpu(draft: VllmDraft) -> Fix:
    """Return the advice to stop the GPU's other users, or to use an idle GPU if there is one."""
    fix = "stop what else uses the GPU (`nvidia-smi` on the host names it)"
    idle = [gpu for gpu in visible_gpus(draft) if not held_by_others(gpu)]
    if len(idle) >= len(used_gpus(draft)):
        return Fix(fix, ", or choose an idle GPU with CUDA_VISIBLE_DEVICES")
    return Fix(fix)


def working_fraction(draft: VllmDraft, most: float) -> float | None:
    """Return the largest fraction, up to `most`, that is free on every GPU in use.

    None means that nothing is free, or that the model does not fit in that fraction.
    """
    free_fractions = (
        ((gpu.free_bytes or 0) - memory.CUDA_CONTEXT) * 100 // gpu.total / 100
        for gpu in used_gpus(draft)
        if gpu.total
    )
    fraction = min([most, *free_fractions])
    if fraction <= 0:
        return None
    if draft.model is None:
        return fraction
    length = defaults.given_length(draft) or 1
    estimate = memory.estimate(draft.changed(SetFlag(FRACTION, fraction)), draft.model, length)
    return fraction if estimate is None or estimate.holds(length) else None
