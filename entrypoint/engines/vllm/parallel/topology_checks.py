"""Judge how this start is spread over GPUs and pods."""

from collections.abc import Iterator

from entrypoint.core import codes
from entrypoint.core.edits import Fix, SetFlag
from entrypoint.core.finding import Finding, error, info, warning
from entrypoint.engines.vllm.arguments.grammar import VllmDraft
from entrypoint.engines.vllm.certainty import runs_as_read
from entrypoint.engines.vllm.parallel.topology import (
    Topology,
    can_split,
    split_over,
    topology_of,
    undivided,
)
from entrypoint.model.facts import Checkpoint
from entrypoint.util.units import counted

WIDEST_SPLIT = 1024  # bounds the search for a valid one


def describe_cluster(draft: VllmDraft) -> Iterator[Finding]:
    topology, env = topology_of(draft), draft.env
    if topology.ray:
        message = "Ray places the workers, so nothing is sized from this pod's facts"
        yield info(codes.PARALLEL_NODES, message)
        joins_cluster = topology.shards > 1 and draft.machine.in_container and "RAY_ADDRESS" in env
        if joins_cluster and "VLLM_HOST_IP" not in env:
            message = "vLLM waits for ever if Ray knows this pod by another address than it does"
            fix = "set VLLM_HOST_IP to the pod's status.podIP"
            yield warning(codes.PARALLEL_RAY_ADDRESS, message, fix)
    elif topology.must_agree:
        world = topology.shards * topology.dp
        message = (
            f"this pod runs {topology.workers} of {counted(world, 'worker')}; dtype, backend and"
            " context must agree with other pods, so none is chosen here"
        )
        yield info(codes.PARALLEL_NODES, message, workers=topology.workers, world=world)


def use_split(tp: int, pp: int) -> Fix:
    sizes = (SetFlag("--tensor-parallel-size", tp), SetFlag("--pipeline-parallel-size", pp))
    return Fix("pass ", sizes)


def use_valid_split(model: Checkpoint, topology: Topology) -> Fix:
    return use_split(*split_over(model, min(topology.shards, WIDEST_SPLIT)))


def check_parallelism(draft: VllmDraft) -> Iterator[Finding]:
    model, topology = draft.model, topology_of(draft)
    if model is None or not model.heads or can_split(model, topology.tp):
        return
    heads = "KV heads" if model.heads % topology.tp == 0 else f"{model.heads} attention heads"
    message = f"--tensor-parallel-size {topology.tp} does not divide the model's {heads}"
    fails = runs_as_read(draft).unless(not model.verified, "the model's layout is not verified")
    yield error(
        codes.PARALLEL_INVALID,
        message,
        use_valid_split(model, topology),
        rests_on=fails,
        heads=model.heads,
        tensor_parallel=topology.tp,
    )


def check_other_counts(draft: VllmDraft) -> Iterator[Finding]:
    """Only a warning: which parts a release cuts up differs from model to model."""
    model, topology = draft.model, topology_of(draft)
    if model is None or not model.verified or not can_split(model, topology.tp):
        return
    if _is_vllms_own(draft) and (count := undivided(model, topology.tp)):
        message = f"--tensor-parallel-size {topology.tp} does not divide the model's {count}"
        yield warning(codes.PARALLEL_INVALID, message, use_valid_split(model, topology))


def _is_vllms_own(draft: VllmDraft) -> bool:
    return draft.args.text("--model-impl") in (None, "auto", "vllm")


def check_stages(draft: VllmDraft) -> Iterator[Finding]:
    """Only a warning: vLLM adds them model by model, and the table is of one release."""
    model, topology = draft.model, topology_of(draft)
    if model and model.lacks_stages and topology.pp > 1 and _is_vllms_own(draft):
        message = f"{model.architecture} takes no pipeline stages in the vLLM that we checked"
        yield warning(codes.PARALLEL_INVALID, message, use_valid_split(model, topology))
