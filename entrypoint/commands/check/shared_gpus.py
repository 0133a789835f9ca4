"""Add up the GPU memory of the Compose services that share a GPU."""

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

# Several processes can divide this much of a GPU among them. The rest is left for their CUDA
# contexts, which the fractions do not include.
USABLE_FRACTION = 0.9
MAX_NAMED_SERVICES = 5


@dataclass(frozen=True)
class GpuUser:
    """This is a service with the fraction of a GPU's memory that it asks for."""

    result: Checked
    fraction: float  # Each replica takes this much.
    insists: Known  # This says whether the start fails if less memory is free.
    flag: str | None = None  # This flag sets the fraction.

    @property
    def container(self) -> Container:
        return self.result.container

    @property
    def total(self) -> float:
        return self.fraction * self.container.replicas


def shared_gpus(results: Sequence[Checked]) -> Iterator[tuple[Checked, Finding]]:
    """Yield each service that asks for too much of a shared GPU, once, with its finding."""
    by_gpu: dict[tuple[str, str], list[GpuUser]] = defaultdict(list)
    for result in results:
        if result.container.host is not None and (share := _share_of(result)):
            for gpu in _gpus_of(result):
                by_gpu[result.container.host, gpu].append(share)
    reported: set[int] = set()
    for (_, gpu), shares in by_gpu.items():
        for share in shares:
            together = [other for other in shares if _runs_with(share.container, other.container)]
            if id(share) not in reported and (finding := _oversubscribed(gpu, share, together)):
                reported.add(id(share))
                yield share.result, finding


def _share_of(result: Checked) -> GpuUser | None:
    """Return the service's share of a GPU, or None if it has none or the share is unknown."""
    reservation, memory_use = result.reservation, result.plan.memory
    if result.container.replicas == 0:
        return None
    if reservation and reservation.fraction:
        insists = reservation.insists.unless(
            result.doubts, "a part of the start is not in the input"
        )
        return GpuUser(result, reservation.fraction, insists, reservation.flag)
    if memory_use and memory_use.host is not None and memory_use.limit:
        return GpuUser(
            result,
            memory_use.total / memory_use.limit,
            unknown("one service's share is an estimate"),
        )
    return None


def _gpus_of(result: Checked) -> list[str]:
    """Return the host's ids of the GPUs that the service uses. The list is empty if unknown."""
    count, host_ids = (
        result.reservation.gpus if result.reservation else 1,
        result.container.devices.ids,
    )
    if CUDA_VISIBLE in result.start.hidden_settings:
        return []
    words = result.start.env.get(CUDA_VISIBLE, ",".join(map(str, range(count)))).split(",")
    numbers = [int(word) for word in map(str.strip, words) if word.isdecimal() and len(word) < 5]
    if host_ids is None:
        return [str(number) for number in numbers[:count]]
    return [sorted(host_ids)[number] for number in numbers[:count] if number < len(host_ids)]


def _runs_with(service: Container, other: Container) -> bool:
    """Say whether `other` is up whenever `service` is, according to their Compose profiles."""
    own, others = (
        {name.text for name in each.node["profiles"].scalars()} for each in (service, other)
    )
    return not others or (bool(own) and own <= others)


def _oversubscribed(gpu: str, share: GpuUser, together: Sequence[GpuUser]) -> Finding | None:
    """Return a refusal if the services ask for more than the whole GPU, and otherwise None.

    Only a service that asks for more than an even share gets the refusal.
    """
    total = round(sum(other.total for other in together), 6)
    processes = sum(other.container.replicas for other in together)
    if total <= 1 or processes == 1 or share.fraction <= USABLE_FRACTION / processes:
        return None
    left = (USABLE_FRACTION - (total - share.total)) / share.container.replicas
    fitting = max(0.01, math.floor(round(100 * max(left, USABLE_FRACTION / processes), 6)) / 100)
    terms = [
        f"{other.container.node.key} {other.total:.2f}" for other in together[:MAX_NAMED_SERVICES]
    ]
    if len(together) > MAX_NAMED_SERVICES:
        terms.append("...")
    message = (
        f"{counted(processes, 'server')} share GPU {gpu}, and ask for {total:.2f} of its memory"
        f" ({', '.join(terms)})"
    )
    fix = Fix("give each service a GPU of its own with `device_ids`")
    if share.flag:
        fix = Fix("pass ", SetFlag(share.flag, fitting), ", or ", fix)
    unseen = {other.container.unseen_env for other in together}
    fails = share.insists.unless(
        len(unseen) > 1, "a file that is not in the input may set each service's GPU"
    )
    for other in together:
        fails &= other.insists
    return error(codes.MANIFEST_GPU_SHARED, message, fix, rests_on=fails, total=total)
