"""Apply the variables that choose GPUs, which NVML and the kernel's files ignore."""

import re
from collections.abc import Mapping, Sequence

from entrypoint.machine.facts import Gpu
from entrypoint.machine.gpu_limits import under_hami

CUDA_VISIBLE = "CUDA_VISIBLE_DEVICES"
HIP_VISIBLE, ROCR_VISIBLE = "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"
CHOOSE_GPUS = (ROCR_VISIBLE, HIP_VISIBLE, CUDA_VISIBLE)


def seen_by(device: str | None, gpus: Sequence[Gpu], env: Mapping[str, str]) -> list[Gpu]:
    """The GPUs as a build for that device sees them, in its order."""
    if device == "rocm":
        # ROCr chooses first, and HIP numbers what is left. HIP takes an empty value for none set.
        below = _amd_choice(gpus, env.get(ROCR_VISIBLE))
        return _amd_choice(below, env.get(HIP_VISIBLE) or env.get(CUDA_VISIBLE) or None)
    visible = (gpus[index] for index in visible_indices(gpus, env) if not gpus[index].gfx)
    return [under_hami(gpu, ordinal, env) for ordinal, gpu in enumerate(visible)]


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
    slices = [index for index in chosen if gpus[index].mig]
    return slices[:1] or chosen  # a process gets one MIG slice, and then nothing else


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
