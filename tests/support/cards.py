"""Describe GPUs, and the nodes that hold them."""

from functools import partial

from support.planning import gpu, gpu_node
from support.vllm_releases import NEWEST_VERSION

L4_NODE = gpu_node(gpu())
NAMED_H100 = gpu("79.18Gi", "9.0", name="NVIDIA H100")
NAMED_IDLE_H100 = {"name": "H100", "capability": "9.0", "total": "79.18Gi", "free": "79Gi"}
EIGHT_H100S = [NAMED_IDLE_H100 | {"uuid": f"GPU-{letter}"} for letter in "abcdefgh"]
A100_79GI, H100_79GI = gpu("79Gi", "8.0"), gpu("79Gi", "9.0")
H100 = gpu("80Gi", "9.0")
L40S = gpu("44.39Gi", "8.9", name="NVIDIA L40S")
H100_PAIR = gpu_node(H100, H100)
IDLE_H100 = gpu("79.18Gi", "9.0", free="79Gi")
newest_node = partial(gpu_node, version=NEWEST_VERSION)


def h100s(count=1, version="0.32.0"):
    return gpu_node(*[NAMED_H100] * count, version=version)
