"""Check that the requested GPU is there, choose devices, and place layers if --fit does not."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from entrypoint.core import codes
from entrypoint.core.certainty import fact
from entrypoint.core.edits import DropFlag, Fix, SetFlag
from entrypoint.core.finding import Finding, change, error, info, warning
from entrypoint.engines.llama.arguments.grammar import LlamaDraft, name_as_set, sets_context
from entrypoint.engines.llama.certainty import unsized_by
from entrypoint.engines.llama.install.facts import install_on
from entrypoint.engines.llama.install.features import fit_is_on
from entrypoint.engines.llama.memory.auto_fit import FIT_CONTEXT, balanced, predicted, spilled
from entrypoint.engines.llama.memory.footprint import footprint
from entrypoint.engines.llama.memory.layout import Layout, layout_of
from entrypoint.engines.llama.memory.placement import (
    CHOOSES_DEVICES,
    Placement,
    available_devices,
    devices_in_use,
    distinct_cards,
    is_placed_by_user,
)
from entrypoint.machine.facts import Gpu
from entrypoint.machine.gpu.visibility import CUDA_VISIBLE, NVIDIA_VISIBLE, allotted_among_others
from entrypoint.rules import platform_fixes
from entrypoint.rules.gpu_shares import are_allotted, gpus_allotted
from entrypoint.util.units import GIB, MIB, human

# A container's default size ran out in llama.cpp's issue 23523, and NCCL's manual advises 1 GiB.
DEFAULT_SHM, NCCL_SHM = 64 * MIB, GIB
NCCL_DEVICES = ("CUDA", "ROCm")


def require_gpu(draft: LlamaDraft) -> Iterator[Finding]:
    """Report a start that asks for a GPU, or has a GPU build, while llama-server sees no GPU."""
    install, args, file = install_on(draft.machine), draft.args, draft.request.model_file
    layers = args.integer("--n-gpu-layers")
    if available_devices(draft) != () or layers == 0 or args.has("--rpc"):
        return
    if args.text("--device") == "none":
        return
    asked = args.find("--n-gpu-layers") if layers not in (None, -1) else args.find("--device")
    request = f"num_gpus in {file.path}" if file.num_gpus else None
    if asked:
        request = str(asked)
    if install.device in (None, "cpu"):
        if request:
            yield info(codes.GPU_NONE, f"{request} has no effect: this build has only the CPU")
        return
    has_gpus = bool(draft.machine.gpus) and CUDA_VISIBLE not in draft.env
    fix = platform_fixes.give_gpus(draft.machine)
    if has_gpus:
        driver = draft.machine.driver
        fix = Fix(f"update the driver ({driver}), or use an image built for an older CUDA")
    cause = (
        f"this {install.device} build of llama-server sees no GPU, and would run slowly on the CPU"
    )
    message = f"{request} asks for a GPU, but {cause}" if request else cause
    fix = Fix(fix, "; to use the CPU, pass ", SetFlag("--n-gpu-layers", 0))
    wanted = fact("no GPU is visible to llama-server").unless(
        not request and not has_gpus, "no GPU was asked for"
    )
    about = name_as_set(asked) if asked else None
    yield error(codes.GPU_NONE, message, fix, rests_on=wanted, about=about)


def check_allotted_gpus(draft: LlamaDraft) -> Iterator[Finding]:
    """Warn if llama-server will use GPUs that were not allotted to this container.

    They are not hidden from it, because that could stop a model that needs all of them.
    """
    allotted = gpus_allotted(draft)
    if allotted and len(devices_in_use(draft)) > allotted.gpus:
        message = f"{allotted.reason}; llama-server will use the others too"
        yield warning(
            codes.GPU_ALLOTTED,
            message,
            Fix("set ", allotted.setting),
            about=NVIDIA_VISIBLE,
            gpus=allotted.gpus,
        )


def check_shm(draft: LlamaDraft) -> Iterator[Finding]:
    """Warn of a small /dev/shm where llama-server connects its GPUs with NCCL."""
    shm, env = draft.machine.memory.shm, draft.env
    if shm is None or shm > DEFAULT_SHM or draft.args.text("--split-mode") != "tensor":
        return
    uses_nccl = env.get("GGML_CUDA_ALLREDUCE", "nccl") == "nccl"  # ggml-cuda.cu has this default.
    cards = [each for each in devices_in_use(draft) if (each.name or "").startswith(NCCL_DEVICES)]
    if len(cards) > 1 and uses_nccl and env.get("NCCL_SHM_DISABLE") != "1":
        message = (
            f"/dev/shm has {human(shm)} free, and --split-mode tensor connects the GPUs with NCCL,"
            " which may need more"
        )
        fix = platform_fixes.more_shm(draft.machine, NCCL_SHM)
        yield warning(codes.SHM_SMALL, message, fix, about="--split-mode", free=shm)


def _own_cards(draft: LlamaDraft, devices: tuple[Gpu, ...]) -> tuple[Gpu, ...]:
    """Return the devices without the cards that belong to other containers."""
    names = {f"CUDA{index}" for index in allotted_among_others(draft.machine, draft.env)}
    return tuple(device for device in devices if device.name in names) or devices


def limit_devices(draft: LlamaDraft) -> Iterator[Finding]:
    """Limit llama-server to the `num_gpus` of the model file, which is the user's YAML config."""
    file, devices = draft.request.model_file, devices_in_use(draft)
    count = math.ceil(file.num_gpus or 0)
    if 0 < count < len(devices) and not draft.args.has(*CHOOSES_DEVICES):
        flag = SetFlag("--device", _names(_with_most_free(_own_cards(draft, devices), count), ","))
        yield change(
            codes.CONFIG_APPLIED, f"{flag}: num_gpus is {file.num_gpus:g} in {file.path}", flag
        )


def describe_placement(draft: LlamaDraft) -> Iterator[Finding]:
    """Say what --fit is expected to choose, or why the start cannot be sized."""
    model = draft.model
    if model is None:
        return
    if reason := unsized_by(draft):
        message = f"with {reason}, the size is unknown, so placement and context stay as they are"
        yield info(codes.OFFLOAD_UNMODELLED, message)
    elif devices_in_use(draft) and fit_is_on(draft):
        layout = predicted(draft, model)
        outcome = f"{_described(layout.placement)}, and {layout.context:,} tokens"
        message = f"llama-server fits the model to the GPU itself; we expect {outcome}"
        layers = min(layout.placement.offloaded, len(model.layers) + 1)
        yield info(codes.OFFLOAD_FIT, message, layers=layers, context=layout.context)


def place_layers(draft: LlamaDraft) -> Iterator[Finding]:
    """Choose the GPUs and the layers on them, unless --fit or the user's flags do that."""
    model = draft.model
    if model is None or fit_is_on(draft) or unsized_by(draft):
        return
    if devices_in_use(draft) and not is_placed_by_user(_without_chosen_devices(draft)):
        default = layout_of(draft, model)
        chosen = _first_that_fits(draft, default)
        flags = list(_flags(default.placement, chosen))
        message = f"{' '.join(map(str, flags))}: {_described(chosen)}"
        yield change(codes.OFFLOAD_SIZED, message, *flags)
        cards = _own_cards(draft, distinct_cards(default.placement.devices))
        if idle := len(cards) - len(chosen.devices):
            message = f"this start leaves {idle} of {len(cards)} GPUs idle"
            fix = Fix("to use them, pass ", (SetFlag("--device", _names(cards, ",")), flags[0]))
            yield info(codes.PARALLEL_IDLE, message, fix, used=len(chosen.devices), gpus=len(cards))


def _without_chosen_devices(draft: LlamaDraft) -> LlamaDraft:
    """Return the draft without --device if the model file has `num_gpus`, which may have set it."""
    return draft.changed(DropFlag("--device")) if draft.request.model_file.num_gpus else draft


def _names(devices: Sequence[Gpu], separator: str) -> str:
    return separator.join(str(device.name) for device in devices)


def _with_most_free(devices: tuple[Gpu, ...], count: int) -> tuple[Gpu, ...]:
    """Return the `count` devices with the most free memory, in their original order."""
    kept = sorted(devices, key=lambda device: -(device.free_bytes or 0))[:count]
    return tuple(device for device in devices if device in kept)


def _described(placement: Placement) -> str:
    everything = placement.blocks + 1
    layers = f"{min(placement.offloaded, everything)} of {everything} layers"
    on_host = placement.host_experts
    experts = f", with the experts of {on_host} on the host" if on_host else ""
    return f"{layers} on {_names(placement.devices, ', ')}{experts}"


def _flags(default: Placement, chosen: Placement) -> Iterator[SetFlag]:
    """Yield the flags that turn the default placement into the chosen one."""
    yield SetFlag("--n-gpu-layers", chosen.offloaded)
    if chosen.devices != default.devices:
        yield SetFlag("--device", _names(chosen.devices, ","))
    if len(chosen.devices) > 1 and any(chosen.shares):
        yield SetFlag("--tensor-split", ",".join(f"{share:g}" for share in chosen.shares))
    if chosen.host_experts:
        yield SetFlag("--n-cpu-moe", chosen.host_experts)


def _first_that_fits(draft: LlamaDraft, default: Layout) -> Placement:
    """Return the first placement that fits, trying fewer GPUs before more.

    One GPU is tried first. On a shared host, the fewest GPUs that hold the whole model come next.
    Otherwise all GPUs are used, and what does not fit spills to the host as it would with --fit.
    """
    model, cards = default.model, _own_cards(draft, distinct_cards(default.placement.devices))
    full = least = default
    if not sets_context(draft):
        tokens = min(model.context, max(FIT_CONTEXT, draft.request.settings.min_context or 0))
        full = replace(default, pool=max(default.pool, model.context))
        least = replace(default, pool=tokens * default.streams)

    def on(layout: Layout, devices: tuple[Gpu, ...]) -> Layout:
        placement = replace(layout.placement, devices=devices, offloaded=len(model.layers) + 1)
        return replace(layout, placement=placement)

    def fits(layout: Layout) -> bool:
        return footprint(replace(layout, placement=balanced(layout)), None).fits_gpus()

    counts = range(1, 1 if draft.request.model_file.num_gpus else len(cards))
    if are_allotted(draft, cards):
        counts = counts[:1]
    trials = (on(full, _with_most_free(cards, count)) for count in counts)
    return balanced(next(filter(fits, trials), None) or spilled(on(least, cards), fits))
