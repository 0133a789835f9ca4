"""Choose how much of the model goes on which GPU."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from entrypoint.certainty import fact
from entrypoint.changes import Fix, SetFlag
from entrypoint.engines.llama.context import choose_context, lean, with_context
from entrypoint.engines.llama.grammar import LlamaDraft
from entrypoint.engines.llama.install import install_on
from entrypoint.engines.llama.layout import Layout, layout_of
from entrypoint.engines.llama.memory import GPU_MARGIN, footprint
from entrypoint.engines.llama.placement import Placement, available_devices, unmodelled_placement
from entrypoint.machine.facts import Gpu
from entrypoint.plan import Finding, change, error, info
from entrypoint.rules import fixes

# Context that is kept before experts or layers leave the GPU, as modelship does.
KEPT_CONTEXT = 8192
CHOOSES_DEVICES = ("--device", "--tensor-split", "--split-mode", "--main-gpu")


def require_gpu(draft: LlamaDraft) -> Iterator[Finding]:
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
            yield info("gpu.none", f"{request} has no effect: this build has only the CPU")
        return
    given = bool(draft.machine.gpus) and draft.env.get("CUDA_VISIBLE_DEVICES") is None
    fix = fixes.give_gpus(draft.machine)
    if given:
        driver = draft.machine.driver
        fix = Fix(f"update the driver ({driver}), or use an image built for an older CUDA")
    cause = f"this {install.device} build of llama-server sees no GPU, and would crawl on the CPU"
    message = f"{request} asks for a GPU, but {cause}" if request else cause
    fix = Fix(fix, "; to use the CPU, pass ", SetFlag("--n-gpu-layers", 0))
    wanted = fact("the devices that can be seen").unless(
        not request and not given, "no GPU was asked for"
    )
    yield error("gpu.none", message, fix, rests_on=wanted)


def place_layers(draft: LlamaDraft) -> Iterator[Finding]:
    if reason := draft.model and unmodelled_placement(draft):
        yield info(
            "offload.unmodelled", f"with {reason}, placement and context are left to llama-server"
        )
    if draft.model is None or unmodelled_placement(draft):
        return
    args, default = draft.args, lean(draft, layout_of(draft, draft.model))
    layers = args.integer("--n-gpu-layers")
    if not default.placement.devices or layers == 0:
        return
    everything = len(draft.model.layers) + 1
    if layers is None:
        default = replace(default, placement=replace(default.placement, offloaded=everything))
    chosen = _first_that_fits(draft, default, may_drop_layers=layers is None)
    flags = list(_flags(draft, default.placement, chosen))
    if flags:
        names = ", ".join(str(device.name) for device in chosen.devices)
        where = f"{min(chosen.offloaded, everything)} of {everything} layers on {names}"
        experts = f"; experts of {chosen.host_experts} on the host" if chosen.host_experts else ""
        yield change("offload.sized", f"{' '.join(map(str, flags))}: {where}{experts}", *flags)
    if (
        chosen.offloaded < default.placement.offloaded
        or chosen.host_experts > default.placement.host_experts
    ):
        # Less than a layer's room is left over; using it would give a smaller GPU more context.
        yield from choose_context(draft.changed(*flags), _kept_context(draft))


def _kept_context(draft: LlamaDraft) -> int:
    return max(KEPT_CONTEXT, draft.request.settings.min_context or 0)


def _flags(draft: LlamaDraft, default: Placement, chosen: Placement) -> Iterator[SetFlag]:
    if not draft.args.has("--n-gpu-layers"):
        yield SetFlag("--n-gpu-layers", chosen.offloaded)
    if chosen.devices != default.devices:
        yield SetFlag("--device", ",".join(str(device.name) for device in chosen.devices))
    if len(chosen.devices) > 1 and any(chosen.shares) and chosen.shares != default.shares:
        yield SetFlag("--tensor-split", ",".join(f"{share:g}" for share in chosen.shares))
    if chosen.host_experts != default.host_experts:
        yield SetFlag("--n-cpu-moe", chosen.host_experts)


def _first_that_fits(draft: LlamaDraft, default: Layout, may_drop_layers: bool) -> Placement:
    """The fewest GPUs that hold it all; then less context; then experts; then layers."""
    args, model, start = draft.args, default.model, default.placement
    full = kept = default
    if not args.has("--ctx-size"):
        full = (
            with_context(draft, default, model.context)
            if default.context < model.context
            else default
        )
        kept = with_context(draft, default, min(model.context, _kept_context(draft)))
    device_sets = _device_sets(draft, start.devices)
    start = replace(start, devices=device_sets[-1])
    trials = [(full, replace(start, devices=devices)) for devices in device_sets] + [(kept, start)]
    if any(layer.experts for layer in model.layers) and not args.has("--cpu-moe", "--n-cpu-moe"):
        trials += [(kept, replace(start, host_experts=n + 1)) for n in range(start.blocks)]
    if may_drop_layers:
        last = trials[-1][1]
        trials += [(kept, replace(last, offloaded=n)) for n in range(start.blocks, -1, -1)]
    for layout, placement in trials:
        if not args.has("--tensor-split"):
            placement = _balanced(replace(layout, placement=placement))
        if footprint(replace(layout, placement=placement), None).fits_gpus():
            return placement
    return default.placement


def _device_sets(draft: LlamaDraft, devices: tuple[Gpu, ...]) -> Sequence[tuple[Gpu, ...]]:
    # With a layer count of the user's, the engine's own spread over every GPU stands.
    asked = int(draft.request.model_file.num_gpus or 0)
    if draft.args.has(*CHOOSES_DEVICES) or (draft.args.has("--n-gpu-layers") and not asked):
        return [devices]
    roomiest = sorted(devices, key=lambda device: -(device.room or 0))
    sets = [tuple(d for d in devices if d in roomiest[: n + 1]) for n in range(len(devices))]
    return [sets[min(asked, len(sets)) - 1]] if asked else sets


def _balanced(layout: Layout) -> Placement:
    """Layer counts that fill the GPUs evenly. Layers differ in size, the output layer most."""
    placement = layout.placement
    devices = placement.devices
    if len(devices) < 2 or placement.offloaded == 0:
        return replace(placement, shares=(0.0,) * len(devices))

    def tightest(counts: Sequence[float]) -> list[int]:
        gpus = footprint(
            replace(layout, placement=replace(placement, shares=tuple(counts))), None
        ).gpus
        return sorted((gpu.limit or 0) - GPU_MARGIN - gpu.total for gpu in gpus)

    homes = replace(placement, shares=()).homes
    counts = [float(homes.count(index)) for index in range(len(devices))]
    while (now := tightest(counts)) and now[0] < 0 < sum(now):
        moves = (
            [count - (n == source) + (n == target) for n, count in enumerate(counts)]
            for source in range(len(devices))
            for target in range(len(devices))
            if source != target and counts[source] > 1
        )
        best = max(moves, key=tightest, default=counts)
        if tightest(best) <= now:
            break
        counts = best
    return replace(placement, shares=tuple(counts))


def pin_context(draft: LlamaDraft) -> Iterator[Finding]:
    """On a GPU, the engine's --fit would otherwise shorten a context that we found room for."""
    if draft.model is None or draft.args.has("--ctx-size") or unmodelled_placement(draft):
        return
    layout = layout_of(draft, draft.model)
    if footprint(layout, None).gpus:
        flag = SetFlag("--ctx-size", layout.pool)
        yield change("context.sized", f"{flag}: {layout.context:,} tokens a request fit", flag)
