"""Read NVIDIA's GPUs from NVML. Callers need a deadline, because a faulty driver can hang."""

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import pynvml

from entrypoint.machine.facts import Gpu


class NvmlReadings(NamedTuple):
    gpus: tuple[Gpu, ...] | None = ()  # None means that the GPUs could not be listed.
    driver: str | None = None
    driver_cuda: str | None = None


def read_gpus() -> NvmlReadings:
    try:
        pynvml.nvmlInit()
    except (pynvml.NVMLError_LibraryNotFound, pynvml.NVMLError_DriverNotLoaded):
        # Jetson, WSL and containers without the `utility` capability have CUDA and no NVML.
        has_device = any(map(os.path.exists, ("/dev/nvidiactl", "/dev/nvmap", "/dev/dxg")))
        return NvmlReadings(None if has_device else ())
    try:
        handles = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
        cuda = _ask(pynvml.nvmlSystemGetCudaDriverVersion_v2)
        return NvmlReadings(
            gpus=tuple(gpu for handle in handles for gpu in _devices(handle)),
            driver=_ask(pynvml.nvmlSystemGetDriverVersion),
            driver_cuda=f"{cuda // 1000}.{cuda % 1000 // 10}" if cuda else None,
        )
    finally:
        _ask(pynvml.nvmlShutdown)


def _ask(query: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """Return the result of an NVML query, or None if this card, driver or container rejects it."""
    with contextlib.suppress(pynvml.NVMLError):
        return query(*args, **options)
    return None


def _devices(card: Any) -> Iterator[Gpu]:
    """Yield each MIG slice of a card, or the card itself if it has none."""
    name = _ask(pynvml.nvmlDeviceGetName, card)
    pair = _ask(pynvml.nvmlDeviceGetCudaComputeCapability, card)
    capability = f"{pair[0]}.{pair[1]}" if pair else None
    mode = _ask(pynvml.nvmlDeviceGetMigMode, card)
    is_mig = bool(mode and mode[0] == pynvml.NVML_DEVICE_MIG_ENABLE)
    for handle in (_slices(card) if is_mig else None) or [card]:
        total, free, unified = _memory(handle)
        uuid = _ask(pynvml.nvmlDeviceGetUUID, handle)
        yield Gpu(name, capability, total, free, uuid, is_mig, unified and not is_mig)


def _slices(card: Any) -> list[Any]:
    """Return the handles of a card's MIG slices, whose slot numbers may have gaps.

    The slices are queried one by one, because reading the whole card's memory needs privileges.
    """
    slots = range(_ask(pynvml.nvmlDeviceGetMaxMigDeviceCount, card) or 0)
    handles = (_ask(pynvml.nvmlDeviceGetMigDeviceHandleByIndex, card, slot) for slot in slots)
    return [handle for handle in handles if handle is not None]


def _memory(handle: Any) -> tuple[int | None, int | None, bool]:
    """Return the total bytes, the free bytes, and whether the GPU has no memory of its own."""
    memory = _ask(pynvml.nvmlDeviceGetMemoryInfo, handle, version=pynvml.nvmlMemory_v2)
    try:
        memory = memory or pynvml.nvmlDeviceGetMemoryInfo(handle)
    except pynvml.NVMLError as failure:
        return None, None, isinstance(failure, pynvml.NVMLError_NotSupported)
    if not memory.total:
        return None, None, True
    # CUDA's total leaves out what the driver reserves. A library that limits the card may have
    # left that out already, and then the free memory exceeds the total minus the reserve.
    return max(memory.total - getattr(memory, "reserved", 0), memory.free), memory.free, False
