"""Work out which GPUs belong to this container, and what share of each it may use."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from entrypoint.core import codes
from entrypoint.core.edits import Fix, SetEnv
from entrypoint.core.finding import Finding, warning
from entrypoint.machine.facts import KUBERNETES, Gpu
from entrypoint.machine.gpu.memory_caps import MPS_LIMIT, mps_limit
from entrypoint.machine.gpu.visibility import (
    CHOOSE_GPUS,
    CUDA_VISIBLE,
    NVIDIA_VISIBLE,
    allotted_among_others,
)
from entrypoint.planning.draft import AnyDraft
from entrypoint.util.units import human

# A GPU counts as shared if less than this fraction is free. An idle one shows 0.97 or more.
SHARED_BELOW = 0.9


class Share(NamedTuple):
    size: int
    origin: str  # This is the name of the setting that gives the share.


def share_of(draft: AnyDraft, gpu: Gpu, ordinal: int) -> Share | None:
    """Return the smallest share of this GPU that any setting gives, or None if none is set.

    `ordinal` is the number by which the runtime knows the GPU.
    """
    request = draft.request
    sizes = {
        "PREFLIGHT_GPU_MEMORY": request.settings.gpu_memory,
        MPS_LIMIT: None if gpu.gfx else mps_limit(gpu, ordinal, draft.env),
    }
    fraction, total = request.model_file.num_gpus or 1, gpu.total or gpu.free
    if fraction < 1 and total:
        sizes["num_gpus"] = int(fraction * total)
    return min((Share(size, origin) for origin, size in sizes.items() if size), default=None)


def check_share(share: Share, needed: int, fix: Fix) -> Iterator[Finding]:
    """Warn if the start needs more bytes of a GPU than its share."""
    if needed > share.size:
        message = (
            f"this start would take {human(needed)} of a GPU, but {share.origin} gives it only"
            f" {human(share.size)}"
        )
        yield warning(
            codes.MEMORY_SHARE, message, fix, about=share.origin, needed=needed, share=share.size
        )


class Allotment(NamedTuple):
    gpus: int
    setting: SetEnv  # This hides the other GPUs from CUDA.
    reason: str


def gpus_allotted(draft: AnyDraft) -> Allotment | None:
    """Return the container's own GPUs if it also sees others, and None if it does not."""
    gpus, own = draft.machine.gpus or (), allotted_among_others(draft.machine, draft.env)
    if not own:
        return None
    setting = SetEnv(CUDA_VISIBLE, ",".join(str(gpus[index].uuid) for index in own))
    reason = f"this container sees {len(gpus)} GPUs, but {NVIDIA_VISIBLE} allots it {len(own)}"
    return Allotment(len(own), setting, reason)


def are_allotted(draft: AnyDraft, gpus: Sequence[Gpu]) -> bool:
    """Return whether these GPUs are idle and were chosen for this start.

    A start that merely sees all of the host's GPUs has not been allotted them.
    """
    if any(gpu.total and (gpu.free_bytes or 0) < SHARED_BELOW * gpu.total for gpu in gpus):
        return False
    if any(draft.env.get(name) for name in CHOOSE_GPUS):
        return True
    machine = draft.machine
    # Images set `all`, and a device plugin that allots GPUs overwrites it or mounts the driver.
    if machine.platform in KUBERNETES and draft.env.get(NVIDIA_VISIBLE) == "all":
        return bool(machine.cuda.plugin_mounted)
    return machine.platform != "none"


def held_by_others(gpu: Gpu) -> str:
    """Return a clause that says how much other processes hold, to append to a message.

    The result is empty if the GPU is idle, or if its use is unknown.
    """
    if gpu.unified or not gpu.total or gpu.free is None or gpu.free >= SHARED_BELOW * gpu.total:
        return ""
    return f"; other processes hold {human(gpu.total - gpu.free)} of the GPU's {human(gpu.total)}"
