"""Which device llama-server puts each layer on."""

import re
from bisect import bisect_right
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

from entrypoint.engines.llama.build import build_of
from entrypoint.engines.llama.grammar import LlamaDraft
from entrypoint.engines.llama.install import install_on
from entrypoint.machine.facts import Gpu
from entrypoint.machine.visibility import visible_indices
from entrypoint.model.facts import Gguf

ALL_LAYERS = 999
HOST = -1


@dataclass(frozen=True)
class Placement:
    blocks: int
    devices: tuple[Gpu, ...] = ()
    offloaded: int = 0  # --n-gpu-layers
    shares: tuple[float, ...] = ()  # --tensor-split; by default, free memory
    host_experts: int = 0  # the first blocks, whose experts stay on the host
    kv_on_host: bool = False
    output_first: bool = True

    @cached_property
    def homes(self) -> tuple[int, ...]:
        """The device of each block, then of the output layer. Shares divide layers, not bytes."""
        count = min(self.offloaded, self.blocks + 1) if self.devices else 0
        first = max(0, self.blocks + self.output_first - self.offloaded)
        shares = self.shares if any(self.shares) else [device.room or 1 for device in self.devices]
        bounds = [bound / sum(shares) for bound in accumulate(shares)]
        return tuple(
            bisect_right(bounds, (layer - first) / count) if 0 <= layer - first < count else HOST
            for layer in range(self.blocks + 1)
        )


def available_devices(draft: LlamaDraft) -> tuple[Gpu, ...] | None:
    """The engine's own list, else NVML's under the names that the engine would give them."""
    machine, install = draft.machine, install_on(draft.machine)
    if install.device == "cpu":
        return ()
    if install.devices is not None:
        unified = any(gpu.unified for gpu in machine.gpus or ())
        return tuple(
            replace(device, unified=device.unified or unified) for device in install.devices
        )
    if machine.gpus is None:
        return None
    visible = visible_indices(machine.gpus, draft.env)
    return tuple(replace(machine.gpus[index], name=f"CUDA{n}") for n, index in enumerate(visible))


def placement_of(draft: LlamaDraft, model: Gguf) -> Placement:
    args, build, blocks = draft.args, build_of(draft), len(model.layers)
    devices = available_devices(draft) or ()
    if (names := args.text("--device")) is not None:
        by_name = {device.name: device for device in devices}
        devices = tuple(by_name[name] for name in names.split(",") if name in by_name)
    if args.text("--split-mode") == "none":
        devices = devices[max(0, args.integer("--main-gpu") or 0) :][:1]
    layers = args.integer("--n-gpu-layers")
    if layers is None or layers < 0:
        layers = ALL_LAYERS if build.output_layer_first else 0
    shares = [float(n) for n in re.findall(r"\d{1,9}(?:\.\d+)?", args.text("--tensor-split") or "")]
    return Placement(
        blocks=blocks,
        devices=devices,
        offloaded=layers,
        shares=tuple([*shares, *[0.0] * len(devices)][: len(devices)]),
        host_experts=blocks if args.switch("--cpu-moe") else args.integer("--n-cpu-moe") or 0,
        kv_on_host=args.switch("--kv-offload") is False,
        output_first=build.output_layer_first,
    )


def unmodelled_placement(draft: LlamaDraft) -> str | None:
    """What places memory in a way that we do not model, if anything does."""
    option = draft.args.find("--rpc", "--override-tensor", "--override-tensor-draft")
    if option is None and draft.args.text("--split-mode") in ("row", "tensor"):
        option = draft.args.find("--split-mode")
    if "GGML_CUDA_ENABLE_UNIFIED_MEMORY" in draft.env:
        return "GGML_CUDA_ENABLE_UNIFIED_MEMORY"
    devices = available_devices(draft)
    if devices is None or any(device.room is None and not device.unified for device in devices):
        return "a GPU of unknown size"
    if option is None and devices:  # the user has asked the engine to fit it
        automatic = (
            draft.args.integer("--n-gpu-layers") == -1 and build_of(draft).output_layer_first
        )
        option = draft.args.find("--fit-target", "--fit-ctx", "--n-gpu-layers" if automatic else "")
    return option.name if option else None
