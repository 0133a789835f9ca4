"""Apply the variables that choose GPUs, which NVML and the kernel's files ignore."""

import re
from collections.abc import Mapping, Sequence

from entrypoint.machine.facts import Gpu, Machine
from entrypoint.machine.gpu.memory_caps import under_hami

CUDA_VISIBLE = "CUDA_VISIBLE_DEVICES"
HIP_VISIBLE, ROCR_VISIBLE = "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"
CHOOSE_GPUS = (ROCR_VISIBLE, HIP_VISIBLE, CUDA_VISIBLE)
# A device plugin lists the container's own GPUs in this variable.
NVIDIA_VISIBLE = "NVIDIA_VISIBLE_DEVICES"
# CUDA is reported to list several MIG slices from this driver branch onwards.
SEVERAL_SLICES_DRIVER = 570


def seen_by(device: str | None, machine: Machine, env: Mapping[str, str]) -> list[Gpu]:
    """Return the GPUs that a build for this kind of device sees, in the order that it sees them."""
    gpus = machine.gpus or ()
    if device == "rocm":
        # ROCr chooses first, and HIP numbers what is left. HIP treats an empty value as unset.
        from_rocr = _amd_choice(gpus, env.get(ROCR_VISIBLE))
        return _amd_choice(from_rocr, env.get(HIP_VISIBLE) or env.get(CUDA_VISIBLE) or None)
    visible = [gpus[index] for index in visible_indices(gpus, env) if not gpus[index].gfx]
    if shows_one_slice(machine):
        visible = [gpu for gpu in visible if gpu.mig][:1] or visible
    elif has_unknown_order(machine, env):
        capabilities = {gpu.capability for gpu in gpus}
        any_of_them = Gpu(capability=capabilities.pop() if len(capabilities) == 1 else None)
        visible = [any_of_them] * len(visible)
    return [under_hami(gpu, ordinal, env) for ordinal, gpu in enumerate(visible)]


def shows_one_slice(machine: Machine) -> bool:
    """Return whether the driver shows a process only one MIG slice, and no other GPU."""
    branch = machine.driver_branch
    has_slices = any(gpu.mig for gpu in machine.gpus or ())
    return has_slices and branch is not None and branch < SEVERAL_SLICES_DRIVER


def has_unknown_order(machine: Machine, env: Mapping[str, str]) -> bool:
    """Return whether it is unknown which devices CUDA will use.

    That happens when MIG slices are mixed with devices of other sizes, and no UUID chooses among
    them.
    """
    gpus = machine.gpus or ()
    is_mixed = any(gpu.mig for gpu in gpus) and len({(gpu.mig, gpu.total) for gpu in gpus}) > 1
    is_named = env.get(CUDA_VISIBLE, "").strip().startswith(("GPU-", "MIG-"))
    return is_mixed and not is_named and not shows_one_slice(machine)


def allotted_among_others(machine: Machine, env: Mapping[str, str]) -> list[int]:
    """Return the indices of the container's own GPUs, if it also sees GPUs that are not its own.

    A privileged container sees the others. The list is empty if the container sees only its own
    GPUs, or if the user has chosen among them.
    """
    gpus, items = machine.gpus or (), env.get(NVIDIA_VISIBLE, "").split(",")
    if not machine.in_container or CUDA_VISIBLE in env or len(items) >= len(gpus):
        return []
    index_by_name = {
        name: index for index, gpu in enumerate(gpus) if gpu.uuid for name in (gpu.uuid, str(index))
    }
    names = dict.fromkeys(item.strip() for item in items)
    return [index_by_name[name] for name in names] if names.keys() <= index_by_name.keys() else []


def _amd_choice(gpus: Sequence[Gpu], selection: str | None) -> list[Gpu]:
    """Return the GPUs that a variable's value selects, in order, up to its first invalid item."""
    if selection is None:
        return list(gpus)
    chosen: list[int] = []
    for item in selection.split(","):
        index = _index_of_item(item.strip().lower().replace("gpu-", "GPU-"), gpus, len(chosen))
        if index is None:
            break
        if index not in chosen:
            chosen.append(index)
    return [gpus[index] for index in chosen]


def visible_indices(gpus: Sequence[Gpu], env: Mapping[str, str]) -> list[int]:
    """Return the indices of the GPUs that CUDA_VISIBLE_DEVICES selects.

    CUDA reads the items in order, up to the first invalid one. A duplicate hides all the GPUs.
    """
    selection = env.get(CUDA_VISIBLE)
    chosen = list(range(len(gpus))) if selection is None else []
    for item in selection.split(",") if selection else []:
        index = _index_of_item(item.strip(), gpus, len(chosen))
        if index is None:
            break
        if index in chosen:
            return []
        chosen.append(index)
    return chosen


def _index_of_item(item: str, gpus: Sequence[Gpu], position: int) -> int | None:
    """Return the index of the GPU that a number or a UUID names, or None if the item is invalid."""
    if item.startswith(("GPU-", "MIG-")):
        if not any(gpu.uuid for gpu in gpus):  # A machine file may list no UUIDs.
            return position if position < len(gpus) else None
        matches = [index for index, gpu in enumerate(gpus) if (gpu.uuid or "").startswith(item)]
        if not matches:  # A slice may also be named by the UUID of its card.
            matches = [index for index, gpu in enumerate(gpus) if gpu.mig][:1]
        return matches[0] if len(matches) == 1 else None
    number = re.match(r"\+?\d{1,6}", item)
    return int(number[0]) if number and int(number[0]) < len(gpus) else None
