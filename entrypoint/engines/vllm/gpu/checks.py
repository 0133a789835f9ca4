"""Judge a GPU start as it now stands."""

from collections.abc import Iterator

from entrypoint.engines.vllm import derived
from entrypoint.engines.vllm.gpu import memory
from entrypoint.engines.vllm.gpu.devices import has_mixed_order, used_gpus
from entrypoint.engines.vllm.gpu.overhead import batch_of
from entrypoint.engines.vllm.gpu.sizing import FRACTION, MORE_ROOM
from entrypoint.engines.vllm.grammar import STATES_KV, VllmDraft
from entrypoint.engines.vllm.kv import cache_of, is_modelled
from entrypoint.engines.vllm.topology import topology_of
from entrypoint.engines.vllm.versions import release_of
from entrypoint.model.facts import Checkpoint
from entrypoint.plan import Finding, error, info
from entrypoint.units import GIB, human

RISKY_FRACTION = 0.95  # every out-of-memory start in the logs used this or more


def check_memory(draft: VllmDraft) -> Iterator[Finding]:
    model = draft.model
    if model is None:
        return
    length = memory.length_of(draft, model)
    found = memory.estimate(draft, model, length)
    if found is None:
        return
    yield info("memory", _arithmetic(draft, model, found, length))
    if feature := memory.unsized_feature(draft, model):
        yield info(
            "memory.unsized",
            f"{feature} is not sized, so the margin is {human(found.margin)} and no size is"
            " refused",
        )
    certain = (
        not feature
        and not has_mixed_order(draft)
        and not any(gpu.unified for gpu in used_gpus(draft))
    )
    least = int(found.weights * (1 - model.optional_share))
    is_stated = draft.args.has(*STATES_KV)
    if found.weights > (found.total if is_stated else found.allowed):
        room = f"vLLM may use {human(found.allowed)} of {human(found.total)}"
        fix = "use a larger GPU, several with `--tensor-parallel-size`, or a quantised model"
        fix += f"; or raise {FRACTION}" if found.weights + GIB < found.total else ""
        certain = certain and least > (
            found.total if is_stated or memory.is_extensible(draft) else found.allowed
        )
        yield error(
            "memory.weights",
            f"the weights take {human(found.weights)} of each GPU, and {room}",
            fix,
            certain=certain,
        )
    elif is_stated and found.weights + found.kv > found.total:
        message = (
            f"{human(found.weights)} of weights and {human(found.kv)} of KV cache exceed the GPU's"
            f" {human(found.total)}"
        )
        yield error(
            "memory.kv-cache",
            message,
            "leave the KV cache's size unset",
            certain=certain and least + found.kv > found.total and is_modelled(draft, model),
        )
    elif model.has_cache:
        yield from _check_context(
            draft, model, found, length, found.kv if is_stated else found.allowed - least, certain
        )


def _check_context(
    draft: VllmDraft,
    model: Checkpoint,
    found: memory.Estimate,
    length: int,
    most_kv: int,
    certain: bool,
) -> Iterator[Finding]:
    is_auto = draft.args.has("--max-model-len") and derived.given_length(draft) is None
    needed = 1 if is_auto else length
    if found.holds(needed, min(found.margin, max(0, found.kv) // 2)):
        return
    thriftiest = cache_of(draft, model, batch_of(draft, model, length).tokens, by_window=True)
    hopeless = thriftiest.blocks_for(needed) * thriftiest.block_bytes > most_kv
    certain = certain and hopeless and is_modelled(draft, model) and not model.recurrent
    fitting = memory.longest_context(draft, model, length, safely=True)
    fix = MORE_ROOM
    if fitting and not is_auto:
        fix = (
            f"pass `--max-model-len {'auto' if release_of(draft).has('auto-length') else fitting}`,"
            f" or {fix}"
        )
    verdict = "cannot" if certain else "will probably not" if not found.holds(needed) else "may not"
    message = (
        f"{needed:,} tokens need {human(found.cache.bytes_for(needed))} of KV cache, which"
        f" {verdict} fit: about {human(max(0, found.kv))} is left"
    )
    yield error("memory.kv-cache", message, fix, certain=certain)


def _arithmetic(draft: VllmDraft, model: Checkpoint, found: memory.Estimate, length: int) -> str:
    costs = ", ".join(f"{name} {human(size)}" for name, size in found.overheads.items() if size)
    allowed = f"{human(found.allowed)} ({memory.fraction_of(draft):g} of {human(found.total)})"
    line = (
        f"GPU: {allowed} - weights {human(found.weights)} - overhead"
        f" {human(sum(found.overheads.values()))} ({costs})"
    )
    if not model.has_cache:
        return f"{line}; the model has no KV cache"
    blocks = max(0, found.kv) // found.cache.block_bytes
    line += f"{'; ' if draft.args.has(*STATES_KV) else ' = '}KV cache {human(found.kv)}"
    tokens = (
        f"{found.cache.tokens(blocks, length):,} tokens,"
        f" {found.cache.concurrency(blocks, length):.2f} requests of {length:,}"
    )
    return (
        f"{line}; at {human(found.cache.token_bytes)} ({found.cache.token_bytes:,} bytes) a token,"
        f" {tokens}"
    )


def check_fraction(draft: VllmDraft) -> Iterator[Finding]:
    given = draft.args.number(FRACTION)
    if given is None or not 0 < given <= 1 or topology_of(draft).ray:
        return
    for gpu in used_gpus(draft):
        if gpu.total and gpu.free is not None and gpu.free < given * gpu.total:
            message = (
                f"{FRACTION} {given:g} asks for {human(int(given * gpu.total))}, and only"
                f" {human(gpu.free)} is free"
            )
            fitting = max(1, (gpu.free - memory.CUDA_CONTEXT) * 100 // gpu.total) / 100
            checked = release_of(draft).has("free-memory-check") and not memory.is_extensible(draft)
            certain = checked and not gpu.unified and not has_mixed_order(draft)
            yield error(
                "memory.fraction",
                message,
                f"pass `{FRACTION} {fitting}`, or stop what else uses the GPU",
                certain=certain,
            )
            return
    if (
        given >= RISKY_FRACTION
        and not release_of(draft).has("graphs-in-budget")
        and not draft.args.switch("--enforce-eager")
    ):
        yield info(
            "memory.fraction",
            f"CUDA graphs take about 1 GiB beyond {FRACTION} {given:g}",
            "if warm-up runs out of memory, lower it",
        )
