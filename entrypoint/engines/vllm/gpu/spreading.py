"""Spread a model that one GPU cannot hold, report idle GPUs, and advise how many would suffice."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from entrypoint.core import codes
from entrypoint.core.edits import DropFlag, Fix, SetFlag, UnsetEnv
from entrypoint.core.finding import Finding, change, info
from entrypoint.engines.vllm.arguments import defaults
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.gpu import fraction, memory
from entrypoint.engines.vllm.gpu.devices import used_gpus, visible_gpus
from entrypoint.engines.vllm.gpu.host_memory import host_need
from entrypoint.engines.vllm.gpu.size_certainty import size_is_known, weights_are_known
from entrypoint.engines.vllm.parallel.topology import (
    SPREADS,
    can_use_all,
    cuts_evenly,
    split_over,
    topology_of,
)
from entrypoint.machine.facts import Gpu
from entrypoint.machine.gpu.visibility import CHOOSE_GPUS
from entrypoint.model.facts import Checkpoint
from entrypoint.rules.context import USEFUL_CONTEXT
from entrypoint.rules.gpu_shares import are_allotted, gpus_allotted
from entrypoint.rules.resources import memory_budget
from entrypoint.util.units import MIB, counted, human

SHM_PER_WORKER = 128 * MIB  # This is an allowance. KServe's presets run eight workers in 1 GiB.
LARGER_GPU = "use a larger GPU or several"
USUAL_COUNTS = (1, 2, 4, 8)  # One node usually has one of these numbers of GPUs.
CLUSTER_COUNTS = (16, 32, 64, 128)


class MoreGpus(NamedTuple):
    """This is advice to use more or larger GPUs. `needed` is their number, if one is known."""

    advice: str
    needed: int | None = None


def split_flags(model: Checkpoint | None, gpus: int) -> list[SetFlag]:
    """Return the flags for tensor and pipeline parallelism that spread the model over `gpus`."""
    sizes = zip(SPREADS, split_over(model, gpus), strict=False)
    return [SetFlag(name, size) for name, size in sizes if size > 1]


def choose_parallelism(draft: VllmDraft) -> Iterator[Finding]:
    """Spread the model over the model file's `num_gpus`, or over more GPUs if one is too small."""
    model, topology, model_file = draft.model, topology_of(draft), draft.request.model_file
    asked = int(model_file.num_gpus or 0)
    if draft.args.has(*SPREADS, "--device-ids") or topology.several_nodes or topology.ray:
        return
    if asked > 1:
        flags = split_flags(model, asked)
        message = (
            f"{' '.join(map(str, flags))}: num_gpus in {model_file.path} asks for {asked} GPUs"
        )
        yield change(codes.CONFIG_APPLIED, message, *flags, about=[flag.name for flag in flags])
    may_choose = (
        not model_file.num_gpus and len(visible_gpus(draft)) > 1 and not topology.must_agree
    )
    may_choose = may_choose and _may_take_all(draft)
    if model and may_choose and weights_are_known(draft, model).yes:
        yield from _spread(draft, model)


def _may_take_all(draft: VllmDraft) -> bool:
    """Return whether the model may be spread over all the visible GPUs.

    It is never spread over MIG slices, nor over GPUs that belong to other containers.
    """
    return gpus_allotted(draft) is None and not any(gpu.mig for gpu in visible_gpus(draft))


def _needed_length(draft: VllmDraft, model: Checkpoint) -> int:
    """Return the context that the GPUs must hold: the user's, or else the shortest useful one."""
    wanted = max(USEFUL_CONTEXT, draft.request.settings.min_context or 0)
    return defaults.given_length(draft) or min(defaults.default_length(draft, model), wanted)


def _estimate_on(draft: VllmDraft, model: Checkpoint, gpus: int) -> memory.Estimate | None:
    """Estimate the fullest GPU's memory if the model were spread over this many GPUs."""
    spread = fraction.with_fraction(draft.changed(*split_flags(model, gpus)))
    return memory.estimate(spread, model, _needed_length(draft, model))


def _spread(draft: VllmDraft, model: Checkpoint) -> Iterator[Finding]:
    """Spread a model that one GPU cannot hold over the fewest GPUs that can.

    If the GPUs were allotted to this container, as many of them are used as safely can be.
    """
    length, counts_cache = _needed_length(draft, model), size_is_known(draft, model).yes

    def holds(gpus: int) -> bool:
        estimate = _estimate_on(draft, model, gpus)
        if estimate is None:
            return True
        if gpus > 1:
            return estimate.holds(length, estimate.margin)
        # A start stays on one GPU unless it falls short by more than the estimate's margin.
        return (
            estimate.holds(length, -estimate.margin)
            if counts_cache
            else estimate.weights < estimate.allowed
        )

    visible = visible_gpus(draft)
    usable = [count for count in range(1, len(visible) + 1) if can_use_all(model, count)]
    # Tensor parallelism without pipeline stages is faster, and more models support it.
    tensor_only = [count for count in usable if split_over(model, count)[1] == 1]
    gpus = fewest = next(filter(holds, tensor_only + usable), usable[-1])
    if fewest == 1 or (_obstacle(draft, model, fewest) and _may_fit_one(draft, model, length)):
        return
    if are_allotted(draft, visible):
        wider = [
            count for count in (tensor_only if fewest in tensor_only else usable) if count > fewest
        ]
        working = (
            count
            for count in reversed(wider)
            if not _obstacle(draft, model, count) and holds(count)
        )
        gpus = next(working, fewest)
    flags = split_flags(model, gpus)
    message = (
        f"{' '.join(map(str, flags))}: one GPU cannot hold {human(model.weights)} of weights"
        f" and {counted(length, 'token')}"
    )
    if gpus > fewest:
        message += f"; {fewest} GPUs could, and the container's other GPUs add to the KV cache"
    yield change(
        codes.PARALLEL_SIZED,
        message,
        *flags,
        about=[flag.name for flag in flags],
        gpus=gpus,
        weights=model.weights,
        context=length,
    )


def _may_fit_one(draft: VllmDraft, model: Checkpoint, length: int) -> bool:
    """Return whether one GPU holds the weights and the context, leaving the overhead aside."""
    estimate = _estimate_on(draft, model, 1)
    return (
        estimate is None or estimate.weights + estimate.cache.bytes_for(length) <= estimate.allowed
    )


def _obstacle(draft: VllmDraft, model: Checkpoint, gpus: int) -> str | None:
    """Return why a split over this many GPUs might break a working start, or None if no reason."""
    cards, shm = visible_gpus(draft)[:gpus], draft.machine.memory.shm
    budget = memory_budget(draft).budget
    host = host_need(draft.changed(*split_flags(model, gpus)))
    if len({(gpu.name, gpu.total) for gpu in cards}) > 1:
        return "the GPUs differ"
    if not cuts_evenly(model, split_over(model, gpus)[0]):
        return f"the model's matrices may not divide by {gpus}"
    if shm is not None and shm < gpus * SHM_PER_WORKER:
        return f"{gpus} workers need about {human(gpus * SHM_PER_WORKER)} of /dev/shm"
    if budget is not None and host > budget:
        return f"{gpus} workers need about {human(host)} of the host's memory"
    return None


def note_idle_gpus(draft: VllmDraft) -> Iterator[Finding]:
    """Say which flags would put the container's idle GPUs to use."""
    topology, model, count = topology_of(draft), draft.model, len(visible_gpus(draft))
    is_chosen = draft.args.has("--device-ids") or draft.request.model_file.num_gpus
    if count <= topology.workers or is_chosen or topology.ray or topology.several_nodes:
        return
    if not _may_take_all(draft):
        return
    idle = count - topology.workers
    message = f"this start uses {topology.workers} of {count} GPUs, and leaves {idle} idle"
    ways = []
    if topology.dp == 1 and (model is None or can_use_all(model, count)):
        ways.append(Fix(tuple(split_flags(model, count)), " for more KV cache"))
        if model and (obstacle := _obstacle(draft, model, count)):
            message += f"; {obstacle}"
    if count >= 2 * topology.shards and release_of(draft).has_flag(SPREADS[2]).likely:
        ways.append(Fix(SetFlag(SPREADS[2], count // topology.shards), " for replicas"))
    if ways:
        fix = Fix("to use them, pass ", ways[0], *(Fix(", or ", way) for way in ways[1:]))
        yield info(codes.PARALLEL_IDLE, message, fix, used=topology.workers, gpus=count)


def more_gpus(draft: VllmDraft) -> MoreGpus:
    """Advise how many GPUs like the one with the least free memory would hold this start."""
    model, used, topology = draft.model, used_gpus(draft), topology_of(draft)
    general_advice = MoreGpus(LARGER_GPU)
    if model is None or not used or topology.dp > 1 or topology.several_nodes:
        return general_advice
    card = min(used, key=lambda gpu: gpu.free_bytes or 0)
    if card.mig:
        return MoreGpus("use a larger MIG slice or a whole GPU")
    counts = [number for number in (*USUAL_COUNTS, *CLUSTER_COUNTS) if number > len(used)]
    count = _fewest_alike(_with_copies(draft, card, counts), model, counts) if counts else None
    if count is None:
        return general_advice
    flags = " ".join(map(str, split_flags(model, count)))
    where = ", over several nodes" if count in CLUSTER_COUNTS or card.unified else ""
    return MoreGpus(f"use {count} such GPUs ({flags}{where}) or a larger one", count)


def _with_copies(draft: VllmDraft, card: Gpu, counts: Sequence[int]) -> VllmDraft:
    """Return the draft without its parallelism, on a machine with enough copies of `card`."""
    unsplit = draft.changed(*map(DropFlag, (*SPREADS, "--device-ids")), *map(UnsetEnv, CHOOSE_GPUS))
    return replace(unsplit, machine=replace(draft.machine, gpus=(card,) * max(counts)))


def _fewest_alike(draft: VllmDraft, model: Checkpoint, counts: Sequence[int]) -> int | None:
    """Return the first of `counts` whose GPUs hold the start, or None if none of them does."""
    length = _needed_length(draft, model)
    for count in counts:
        estimate = _estimate_on(draft, model, count) if can_use_all(model, count) else None
        if estimate and estimate.holds(length) and estimate.weights + estimate.kv <= estimate.total:
            return count
    return None
