"""Judge a CPU start as it now stands."""

from collections.abc import Iterator

from entrypoint.engines.vllm import derived
from entrypoint.engines.vllm.cpu import memory
from entrypoint.engines.vllm.cpu.layout import is_unbound
from entrypoint.engines.vllm.cpu.sizing import MARGIN_SHARE, page_cache
from entrypoint.engines.vllm.grammar import VllmDraft
from entrypoint.engines.vllm.kv import cache_of, is_modelled
from entrypoint.engines.vllm.topology import topology_of
from entrypoint.engines.vllm.variables import KV_SPACE
from entrypoint.engines.vllm.versions import release_of
from entrypoint.plan import Finding, error, info, warning
from entrypoint.rules import fixes
from entrypoint.rules.resources import memory_room
from entrypoint.units import human


def check_memory(draft: VllmDraft) -> Iterator[Finding]:
    model, held, room = draft.model, memory.budget(draft), memory_room(draft)
    if model is None or held is None or topology_of(draft).ray:
        return
    yield info("memory", str(held))
    more = fixes.more_memory(draft.machine, held.total + held.total // (MARGIN_SHARE - 1))
    smaller = (
        "ask for a smaller context or KV cache, or " if held.kv_cache > held.total // 8 else ""
    )
    floor = memory.least_needed(draft, model, held.kv_cache if is_modelled(draft, model) else 0)
    if room.overflows(floor):
        parts = (
            f"{human(held.weights)} of weights, {human(held.kv_cache)} of KV cache and vLLM itself"
        )
        message = (
            f"{parts} need about {human(held.total)}, and the limit is {human(room.ceiling or 0)}"
        )
        yield error("memory.too-small", message, smaller + more)
    elif room.budget is not None and held.total > room.budget:
        message = f"this may need {human(held.total)} of {human(room.budget)}, and then be killed"
        yield warning("memory.tight", message, smaller + more)
    elif room.budget is not None and (stated := memory.stated_kv(draft)):
        # By the time of its check, vLLM has not yet computed anything.
        taken = held.weights + held.overheads["processes"] - memory.MAPPED_CODE
        if stated > room.budget - taken - page_cache(draft, model) and release_of(draft).has(
            "cpu-sees-cgroup"
        ):
            message = (
                f"vLLM counts page cache as used, and on a cold start may refuse {human(stated)} of"
                " KV cache"
            )
            yield warning(
                "memory.page-cache", message, f"leave out {KV_SPACE} and --kv-cache-memory-bytes"
            )


def check_kv_holds_context(draft: VllmDraft) -> Iterator[Finding]:
    model, held = draft.model, memory.budget(draft)
    if model is None or held is None or not model.has_cache or not memory.kv_is_given(draft):
        return
    length = max(1, held.context)
    cache = cache_of(draft, model, derived.batched_tokens(draft, model, length), by_window=True)
    have, need = held.kv_cache // topology_of(draft).workers, cache.bytes_for(length)
    if have < need:
        message = (
            f"the KV cache of {human(have)} holds {cache.longest(have, length):,} tokens, not the"
            f" context of {length:,}"
        )
        by_fraction = memory.stated_kv(draft) is None and not draft.args.has(
            "--num-gpu-blocks-override"
        )
        short_of_a_block = have >= need - cache.block_bytes and not release_of(draft).has(
            "null-block"
        )
        certain = is_modelled(draft, model) and not (
            by_fraction or short_of_a_block or model.recurrent
        )
        fix = f"give it {human(need)}, or pass a smaller --max-model-len, or leave both unset"
        yield error("memory.kv-cache", message, fix, certain=certain)


def check_fraction(draft: VllmDraft) -> Iterator[Finding]:
    """vLLM wants its fraction of the limit to be free after its own imports."""
    fraction, total = draft.args.number("--gpu-memory-utilization"), memory.visible_memory(draft)
    if not fraction or fraction > 1 or not total or memory.stated_kv(draft) is not None:
        return
    if (
        release_of(draft).has("cpu-sees-cgroup")
        and (1 - fraction) * total < memory.LEAST + memory.COLD_LIBRARIES
    ):
        message = (
            f"on CPU, --gpu-memory-utilization {fraction:g} asks for more of {human(total)} than"
            " vLLM's own processes leave"
        )
        certain = (1 - fraction) * total < memory.LEAST_IN_OLD_VERSIONS * 2
        yield error(
            "memory.fraction",
            message,
            "leave it out, so that the KV cache is sized",
            certain=certain,
        )


def check_numa(draft: VllmDraft) -> Iterator[Finding]:
    held, nodes, total = (
        memory.budget(draft),
        draft.machine.cpu.numa_nodes,
        draft.machine.memory.total,
    )
    if held is None or not total or not nodes or nodes < 2 or is_unbound(draft):
        return
    share = (held.weights + held.kv_cache) // topology_of(draft).workers
    if share > total // nodes:
        message = (
            f"each worker is bound to one NUMA node of {human(total // nodes)}, and needs"
            f" {human(share)}"
        )
        yield warning(
            "memory.numa", message, f"pass `--tensor-parallel-size {nodes}`, or a smaller KV cache"
        )
