"""Judge a CPU start as it now stands."""

from collections.abc import Iterator

from entrypoint.core import codes
from entrypoint.core.edits import DropFlag, Fix, SetFlag
from entrypoint.core.finding import Finding, error, warning
from entrypoint.engines.vllm.arguments import defaults
from entrypoint.engines.vllm.arguments.grammar import FRACTION, VllmDraft, release_of
from entrypoint.engines.vllm.arguments.variables import KV_SPACE
from entrypoint.engines.vllm.certainty import cache_is_known, runs_as_read
from entrypoint.engines.vllm.cpu import memory
from entrypoint.engines.vllm.cpu.binding import is_unbound
from entrypoint.engines.vllm.cpu.sizing import page_cache
from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.memory.kv_cache import cache_of
from entrypoint.engines.vllm.parallel.topology import topology_of
from entrypoint.rules import platform_fixes
from entrypoint.rules.resources import memory_budget
from entrypoint.util.units import counted, human


def check_memory(draft: VllmDraft) -> Iterator[Finding]:
    model, held, room = draft.model, memory.budget(draft), memory_budget(draft)
    if model is None or held is None or topology_of(draft).ray:
        return
    yield held.finding
    more = platform_fixes.more_memory(
        draft.machine, held.total + held.total // (memory.MARGIN_SHARE - 1)
    )
    smaller = (
        "ask for a smaller context or KV cache, or " if held.kv_cache > held.total // 8 else ""
    )
    floor = memory.least_needed(
        draft, model, held.kv_cache if cache_is_known(draft, model).yes else 0
    )
    if room.overflows(floor):
        parts = (
            f"{human(held.weights)} of weights, {human(held.kv_cache)} of KV cache and vLLM itself"
        )
        message = (
            f"{parts} need about {human(held.total)}, and the limit is {human(room.ceiling or 0)}"
        )
        known = runs_as_read(draft).unless(not model.verified, "the model's layout is not verified")
        yield error(
            codes.MEMORY_TOO_SMALL,
            message,
            Fix(smaller, more),
            rests_on=known,
            needed=held.total,
            limit=room.ceiling,
        )
    elif room.budget is not None and held.total > room.budget:
        message = f"this may need {human(held.total)} of {human(room.budget)}, and then be killed"
        yield warning(
            codes.MEMORY_TIGHT, message, Fix(smaller, more), needed=held.total, budget=room.budget
        )
    elif room.budget is not None and (stated := memory.stated_kv(draft)):
        # By the time of its check, vLLM has not yet computed anything.
        taken = held.weights + held.overheads["processes"] - memory.MAPPED_CODE
        if (
            stated > room.budget - taken - page_cache(draft, model)
            and release_of(draft).has(traits.CPU_SEES_CGROUP).likely
        ):
            message = (
                f"vLLM counts page cache as used, and on a cold start may refuse {human(stated)} of"
                " KV cache"
            )
            yield warning(
                codes.MEMORY_PAGE_CACHE,
                message,
                f"leave out {KV_SPACE} and --kv-cache-memory-bytes",
                kv_cache=stated,
            )


def check_kv_holds_context(draft: VllmDraft) -> Iterator[Finding]:
    model, held = draft.model, memory.budget(draft)
    if model is None or held is None or not model.has_cache or not memory.kv_is_given(draft):
        return
    length = max(1, held.context)
    cache = cache_of(draft, model, defaults.batched_tokens(draft, model, length), by_window=True)
    have, need = held.kv_cache // topology_of(draft).workers, cache.bytes_for(length)
    if have < need:
        message = (
            f"the KV cache of {human(have)} holds {counted(cache.longest(have, length), 'token')},"
            f" not the context of {length:,}"
        )
        is_stated = memory.stated_kv(draft) is not None or draft.args.has(
            "--num-gpu-blocks-override"
        )
        holds_block_back = release_of(draft).has(traits.NULL_BLOCK).yes
        fails = (
            cache_is_known(draft, model)
            .unless(not is_stated, "what a fraction leaves for the cache is estimated")
            .unless(
                have >= need - cache.block_bytes and not holds_block_back,
                "it is only a block short",
            )
            .unless(model.recurrent, "the size of recurrent state varies")
        )
        fix = f"give it {human(need)}, or pass a smaller --max-model-len, or leave both unset"
        yield error(
            codes.MEMORY_KV_CACHE,
            message,
            fix,
            rests_on=fails,
            needed=need,
            kv_cache=have,
            context=length,
        )


def check_fraction(draft: VllmDraft) -> Iterator[Finding]:
    """vLLM wants its fraction of the limit to be free after its own imports."""
    fraction, total = draft.args.number(FRACTION), memory.visible_memory(draft)
    if not fraction or fraction > 1 or not total or memory.stated_kv(draft) is not None:
        return
    if (
        release_of(draft).has(traits.CPU_SEES_CGROUP).likely
        and (1 - fraction) * total < memory.LEAST + memory.COLD_LIBRARIES
    ):
        message = (
            f"on CPU, --gpu-memory-utilization {fraction:g} asks for more of {human(total)} than"
            " vLLM's own processes leave"
        )
        may_pass = (1 - fraction) * total >= memory.LEAST_IN_OLD_VERSIONS * 2
        fails = runs_as_read(draft).unless(may_pass, "what they hold by then is estimated")
        fix = Fix("leave out ", DropFlag(FRACTION), ", so that the KV cache is sized")
        yield error(
            codes.MEMORY_FRACTION, message, fix, rests_on=fails, fraction=fraction, limit=total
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
            codes.MEMORY_NUMA,
            message,
            Fix("pass ", SetFlag("--tensor-parallel-size", nodes), ", or a smaller KV cache"),
            needed=share,
            limit=total // nodes,
        )


def check_instructions(draft: VllmDraft) -> Iterator[Finding]:
    flags, release = draft.machine.cpu.flags, release_of(draft)
    is_x86 = flags is not None and ("sse2" in flags or "avx" in flags or "avx2" in flags)
    if flags is None or not is_x86:
        return
    wanted = "avx"
    if release.install.device == "cpu":
        wanted = "avx2" if release.has(traits.CPU_AVX2_IMAGE).likely else "avx512f"
    if wanted not in flags and not (wanted == "avx" and "avx2" in flags):
        message = (
            f"this CPU shows no {wanted}, without which official images of {release} may die of an"
            " illegal instruction"
        )
        fix = (
            "in a VM, set the hypervisor's CPU model to host; else use a newer image or another"
            " node"
        )
        yield warning(codes.CPU_INSTRUCTIONS, message, fix)
