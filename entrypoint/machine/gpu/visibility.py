"""Apply the variables that choose GPUs, which NVML and the kernel's files ignore."""

import re
from collections.abc import Mapping, Sequence

from entrypoint.machine.facts import Gpu, Machine
from entrypoint.machine.gpu.memory_caps import under_hami

CUDA_VISIBLE = "CUDA_VISIBLE_DEVICES"
HIP_VISIBLE, ROCR_VISIBLE = "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"
CHOOSE_GPUS = (ROCR_VISIBLE, HIP_VISIBLE, CUDA_VISIBLE)
NVIDIA_VISIBLE = "NVIDIA_VISIBLE_DEVICES"  # A device plugin lists the container's own GPUs in it.
SEVERAL_SLICES_DRIVER = 570  # CUDA is reported to list several slices from this driver branch.


def seen_by(device: str | None, machine: Machine, env: Mapping[str, str]) -> list[Gpu]:
    """The GPUs as a build for that device sees them, in its order."""
    gpus = machine.gpus or ()
    if device == "rocm":
        # ROCr chooses first, and HIP numbers what is left. HIP takes an empty value for none set.
        below = _amd_choice(gpus, env.get(ROCR_VISIBLE))
        return _amd_choice(below, env.get(HIP_VISIBLE) or env.get(CUDA_VISIBLE) or None)
    visible = [gpus[index] for index in visible_indices(gpus, env) if not gpus[index].gfx]
    if shows_one_slice(machine):
        visible = [gpu for gpu in visible if gpu.mig][:1] or visible
    elif has_unknown_order(machine, env):
        capabilities = {gpu.capability for gpu in gpus}
        any_of_them = Gpu(capability=capabilities.pop() if len(capabilities) == 1 else None)
        visible = [any_of_them] * len(visible)
    return [under_hami(gpu, ordinal, env) for ordinal, gpu in enumerate(visible)]


def shows_one_slice(machine: Machine) -> bool:
    """Whether the driver gives a process one MIG slice, and then nothing else."""
    branch = machine.driver_branch
    has_slices = any(gpu.mig for gpu in machine.gpus or ())
    return has_slices and branch is not None and branch < SEVERAL_SLICES_DRIVER


def has_unknown_order(machine: Machine, env: Mapping[str, str]) -> bool:
    """Whether MIG slices stand among other sizes, where only a UUID says which CUDA will take."""
    gpus = machine.gpus or ()
    is_mixed = any(gpu.mig for gpu in gpus) and len({(gpu.mig, gpu.total) for gpu in gpus}) > 1
    is_named = env.get(CUDA_VISIBLE, "").strip().startswith(("GPU-", "MIG-"))
    return is_mixed and not is_named and not shows_one_slice(machine)


def allotted_among_others(machine: Machine, env: Mapping[str, str]) -> list[int]:
    """Return the container's own GPUs where it also sees others, as a privileged one does.

    The list is empty where it sees only its own, and where the user has chosen among them.
    """
    gpus, items = machine.gpus or (), env.get(NVIDIA_VISIBLE, "").split(",")
    if not machine.in_container or CUDA_VISIBLE in env or len(items) >= len(gpus):
        return []
    places = {name: n for n, gpu in enumerate(gpus) if gpu.uuid for name in (gpu.uuid, str(n))}
    names = dict.fromkeys(item.strip() for item in items)
    return [places[name] for name in names] if names.keys() <= places.keys() else []


def _amd_choice(gpus: Sequence[Gpu], selection: str | None) -> list[Gpu]:
    """In order, up to the first invalid item."""
    if selection is None:
        return list(gpus)
    chosen: list[int] = []
    for item in selection.split(","):
        index = _index(item.strip().lower().replace("gpu-", "GPU-"), gpus, len(chosen))
        if index is None:
            break
        if index not in chosen:
            chosen.append(index)
    return [gpus[index] for index in chosen]


def visible_indices(gpus: Sequence[Gpu], env: Mapping[str, str]) -> list[int]:
    """As CUDA reads it: in order, up to the first invalid item; a duplicate hides them all."""
    selection = env.get(CUDA_VISIBLE)
    chosen = list(range(len(gpus))) if selection is None else []
    for item in selection.split(",") if selection else []:
        index = _index(item.strip(), gpus, len(chosen))
        if index is None:
            break
        if index in chosen:
            return []
        chosen.append(index)
    return chosen


def _index(item: str, gpus: Sequence[Gpu], position: int) -> int | None:
    if item.startswith(("GPU-", "MIG-")):
        if not any(gpu.uuid for gpu in gpus):  # a machine file that lists no UUIDs
            return position if position < len(gpus) else None
        matches = [n for n, gpu in enumerate(gpus) if (gpu.uuid or "").startswith(item)]
        if not matches:  # a slice may also be named through its parent's UUID
            matches = [n for n, gpu in enumerate(gpus) if gpu.mig][:1]
        return matches[0] if len(matches) == 1 else None
    number = re.match(r"\+?\d{1,6}", item)
    return int(number[0]) if number and int(number[0]) < len(gpus) else None
