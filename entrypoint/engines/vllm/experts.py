"""Settings for a mixture of experts that vLLM rejects together."""

from collections.abc import Iterator

from entrypoint.certainty import unknown
from entrypoint.changes import DropFlag, Fix, SetEnv, SetFlag
from entrypoint.engines.vllm import traits
from entrypoint.engines.vllm.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.grounds import runs_as_read
from entrypoint.engines.vllm.topology import topology_of
from entrypoint.plan import Finding, error

EXPERT_PARALLEL = "--enable-expert-parallel"
BACKEND_FLAG, BACKEND_VARIABLE = "--all2all-backend", "VLLM_ALL2ALL_BACKEND"
# On CUDA, no release overlaps with the default or with these. Every one does with DeepEP.
NO_OVERLAP = (None, "auto", "allgather_reducescatter", "naive", "pplx")
DEEP_EP = "deepep_low_latency"


def check_dense(draft: VllmDraft) -> Iterator[Finding]:
    model = draft.model
    if model and model.verified and not model.moe and draft.args.switch(EXPERT_PARALLEL):
        message = f"{EXPERT_PARALLEL} needs experts, and {model.architecture} has none"
        fix = Fix("leave out ", DropFlag(EXPERT_PARALLEL))
        yield error("args.conflict", message, fix, rests_on=unknown("only 0.32 was seen to stop"))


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
        .unless(not draft.is_here and args.has("--config"), "--config may name a backend")
        .unless(release.install.general_plugins, "a plugin may bring a backend")
    )
    yield error("args.conflict", message, fix, rests_on=fails)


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
    yield error("parallel.invalid", message, fix, rests_on=fails)
