"""Settings that need or exclude each other."""

from collections.abc import Iterator
from typing import NamedTuple

from entrypoint.changes import DropFlag, Fix, SetEnv, SetFlag, UnsetEnv
from entrypoint.engines.vllm import derived, traits
from entrypoint.engines.vllm.gpu.devices import on_these_gpus, visible_gpus
from entrypoint.engines.vllm.gpu.precision import AMPERE
from entrypoint.engines.vllm.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.grounds import runs_as_read, serves_http
from entrypoint.engines.vllm.topology import topology_of
from entrypoint.plan import Finding, error, warning

ALLOCATOR, EXPANDABLE = "PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True"


class Need(NamedTuple):
    flag: str
    needs: str
    trait: traits.Trait
    value: str | None = None  # what the needed flag takes, where it is no switch


NEEDS = (
    Need(
        "--enable-auto-tool-choice",
        "--tool-call-parser",
        traits.TOOLS_NEED_PARSER,
        "the parser that the model's card names",
    ),
    Need(
        "--enable-reasoning",
        "--reasoning-parser",
        traits.REASONING_NEEDS_PARSER,
        "the parser that the model's card names",
    ),
    Need("--enable-log-outputs", "--enable-log-requests", traits.OUTPUTS_NEED_REQUESTS),
    Need("--lora-modules", "--enable-lora", traits.LOADS_ADAPTERS_AT_START),
)


def check_pairs(draft: VllmDraft) -> Iterator[Finding]:
    args, release = draft.args, release_of(draft)
    # A flag that we cannot read may be another spelling of the one that is needed.
    as_read = args.understood & serves_http(draft)
    as_read = as_read.unless(not draft.is_here and args.has("--config"), "--config may set it")
    for need in NEEDS:
        is_met = args.in_use(need.needs) is not None
        if need.needs == "--enable-log-requests":
            is_met |= args.switch("--disable-log-requests") is False
        if not args.in_use(need.flag) or is_met:
            continue
        fix = Fix("pass ", SetFlag(need.needs))
        if need.value:
            fix = Fix(f"pass `{need.needs}` with {need.value}, or leave out ", DropFlag(need.flag))
        message = f"{need.flag} needs {need.needs}"
        yield error("args.conflict", message, fix, rests_on=release.has(need.trait) & as_read)
    if args.switch("--enable-per-request-metrics") and args.switch("--disable-log-stats"):
        message = "--enable-per-request-metrics needs the statistics that --disable-log-stats stops"
        fix = Fix("leave out ", DropFlag("--disable-log-stats"))
        yield error("args.conflict", message, fix, rests_on=release.checked & as_read)


def check_forced_v1(draft: VllmDraft) -> Iterator[Finding]:
    """Left to itself, a release with both engines falls back to V0. Told to use V1, it stops."""
    if draft.env.get("VLLM_USE_V1") != "1":
        return
    release, gpus = release_of(draft), visible_gpus(draft)
    if derived.on_cpu(draft):
        where, fails = "on CPU", release.has(traits.V1_REJECTS_CPU)
    elif release.install.device == "cuda" and gpus and all((g.sm or AMPERE) < AMPERE for g in gpus):
        where, fails = "below compute capability 8.0", release.has(traits.V1_NEEDS_AMPERE)
        fails &= on_these_gpus(draft)
    else:
        return
    if not fails.likely:
        return
    fix = Fix("unset ", UnsetEnv("VLLM_USE_V1"))
    if draft.env.get("VLLM_ATTENTION_BACKEND", "").endswith("_V1"):
        fix = Fix(fix, " and ", UnsetEnv("VLLM_ATTENTION_BACKEND"))
    message = f"VLLM_USE_V1=1 asks for an engine that {release} does not run {where}"
    fix = Fix(fix, ", or use a newer vLLM")
    yield error("args.conflict", message, fix, rests_on=fails & runs_as_read(draft))


def check_connector(draft: VllmDraft) -> Iterator[Finding]:
    model, config = draft.model, draft.args.mapping("--kv-transfer-config")
    is_builtin = not config.get("kv_connector_module_path")
    if model is None or config.get("kv_connector") != "LMCacheConnectorV1" or not is_builtin:
        return
    if model.recurrent and any(layer.kv_heads for layer in model.distinct_layers):
        message = (
            "LMCacheConnectorV1 turns the hybrid KV cache manager off, and a model with both"
            " attention and recurrent layers needs it"
        )
        fails = release_of(draft).has(traits.HYBRIDS_NEED_MANAGER) & runs_as_read(draft)
        fails = fails.unless(not model.verified, "the model's layout is not verified")
        fix = Fix("leave out ", DropFlag("--kv-transfer-config"), ", or use another connector")
        yield error("args.conflict", message, fix, rests_on=fails)


def check_allocator(draft: VllmDraft) -> Iterator[Finding]:
    args, settings = draft.args, draft.env.get(ALLOCATOR, "")
    if EXPANDABLE not in settings:
        return
    others = ",".join(item for item in settings.split(",") if EXPANDABLE not in item)
    without = (
        Fix("set ", SetEnv(ALLOCATOR, others)) if others else Fix("unset ", UnsetEnv(ALLOCATOR))
    )
    connector = args.mapping("--kv-transfer-config").get("kv_connector")
    rejects = release_of(draft).has(traits.CONNECTORS_REJECT_EXPANDABLE)
    has_own_pool = args.in_use("--enable-sleep-mode", "--enable-cumem-allocator")
    if connector and not has_own_pool and not rejects.is_ruled_out:
        message = f"vLLM rejects {connector} beside {EXPANDABLE}, which moves the KV cache's pages"
        yield error("args.conflict", message, without, rests_on=rejects & runs_as_read(draft))
    elif _shares_graph_buffers(draft):
        message = (
            f"with {EXPANDABLE}, the custom all-reduce that vLLM uses between linked GPUs may fail"
            " with `invalid argument` while it captures CUDA graphs"
        )
        fix = Fix(without, ", or pass ", SetFlag("--disable-custom-all-reduce"))
        yield warning("args.conflict", message, fix)


def _shares_graph_buffers(draft: VllmDraft) -> bool:
    is_off = draft.args.in_use("--disable-custom-all-reduce", "--enforce-eager")
    topology = topology_of(draft)
    is_local = topology.tp > 1 and not topology.several_nodes and not topology.ray
    return is_local and not derived.on_cpu(draft) and not is_off
