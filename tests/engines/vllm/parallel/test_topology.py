"""Test which splits a model takes, and what each node of a split holds."""

import pytest

from entrypoint.util.units import GIB
from support.cards import H100_79GI
from support.models import model, write
from support.option_names import TP
from support.planning import gpu, gpu_node, plan


def test_each_node_holds_only_its_share():
    flags = ("-tp", 2, "-pp", 4, "--nnodes", 4, "--node-rank", 1, "--headless")
    planned = plan(gpu_node(gpu(), gpu()), model("qwen-72b"), *flags)
    assert not planned.refused
    assert planned.memory.weights < 18 * GIB


def test_workers_that_ray_may_place_elsewhere_need_nothing_of_this_pod():
    pod = gpu_node(H100_79GI, version="0.8.5", shm="64Mi", memory="16Gi")
    lmcache = ("--kv-transfer-config", '{"kv_connector": "LMCacheConnectorV1"}')
    planned = plan(pod, model("qwen-72b"), "-tp", 4, *lmcache)
    assert not planned.refused
    assert {"shm.small", "memory.host"} <= set(planned.codes("warning"))
    all_here = plan(pod | {"gpus": [H100_79GI] * 4}, model("qwen-72b"), "-tp", 4, *lmcache)
    assert all_here.codes("error") == ["memory.host"]


@pytest.mark.parametrize("gpus", [(), [gpu(free="1Gi")] * 2])
def test_a_front_end_needs_no_room_for_the_workers_of_other_pods(gpus):
    pod = gpu_node(*gpus, version="0.32.0", shm="64Mi", memory="8Gi")
    spread = ("-tp", 2, "-dp", 4, "--data-parallel-size-local", 0)
    sizes = ("--gpu-memory-utilization", 0.9, "--kv-offloading-size", 64)
    assert plan(pod, model("llama-8b"), *spread, *sizes).codes("warning", "error") == []


def test_quantised_blocks_are_not_cut_for_the_sake_of_more_gpus(tmp_path):
    """The model's experts are 1,536 wide, which eight ranks cannot cut into blocks of 128."""
    node = gpu_node(*[gpu("16Gi", "9.0")] * 8)
    assert plan(node, write(tmp_path, "moe-fp8")).value(TP) == "4"


def test_nor_is_a_vocabulary_that_does_not_divide(tmp_path):
    """Six ranks divide the model's heads and its width, but not its 128,320 tokens."""
    shape = {"num_attention_heads": 48, "num_key_value_heads": 12, "intermediate_size": 12288}
    folder = write(tmp_path, "llama-8b", vocab_size=128320, head_dim=128, **shape)
    assert plan(gpu_node(*[gpu("12Gi")] * 6), folder).value(TP) == "4"
