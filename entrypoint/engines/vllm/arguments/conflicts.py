"""Settings that need or exclude each other."""

from collections.abc import Iterator
from typing import NamedTuple

from entrypoint.core import codes
from entrypoint.core.certainty import unknown
from entrypoint.core.edits import DropFlag, Fix, SetEnv, SetFlag, UnsetEnv
from entrypoint.core.finding import Finding, error, warning
from entrypoint.engines.vllm.arguments import defaults
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.certainty import runs_as_read, serves_http
from entrypoint.engines.vllm.gpu.devices import on_these_gpus, visible_gpus
from entrypoint.engines.vllm.gpu.precision import AMPERE
from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.parallel.topology import topology_of

ALLOCATOR, EXPANDABLE = "PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True"

EXPERT_PARALLEL = "--enable-expert-parallel"
BACKEND_FLAG, BACKEND_VARIABLE = "--all2all-backend", "VLLM_ALL2ALL_BACKEND"
# On CUDA, no release overlaps with the default or with these. Every one does with DeepEP.
NO_OVERLAP = (None, "auto", "allgather_reducescatter", "naive", "pplx")
DEEP_EP = "deepep_low_latency"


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
    as_read = as_read.unless(
        not draft.files.is_in_container and args.has("--config"), "--config may set it"
    )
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
        yield error(codes.ARGS_CONFLICT, message, fix, rests_on=release.has(need.trait) & as_read)
    if args.switch("--enable-per-request-metrics") and args.switch("--disable-log-stats"):
        message = "--enable-per-request-metrics needs the statistics that --disable-log-stats stops"
        fix = Fix("leave out ", DropFlag("--disable-log-stats"))
        yield error(codes.ARGS_CONFLICT, message, fix, rests_on=release.checked & as_read)


def check_forced_v1(draft: VllmDraft) -> Iterator[Finding]:
    """Left to itself, a release with both engines falls back to V0. Told to use V1, it stops."""
    if draft.env.get("VLLM_USE_V1") != "1":
        return
    release, gpus = release_of(draft), visible_gpus(draft)
    if defaults.on_cpu(draft):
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
    yield error(codes.ARGS_CONFLICT, message, fix, rests_on=fails & runs_as_read(draft))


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
        yield error(codes.ARGS_CONFLICT, message, fix, rests_on=fails)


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
        yield error(codes.ARGS_CONFLICT, message, without, rests_on=rejects & runs_as_read(draft))
    elif _shares_graph_buffers(draft):
        message = (
            f"with {EXPANDABLE}, the custom all-reduce that vLLM uses between linked GPUs may fail"
            " with `invalid argument` while it captures CUDA graphs"
        )
        fix = Fix(without, ", or pass ", SetFlag("--disable-custom-all-reduce"))
        yield warning(codes.ARGS_CONFLICT, message, fix)


def _shares_graph_buffers(draft: VllmDraft) -> bool:
    is_off = draft.args.in_use("--disable-custom-all-reduce", "--enforce-eager")
    topology = topology_of(draft)
    is_local = topology.tp > 1 and not topology.several_nodes and not topology.ray
    return is_local and not defaults.on_cpu(draft) and not is_off


def check_dense(draft: VllmDraft) -> Iterator[Finding]:
    model = draft.model
    if model and model.verified and not model.moe and draft.args.switch(EXPERT_PARALLEL):
        message = f"{EXPERT_PARALLEL} needs experts, and {model.architecture} has none"
        fix = Fix("leave out ", DropFlag(EXPERT_PARALLEL))
        yield error(
            codes.ARGS_CONFLICT, message, fix, rests_on=unknown("only 0.32 was seen to stop")
        )


def check_overlap(draft: VllmDraft) -> Iterator[Finding]:
    args, release, topology = draft.args, release_of(draft), topology_of(draft)
    if not args.switch("--enable-dbo") or release.install.device != "cuda":
        return
    is_pure_tp = topology.tp > 1 and topology.dp == 1 and not args.switch(EXPERT_PARALLEL)
    if is_pure_tp and not release.has(traits.OVERLAPS_ALL_REDUCE).no:
        return
    is_ignored = release.has(traits.ALL2ALL_VARIABLE).is_ruled_out
    named = (args.text(BACKEND_FLAG), None if is_ignored else draft.env.get(BACKEND_VARIABLE))
    if any(name not in NO_OVERLAP for name in named):
        return
    message = f"--enable-dbo cannot run on the {named[0] or named[1] or 'default'} all2all backend"
    if is_ignored and BACKEND_VARIABLE in draft.env:
        message += f", and {release} does not read {BACKEND_VARIABLE}"
    choose = Fix("pass ", SetFlag(BACKEND_FLAG, DEEP_EP))
    if not named[0] and (named[1] or release.has_flag(BACKEND_FLAG).no):
        choose = Fix("set ", SetEnv(BACKEND_VARIABLE, DEEP_EP))
    fix = Fix("leave out ", DropFlag("--enable-dbo"), ", or install DeepEP and ", choose)
    fails = (
        (release.has(traits.OVERLAP_NEEDS_ALL2ALL) & runs_as_read(draft))
        .unless(
            not draft.files.is_in_container and args.has("--config"), "--config may name a backend"
        )
        .unless(release.install.general_plugins, "a plugin may bring a backend")
    )
    yield error(codes.ARGS_CONFLICT, message, fix, rests_on=fails)


def check_even_shares(draft: VllmDraft) -> Iterator[Finding]:
    """Plain expert parallelism deals out uneven shares. Load balancing and one kernel do not."""
    model, args, ranks = draft.model, draft.args, topology_of(draft).expert_shards
    is_balanced = args.switch("--enable-eplb")
    is_mega = args.text("--moe-backend") == "deep_gemm_mega_moe"
    if model is None or not args.switch(EXPERT_PARALLEL) or not (is_balanced or is_mega):
        return
    spare = args.mapping("--eplb-config").get("num_redundant_experts")
    spare = spare or args.integer("--num-redundant-experts") or 0
    experts = model.stored.splitting.experts
    if not experts or not isinstance(spare, int) or (experts + spare) % ranks == 0:
        return
    message = f"{experts + spare} experts do not divide evenly among {ranks} ranks"
    fix = Fix(
        "leave out ", DropFlag("--moe-backend"), ", or use a number of GPUs that divides them"
    )
    if is_balanced:
        fix = Fix(
            f"set num_redundant_experts to {spare + -(experts + spare) % ranks} in --eplb-config"
        )
    fails = unknown("models differ in which experts they count")
    yield error(codes.PARALLEL_INVALID, message, fix, rests_on=fails)
