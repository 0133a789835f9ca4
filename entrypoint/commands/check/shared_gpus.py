"""Add up the Compose services that share a GPU."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from entrypoint.commands.check.manifests.container import Container
from entrypoint.commands.check.planning import Checked
from entrypoint.core import codes
from entrypoint.core.certainty import Known, unknown
from entrypoint.core.edits import Fix, SetFlag
from entrypoint.core.finding import Finding, error
from entrypoint.machine.gpu.visibility import CUDA_VISIBLE
from entrypoint.util.units import counted

USABLE = 0.9  # of a GPU, among several processes: each CUDA context lies outside its fraction
MOST_NAMED = 5


@dataclass(frozen=True)
class GpuUser:
    result: Checked
    fraction: float  # of one replica
    insists: Known
    flag: str | None = None

    @property
    def container(self) -> Container:
        return self.result.container

    @property
    def total(self) -> float:
        return self.fraction * self.container.replicas


def shared_gpus(results: Sequence[Checked]) -> Iterator[tuple[Checked, Finding]]:
    by_gpu: dict[tuple[str, str], list[GpuUser]] = defaultdict(list)
    for result in results:
        if result.container.host is not None and (share := _share_of(result)):
            for gpu in _gpus_of(result):
                by_gpu[result.container.host, gpu].append(share)
    told: set[int] = set()
    for (_, gpu), shares in by_gpu.items():
        for share in shares:
            together = [other for other in shares if _runs_with(share.container, other.container)]
            if id(share) not in told and (finding := _too_much(gpu, share, together)):
                told.add(id(share))
                yield share.result, finding


def _share_of(result: Checked) -> GpuUser | None:
    claim, budget = result.claim, result.plan.memory
    if result.container.replicas == 0:
        return None
    if claim and claim.fraction:
        is_read = claim.insists.unless(result.doubts, "a part of the start is not in the input")
        return GpuUser(result, claim.fraction, is_read, claim.flag)
    if budget and budget.host is not None and budget.limit:
        return GpuUser(result, budget.total / budget.limit, unknown("one share is an estimate"))
    return None


def _gpus_of(result: Checked) -> list[str]:
    """By the host's ids."""
    count, given = result.claim.gpus if result.claim else 1, result.container.devices.ids
    if CUDA_VISIBLE in result.start.hidden_settings:
        return []
    words = result.start.env.get(CUDA_VISIBLE, ",".join(map(str, range(count)))).split(",")
    numbers = [int(word) for word in map(str.strip, words) if word.isdecimal() and len(word) < 5]
    if given is None:
        return [str(number) for number in numbers[:count]]
    return [sorted(given)[number] for number in numbers[:count] if number < len(given)]


def _runs_with(service: Container, other: Container) -> bool:
    """Whether `other` is up whenever `service` is."""
    own, others = (
        {name.text for name in each.node["profiles"].scalars()} for each in (service, other)
    )
    return not others or (bool(own) and own <= others)


def _too_much(gpu: str, share: GpuUser, together: Sequence[GpuUser]) -> Finding | None:
    """Only a service that takes more than an even part is told."""
    total = round(sum(other.total for other in together), 6)
    processes = sum(other.container.replicas for other in together)
    if total <= 1 or processes == 1 or share.fraction <= USABLE / processes:
        return None
    left = (USABLE - (total - share.total)) / share.container.replicas
    fitting = max(0.01, math.floor(round(100 * max(left, USABLE / processes), 6)) / 100)
    terms = [f"{other.container.node.key} {other.total:.2f}" for other in together[:MOST_NAMED]]
    if len(together) > MOST_NAMED:
        terms.append("...")
    message = (
        f"{counted(processes, 'server')} share GPU {gpu}, and ask for {total:.2f} of its memory"
        f" ({', '.join(terms)})"
    )
    fix = Fix("give each a GPU of its own with `device_ids`")
    if share.flag:
        fix = Fix("pass ", SetFlag(share.flag, fitting), ", or ", fix)
    unseen = {other.container.unseen_env for other in together}
    fails = share.insists.unless(len(unseen) > 1, "a file that is not here may set each one's GPU")
    for other in together:
        fails &= other.insists
    return error(codes.MANIFEST_GPU_SHARED, message, fix, rests_on=fails, total=total)
