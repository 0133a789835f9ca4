"""Variables that this vLLM ignores, crashes on, or crawls under."""

import re
from collections.abc import Iterator
from decimal import Decimal

from entrypoint.core import codes
from entrypoint.core.edits import Fix, SetEnv, SetFlag, UnsetEnv
from entrypoint.core.finding import Finding, error, repair, warning
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.install import traits
from entrypoint.rules import container
from entrypoint.rules.numbers import respell
from entrypoint.util.units import GIB, parse_boolean
from entrypoint.util.words import unquote

KV_SPACE = "VLLM_CPU_KVCACHE_SPACE"
GONE = (traits.USE_IPEX, traits.USE_V1, traits.USE_V2_RUNNER, traits.MARLIN_INPUT_DTYPE)
# vLLM passes these through int().
INTEGERS = (
    "VLLM_PORT",
    "VLLM_USE_V1",
    "VLLM_ENABLE_V1_MULTIPROCESSING",
    "VLLM_USE_FLASHINFER_SAMPLER",
    "VLLM_CPU_NUM_OF_RESERVED_CPU",
    "VLLM_TRACE_FUNCTION",
    "VLLM_CONFIGURE_LOGGING",
    KV_SPACE,
)
DEBUGGING = ("VLLM_TRACE_FUNCTION", "CUDA_LAUNCH_BLOCKING")


def drop_service_links(draft: VllmDraft) -> Iterator[Finding]:
    links, read = container.service_links(draft, "VLLM_"), release_of(draft).install.variables
    ports = [name for name in links if name.endswith("_PORT") and "://" in draft.env[name]]
    harmful = [name for name in ports if name == "VLLM_PORT" or read is None or name in read]
    if draft.args.switch("--fail-on-environ-validation"):
        harmful = links
    elif "VLLM_PORT" in harmful:
        harmful += [name for name in links if re.match(r"VLLM_(SERVICE_|PORT_\d)", name)]
    return container.drop_service_links(harmful)


def drop_dead_variables(draft: VllmDraft) -> Iterator[Finding]:
    release = release_of(draft)
    for trait in GONE:
        name = trait.variable or ""
        if name in draft.env and not release.has(trait).likely:
            cause = f"{release} has no setting {name}={draft.env[name]}"
            yield repair(
                codes.ENV_REMOVED,
                cause,
                "it is unset",
                UnsetEnv(name),
                rests_on=~release.has(trait),
            )


def spell_integers(draft: VllmDraft) -> Iterator[Finding]:
    for name in INTEGERS:
        given = draft.env.get(name)
        if given is None or re.fullmatch(r"\s*[+-]?\d{1,18}\s*", given):
            continue
        value, checked = unquote(given), release_of(draft).checked
        cause, switch = f"{name}={given} is not a whole number", parse_boolean(value)
        number = respell(value, "count") if switch is None else str(int(switch))
        if not value or (name == "VLLM_PORT" and not value.isdecimal()):
            yield repair(codes.ENV_NUMBER, cause, "it is unset", UnsetEnv(name), rests_on=checked)
        elif name == KV_SPACE:
            yield _kv_space(draft, value)
        elif number:
            respelt = SetEnv(name, number)
            yield repair(codes.ENV_NUMBER, cause, f"it is now {number}", respelt, rests_on=checked)
        else:
            fix = Fix("set ", SetEnv(name, "1"), ", or unset it")
            read = release_of(draft).install.variables
            fails = checked.unless(read and name not in read, f"this vLLM may not read {name}")
            yield error(codes.ENV_NUMBER, cause, fix, rests_on=fails)


def _kv_space(draft: VllmDraft, value: str) -> Finding:
    """The size stays the user's; only its form changes."""
    release = release_of(draft)
    gib = respell(value, "GiB") or respell(f"{value}Gi", "GiB")
    cause = f"{KV_SPACE}={value} must be whole GiB"
    if gib and gib.isdecimal():
        whole = SetEnv(KV_SPACE, gib)
        return repair(codes.ENV_NUMBER, cause, f"it is now {gib}", whole, rests_on=release.checked)
    # On another device, vLLM may never read the variable, and would obey the flag.
    is_read = release.checked.unless(release.install.device != "cpu", "this is no CPU build")
    takes_bytes = release.has(traits.CPU_KV_FLAGS).likely
    if gib and takes_bytes and not draft.args.has("--kv-cache-memory-bytes"):
        flag = SetFlag("--kv-cache-memory-bytes", int(Decimal(gib) * GIB))
        changes = (UnsetEnv(KV_SPACE), flag)
        return repair(codes.ENV_NUMBER, cause, f"it is now {flag}", *changes, rests_on=is_read)
    fix = Fix("set ", SetEnv(KV_SPACE, "1"), ", or unset it so that the cache is sized")
    return error(codes.ENV_NUMBER, cause, fix, rests_on=is_read)


def check_debugging(draft: VllmDraft) -> Iterator[Finding]:
    for name in DEBUGGING:
        if parse_boolean(draft.env.get(name, "")):
            message = f"{name} is for debugging, and can slow the start past any probe's patience"
            yield warning(codes.ENV_DEBUGGING, message, Fix("set ", SetEnv(name, "0")))
