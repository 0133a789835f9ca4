"""Variables that this vLLM ignores, crashes on, or crawls under."""

import re
from collections.abc import Iterator
from decimal import Decimal

from entrypoint.engines.vllm.grammar import VllmDraft
from entrypoint.engines.vllm.versions import release_of
from entrypoint.plan import Finding, SetEnv, SetFlag, UnsetEnv, change, error, warning
from entrypoint.request.splitting import unquote
from entrypoint.rules.numbers import respell
from entrypoint.units import GIB, parse_boolean

KV_SPACE = "VLLM_CPU_KVCACHE_SPACE"
GONE = ("VLLM_USE_IPEX", "VLLM_USE_V1", "VLLM_USE_V2_MODEL_RUNNER", "VLLM_MARLIN_INPUT_DTYPE")
# vLLM passes these through int().
INTEGERS = (
    *("VLLM_PORT", "VLLM_USE_V1", "VLLM_ENABLE_V1_MULTIPROCESSING", "VLLM_USE_FLASHINFER_SAMPLER"),
    *("VLLM_CPU_NUM_OF_RESERVED_CPU", "VLLM_TRACE_FUNCTION", "VLLM_CONFIGURE_LOGGING", KV_SPACE),
)
DEBUGGING = ("VLLM_TRACE_FUNCTION", "CUDA_LAUNCH_BLOCKING")


def drop_dead_variables(draft: VllmDraft) -> Iterator[Finding]:
    release = release_of(draft)
    for name in GONE:
        if name in draft.env and not release.has(name):
            message = f"unset {name}={draft.env[name]}: {release} has no such setting"
            yield change("env.removed", message, UnsetEnv(name))


def spell_integers(draft: VllmDraft) -> Iterator[Finding]:
    for name in INTEGERS:
        given = draft.env.get(name)
        if given is None or re.fullmatch(r"\s*[+-]?\d{1,18}\s*", given):
            continue
        value = unquote(given)
        switch = parse_boolean(value)
        if not value or (name == "VLLM_PORT" and not value.isdecimal()):
            yield change("env.number", f"unset {name}: vLLM needs a number there", UnsetEnv(name))
        elif name == KV_SPACE:
            yield _kv_space(draft, value)
        elif number := str(int(switch)) if switch is not None else respell(value, "count"):
            yield change("env.number", f"{name}={given} is now {number}", SetEnv(name, number))
        else:
            yield error(
                "env.number", f"{name}={given} is not a number", f"set `{name}=1`, or unset it"
            )


def _kv_space(draft: VllmDraft, value: str) -> Finding:
    """The size stays the user's; only its form changes."""
    gib = respell(value, "GiB") or respell(f"{value}Gi", "GiB")
    cause = f"{KV_SPACE}={value} must be whole GiB"
    if gib and gib.isdecimal():
        return change("env.number", f"{cause}, and is now {gib}", SetEnv(KV_SPACE, gib))
    if (
        gib
        and release_of(draft).has("cpu-kv-bytes")
        and not draft.args.has("--kv-cache-memory-bytes")
    ):
        flag = SetFlag("--kv-cache-memory-bytes", int(Decimal(gib) * GIB))
        return change("env.number", f"{cause}, and is now {flag}", UnsetEnv(KV_SPACE), flag)
    return error("env.number", cause, f"set `{KV_SPACE}=1`, or unset it so that the cache is sized")


def check_debugging(draft: VllmDraft) -> Iterator[Finding]:
    for name in DEBUGGING:
        if parse_boolean(draft.env.get(name, "")):
            message = f"{name} is for debugging, and can slow the start past any probe's patience"
            yield warning("env.debugging", message, f"set `{name}=0`")
