"""Test which device holds each layer."""

import pytest

from entrypoint.util.units import MIB
from support.llama import offloaded

CARD = {"name": "CUDA0", "total": "8Gi"}


@pytest.mark.parametrize(
    "other",
    [{"name": "Vulkan0", "total": "8100Mi"}, {"name": "Vulkan0", "total": "32Gi", "unified": True}],
    ids=["the same card", "integrated"],
)
def test_a_card_is_used_once_and_an_integrated_gpu_not_beside_it(other):
    alone = offloaded("llama-3.1-8b", server={"devices": [CARD]})
    both = offloaded("llama-3.1-8b", server={"devices": [CARD, other]})
    assert (both.memory, both.argv) == (alone.memory, alone.argv)
    oldest = offloaded("llama-3.1-8b", server={"devices": [CARD, other], "version": 6191})
    assert oldest.value("--device") == "CUDA0"


@pytest.mark.parametrize(("layers", "kv"), [(1, 0), (2, 32), (16, 480), (32, 992), (33, 1024)])
def test_the_output_layer_takes_memory_and_has_no_cache(layers, kv):
    memory = offloaded("llama-3.1-8b", "24Gi", flags=["-c", 8192, "-ngl", layers]).memory
    assert memory.kv_cache == kv * MIB
    assert memory.weights > 400 * MIB
