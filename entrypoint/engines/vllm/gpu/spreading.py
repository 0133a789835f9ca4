"""Spread a model that one GPU cannot hold, and say where GPUs lie idle or more would do."""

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

SHM_PER_WORKER = 128 * MIB  # an allowance: KServe's presets run eight in 1 GiB
LARGER_GPU = "use a larger GPU or several"
USUAL_COUNTS = (1, 2, 4, 8)  # in one node
CLUSTER_COUNTS = (16, 32, 64, 128)


class MoreGpus(NamedTuple):
    advice: str
    needed: int | None = None


def split_flags(model: Checkpoint | None, gpus: int) -> list[SetFlag]:
    sizes = zip(SPREADS, split_over(model, gpus), strict=False)
    return [SetFlag(name, size) for name, size in sizes if size > 1]


def choose_parallelism(draft: VllmDraft) -> Iterator[Finding]:
    model, topology, file = draft.model, topology_of(draft), draft.request.model_file
    asked = int(file.num_gpus or 0)
    if draft.args.has(*SPREADS, "--device-ids") or topology.several_nodes or topology.ray:
        return
    if asked > 1:
        flags = split_flags(model, asked)
        message = f"{' '.join(map(str, flags))} for num_gpus in {file.path}"
        yield change(codes.CONFIG_APPLIED, message, *flags)
    is_free = not file.num_gpus and len(visible_gpus(draft)) > 1 and not topology.must_agree
    is_free = is_free and _may_take_all(draft)
    if model and is_free and weights_are_known(draft, model).yes:
        yield from _spread(draft, model)


def _may_take_all(draft: VllmDraft) -> bool:
    """A model is never spread over MIG slices, nor over GPUs that belong to other containers."""
    return gpus_allotted(draft) is None and not any(gpu.mig for gpu in visible_gpus(draft))


def _needed_length(draft: VllmDraft, model: Checkpoint) -> int:
    wanted = max(USEFUL_CONTEXT, draft.request.settings.min_context or 0)
    return defaults.given_length(draft) or min(defaults.default_length(draft, model), wanted)


def _estimate_on(draft: VllmDraft, model: Checkpoint, gpus: int) -> memory.Estimate | None:
    spread = fraction.with_fraction(draft.changed(*split_flags(model, gpus)))
    return memory.estimate(spread, model, _needed_length(draft, model))


def _spread(draft: VllmDraft, model: Checkpoint) -> Iterator[Finding]:
    length, counts_cache = _needed_length(draft, model), size_is_known(draft, model).yes

    def holds(gpus: int) -> bool:
        found = _estimate_on(draft, model, gpus)
        if found is None:
            return True
        if gpus > 1:
            return found.holds(length, found.margin)
        # One GPU is left alone unless it falls short by more than we may be wrong.
        return found.holds(length, -found.margin) if counts_cache else found.weights < found.allowed

    visible = visible_gpus(draft)
    usable = [n for n in range(1, len(visible) + 1) if can_use_all(model, n)]
    # Tensor parallelism alone is faster, and more models support it.
    plain = [n for n in usable if split_over(model, n)[1] == 1]
    gpus = fewest = next(filter(holds, plain + usable), usable[-1])
    if fewest == 1 or (_obstacle(draft, model, fewest) and _may_fit_one(draft, model, length)):
        return
    if are_allotted(draft, visible):
        wider = [n for n in (plain if fewest in plain else usable) if n > fewest]
        sound = (n for n in reversed(wider) if not _obstacle(draft, model, n) and holds(n))
        gpus = next(sound, fewest)
    flags = split_flags(model, gpus)
    message = (
        f"{' '.join(map(str, flags))}: one GPU cannot hold {human(model.weights)} of weights"
        f" and {counted(length, 'token')}"
    )
    if gpus > fewest:
        message += f"; {fewest} would, and the others that this container has add to the KV cache"
    yield change(
        codes.PARALLEL_SIZED, message, *flags, gpus=gpus, weights=model.weights, context=length
    )


def _may_fit_one(draft: VllmDraft, model: Checkpoint, length: int) -> bool:
    """Whether one GPU falls short only by the overhead that we estimate."""
    found = _estimate_on(draft, model, 1)
    return found is None or found.weights + found.cache.bytes_for(length) <= found.allowed


def _obstacle(draft: VllmDraft, model: Checkpoint, gpus: int) -> str | None:
    """Return why a split over that many GPUs might break a start that works without it."""
    cards, shm = visible_gpus(draft)[:gpus], draft.machine.memory.shm
    budget = memory_budget(draft).budget
    host = host_need(draft.changed(*split_flags(model, gpus)))
    if len({(gpu.name, gpu.total) for gpu in cards}) > 1:
        return "the GPUs differ"
    if not cuts_evenly(model, split_over(model, gpus)[0]):
        return f"the model's matrices may not divide by {gpus}"
    if shm is not None and shm < gpus * SHM_PER_WORKER:
        return f"{gpus} workers want {human(gpus * SHM_PER_WORKER)} of /dev/shm"
    if budget is not None and host > budget:
        return f"{gpus} workers want {human(host)} of the host's memory"
    return None


def note_idle_gpus(draft: VllmDraft) -> Iterator[Finding]:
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
    """How many GPUs like the smallest in use would hold this start."""
    model, used, topology = draft.model, used_gpus(draft), topology_of(draft)
    otherwise = MoreGpus(LARGER_GPU)
    if model is None or not used or topology.dp > 1 or topology.several_nodes:
        return otherwise
    card = min(used, key=lambda gpu: gpu.free_bytes or 0)
    if card.mig:
        return MoreGpus("use a larger MIG slice or a whole GPU")
    counts = [n for n in (*USUAL_COUNTS, *CLUSTER_COUNTS) if n > len(used)]
    count = _fewest_alike(_with_copies(draft, card, counts), model, counts) if counts else None
    if count is None:
        return otherwise
    flags = " ".join(map(str, split_flags(model, count)))
    where = ", over several nodes" if count in CLUSTER_COUNTS or card.unified else ""
    return MoreGpus(f"use {count} such GPUs ({flags}{where}) or a larger one", count)


def _with_copies(draft: VllmDraft, card: Gpu, counts: Sequence[int]) -> VllmDraft:
    """The start with no split yet, on a machine that has plenty of that card."""
    unsplit = draft.changed(*map(DropFlag, (*SPREADS, "--device-ids")), *map(UnsetEnv, CHOOSE_GPUS))
    return replace(unsplit, machine=replace(draft.machine, gpus=(card,) * max(counts)))


def _fewest_alike(draft: VllmDraft, model: Checkpoint, counts: Sequence[int]) -> int | None:
    length = _needed_length(draft, model)
    for count in counts:
        found = _estimate_on(draft, model, count) if can_use_all(model, count) else None
        if found and found.holds(length) and found.weights + found.kv <= found.total:
            return count
    return None
