"""Choose a dtype that this CPU computes quickly."""

from collections.abc import Iterator

from entrypoint.core import codes
from entrypoint.core.certainty import fact
from entrypoint.core.edits import Fix, SetFlag
from entrypoint.core.finding import Finding, info, repair, warning
from entrypoint.engines.vllm.arguments import defaults
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.certainty import runs_as_read
from entrypoint.engines.vllm.cpu import memory
from entrypoint.engines.vllm.cpu.priorities import room_for_kv, with_batch_for
from entrypoint.engines.vllm.memory.speculation import speculation_of
from entrypoint.engines.vllm.parallel.topology import topology_of
from entrypoint.rules import platform_fixes
from entrypoint.rules.resources import memory_budget
from entrypoint.util.units import human

# x86-64's names, then aarch64's.
NATIVE = {
    "bfloat16": {"avx512_bf16", "amx_bf16", "bf16"},
    "float16": {"avx512_fp16", "amx_fp16", "asimdhp"},
}


def choose_dtype(draft: VllmDraft) -> Iterator[Finding]:
    model, flags, given = draft.model, draft.machine.cpu.flags, defaults.given_dtype(draft)
    if given is None and draft.args.text("--dtype") not in (None, "auto"):
        return  # one that we do not know
    dtype = defaults.dtype_of(draft, model) if model else given
    is_quantised = bool(model and model.quantization) or draft.args.has("--quantization")
    if (
        dtype not in NATIVE
        or is_quantised
        or (given == "bfloat16")
        or NATIVE[dtype] & set(flags or ())
    ):
        return
    if flags is None or topology_of(draft).must_agree:
        if given == "float16" or (flags is not None and dtype == "float16"):
            message = "float16 crawls or stalls on a CPU without native support for it, as most are"
            fix = Fix(
                "pass ",
                SetFlag("--dtype", "bfloat16"),
                ", or float32 on CPUs without avx512_bf16, the same on every pod",
            )
            yield warning(codes.DTYPE_CPU_FLOAT16, message, fix)
        return
    has_bfloat16 = bool(NATIVE["bfloat16"] & set(flags))
    short = None if has_bfloat16 else _float32_shortfall(draft)
    flag = SetFlag("--dtype", "float32" if short == 0 else "bfloat16")
    slow = fact("the CPU's flags")
    if given:
        slow &= release_of(draft).checked
    if dtype == "float16":
        cause = "this CPU lacks float16, on which vLLM crawls or stalls"
        yield repair(
            codes.DTYPE_CPU_FLOAT16,
            cause,
            f"it runs with {flag}",
            flag,
            rests_on=slow,
            is_needed=False,
        )
    elif flag.value == "float32":
        cause = "without native bfloat16, float32 reads prompts five times faster, and here it fits"
        yield repair(
            codes.DTYPE_CPU_FLOAT32,
            cause,
            f"it runs with {flag}",
            flag,
            rests_on=slow,
            is_needed=False,
        )
    elif short:
        budget = memory_budget(draft).budget or 0
        message = (
            "this CPU lacks bfloat16, and float32 would read prompts and pictures five times"
            f" faster, but needs {human(short)} more"
        )
        more = platform_fixes.more_memory(
            draft.machine, budget + short * 5 // 4
        )  # margins grow with it
        yield info(codes.DTYPE_CPU_FLOAT32, message, more, needed=budget + short)


def _float32_shortfall(draft: VllmDraft) -> int | None:
    """It must cost the user no context and no cache they sized. None where memory cannot help."""
    model = draft.model
    if (
        model is None
        or model.recurrent
        or not model.verified
        or not runs_as_read(draft).yes
        or speculation_of(draft)
    ):
        return None
    if memory.kv_is_given(draft) and (
        defaults.given_dtype(draft) is None or draft.args.has("--num-gpu-blocks-override")
    ):
        return None
    length = defaults.given_length(draft) or defaults.default_length(draft, model)
    wide = with_batch_for(draft.changed(SetFlag("--dtype", "float32")), model, length)
    cache = memory.cache_at(wide, model, length)
    need, room = cache.bytes_for(length), room_for_kv(wide, model, length)
    given = memory.kv_bytes(wide, model, cache) if memory.kv_is_given(draft) else need
    if room is None or given is None or given < need:
        return None
    return max(0, given - room) * topology_of(draft).workers
