"""Test that a start whose size is unknown is neither refused nor spread."""

from support.models import model
from support.planning import gpu, gpu_node
from support.vllm_arguments import as_asked


def test_a_later_vllm_is_neither_refused_nor_spread_for_size(later):
    as_asked(gpu_node(gpu(), **later), model("llama-8b"), "--max-model-len", 131072)
    as_asked(gpu_node(gpu(), gpu(), **later), model("qwen-72b"))


def test_a_flag_that_we_do_not_know_makes_the_size_unknown():
    planned = as_asked(gpu_node(gpu()), model("qwen-72b"), "--new-offload")
    assert "--new-offload" in planned.said("memory.weights")
