"""The accelerators that a Compose service is given."""

import re
from collections.abc import Mapping

from entrypoint.request.manifests.container import HIDDEN, MOST_GPUS, Devices
from entrypoint.request.manifests.node import Node

# By a part of a device's path, its CDI name or its driver: what an engine must be built for.
ACCELERATORS = {
    "/dev/kfd": "rocm",
    "amd": "rocm",
    "habana": "gaudi",
    "/dev/davinci": "npu",
    "/dev/neuron": "neuron",
    "intel.com/": "xpu",
    "/dev/dri": "other",  # Intel's, or any maker's under Vulkan
    "/dev/accel": "other",
}
_NVIDIA_DEVICE = re.compile(r"(?:/dev/nvidia|nvidia\.com/gpu=)(all|\d+|GPU-[\w-]+)\b")
_NETWORK = re.compile(r"/dev/(infiniband|net|fuse|nvidia)")


def requests_of(service: Node) -> list[Node]:
    return service["gpus"].one_or_more() + service["deploy.resources.reservations.devices"].items()


def devices_of(service: Node, env: Mapping[str, str]) -> Devices:
    requests = requests_of(service)
    devices = [(item["source"] or item).text or "" for item in service["devices"].items()]
    ids = [each for request in requests for each in _ids(request)]
    ids += [found[1] for found in map(_NVIDIA_DEVICE.match, devices) if found]
    drivers = [request["driver"].text or "" for request in requests]
    runtime = service["runtime"].text or ""
    signs = " ".join([*devices, *drivers, *ids, runtime])
    if "nvidia" not in signs:
        for sign, device in ACCELERATORS.items():
            if sign in signs:
                return Devices(None, device)
    if not ids and (runtime or "NVIDIA_VISIBLE_DEVICES" in env):
        ids = env.get("NVIDIA_VISIBLE_DEVICES", "all").replace(" ", "").split(",")
    has_others = any(not _NETWORK.match(device) for device in devices) and not ids
    if service["privileged"].is_true or has_others or any(HIDDEN in each for each in ids):
        return Devices(None)
    if "all" in ids:
        return Devices(None, ids=None)
    unique = tuple(dict.fromkeys(ids))
    return Devices(len(unique), ids=unique)


def _ids(request: Node) -> list[str]:
    """Docker meets a count with the host's first GPUs."""
    if named := request["device_ids"].words():
        names = (name.strip() for each in named for name in each.split(","))
        return [name.removeprefix("nvidia.com/gpu=") for name in names]
    count = (request["count"] or request).text or "all"
    if HIDDEN in count:
        return [HIDDEN]
    return list(map(str, range(min(int(count[:6]), MOST_GPUS)))) if count.isdecimal() else ["all"]
