"""Which GPUs this start will use, and whether vLLM can reach them."""

from collections.abc import Iterator
from dataclasses import replace

from entrypoint.engines.vllm.grammar import VllmDraft
from entrypoint.engines.vllm.processes import share_threads
from entrypoint.engines.vllm.topology import topology_of
from entrypoint.engines.vllm.versions import release_of
from entrypoint.machine.facts import Gpu
from entrypoint.machine.visibility import visible_indices
from entrypoint.plan import Finding, SetEnv, change, error, info, warning
from entrypoint.rules import fixes
from entrypoint.rules.resources import compute_threads, cpus_are_capped, memory_room, usable_cpus
from entrypoint.units import human

VISIBLE = "CUDA_VISIBLE_DEVICES"
CPU_IMAGE = "vllm/vllm-openai-cpu"


def visible_gpus(draft: VllmDraft) -> list[Gpu]:
    gpus, memory = draft.machine.gpus or (), draft.machine.memory
    visible = [gpus[index] for index in visible_indices(gpus, draft.env)]
    # A GPU with no memory of its own has the host's.
    return [
        (
            replace(gpu, total=gpu.total or memory.total, free=gpu.free or memory.available)
            if gpu.unified
            else gpu
        )
        for gpu in visible
    ]


def used_gpus(draft: VllmDraft) -> list[Gpu]:
    gpus, ids = visible_gpus(draft), (draft.args.text("--device-ids") or "").split(",")
    if all(item.isdecimal() and len(item) < 6 and int(item) < len(gpus) for item in ids):
        return [gpus[int(item)] for item in ids]
    return gpus[: topology_of(draft).workers]


def least_sm(draft: VllmDraft) -> int | None:
    return min(filter(None, (gpu.sm for gpu in used_gpus(draft))), default=None)


def require_gpus(draft: VllmDraft) -> Iterator[Finding]:
    machine, topology, count = draft.machine, topology_of(draft), len(visible_gpus(draft))
    if (
        machine.gpus is None
        or topology.ray
        or draft.args.integer("--data-parallel-size-local") == 0
    ):
        return
    if count == 0 and machine.gpus:
        message = (
            f"{VISIBLE}={draft.env.get(VISIBLE)} hides all {len(machine.gpus)} GPU(s) of this"
            " container"
        )
        yield error(
            "gpu.none",
            message,
            f"set `{VISIBLE}=0`, or unset it; a container numbers its GPUs from 0",
        )
    elif count == 0:
        message = "this is a CUDA build of vLLM, and the container has no GPU"
        yield error(
            "gpu.none",
            message,
            f"{fixes.give_gpus(machine)}; to serve on CPU, use the CPU image, {CPU_IMAGE}",
        )
    elif topology.workers > count and not any(gpu.mig for gpu in machine.gpus):
        message = f"{topology.workers} workers need a GPU each, and {count} is visible"
        fix = f"{fixes.give_gpus(machine, topology.workers)}, or lower the parallel sizes"
        # Without a named backend, older versions look for a Ray cluster.
        yield error("gpu.too-few", message, fix, certain=not topology.several_nodes)
    elif topology.workers > count:
        yield error(
            "gpu.too-few",
            "a process can use only one MIG slice",
            "request whole GPUs, or one larger slice",
        )
    if (
        count
        and draft.env.get("VLLM_TARGET_DEVICE") == "cpu"
        and release_of(draft).has("target-device-forces-cpu")
    ):
        message = (
            "VLLM_TARGET_DEVICE=cpu forces the CPU platform, for which this build has no kernels"
        )
        yield warning("gpu.unused", message, f"unset it, or use {CPU_IMAGE}")


def translate_uuids(draft: VllmDraft) -> Iterator[Finding]:
    gpus, given = draft.machine.gpus or (), draft.env.get(VISIBLE, "")
    indices = visible_indices(gpus, draft.env)
    if (
        not indices
        or release_of(draft).has("gpu-uuids")
        or not given.strip().startswith(("GPU-", "MIG-"))
    ):
        return
    cause = f"{release_of(draft)} passes it through int()"
    if any(gpus[index].mig for index in indices) and len(gpus) > 1:
        message = f"{VISIBLE} names one of several MIG slices by UUID, and {cause}"
        yield error("gpu.uuid", message, "give the container only that slice, or upgrade vLLM")
        return
    value = ",".join(map(str, indices))
    # NVML numbers GPUs by bus.
    changes = [
        SetEnv(VISIBLE, value),
        *([SetEnv("CUDA_DEVICE_ORDER", "PCI_BUS_ID")] if len(gpus) > 1 else []),
    ]
    yield change("gpu.uuid", f"{VISIBLE}={value} in place of UUIDs: {cause}", *changes)


def choose_threads(draft: VllmDraft) -> Iterator[Finding]:
    cpus, given = usable_cpus(draft), draft.env.get("OMP_NUM_THREADS")
    if release_of(draft).has("own-thread-count"):
        note = f"; OMP_NUM_THREADS={given} overrides that" if given not in (None, "1") else ""
        yield info(
            "threads.sized",
            f"OMP_NUM_THREADS is left to {release_of(draft)}, which follows the quota itself{note}",
        )
    elif cpus is not None and cpus_are_capped(draft) and not topology_of(draft).ray:
        hinted = compute_threads(draft) if draft.request.model_file.num_cpus else None
        yield from share_threads(draft, hinted or cpus, topology_of(draft).api_servers)


def describe_gpus(draft: VllmDraft) -> Iterator[Finding]:
    gpus = used_gpus(draft)
    for index, gpu in enumerate(gpus):
        size = "memory unknown, so it is not sized" if gpu.total is None else human(gpu.total)
        free = "" if gpu.free is None else f", {human(gpu.free)} free"
        yield info(
            "gpu",
            f"GPU {index}: {gpu.name or 'unnamed'}, compute capability"
            f" {gpu.capability or 'unknown'}, {size}{free}",
        )
    kinds = {(gpu.name, gpu.capability) for gpu in draft.machine.gpus or ()}
    if len(kinds) > 1 and draft.env.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":
        message = (
            "the GPUs differ, and CUDA may number them otherwise than vLLM and we do; the smallest"
            " in use sets the budget"
        )
        yield warning("gpu.mixed", message, "set `CUDA_DEVICE_ORDER=PCI_BUS_ID`")
    if any(gpu.mig for gpu in gpus) and not draft.args.has("--max-num-batched-tokens"):
        message = (
            "on a MIG slice vLLM may fail to read its memory, and then takes its smallest batch"
            " sizes"
        )
        yield warning("gpu.mig", message, "on a large slice, pass `--max-num-batched-tokens 8192`")
    if any(gpu.unified for gpu in gpus):
        message = (
            f"this GPU shares the host's memory ({human(memory_room(draft).budget or 0)} to use),"
            " and vLLM counts page cache as taken"
        )
        yield warning(
            "gpu.unified",
            message,
            "keep --gpu-memory-utilization low, and drop caches before a restart",
        )


def has_mixed_order(draft: VllmDraft) -> bool:
    """Then we cannot be certain which of the cards vLLM gets."""
    gpus = draft.machine.gpus or ()
    differ = len({(gpu.name, gpu.capability) for gpu in gpus}) > 1
    by_uuid = draft.env.get(VISIBLE, "").startswith("GPU-")
    ordered = draft.env.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
    return differ and not (ordered or by_uuid) and len(used_gpus(draft)) < len(gpus)
