"""Test the GPU memory that vLLM takes beyond the weights."""

import pytest

from support.models import model
from support.planning import gpu, gpu_node, plan


@pytest.mark.parametrize(
    ("name", "version", "env", "is_counted"),
    [
        ("llama-8b", "0.19.1", {}, False),
        ("llama-8b", "0.21.0", {}, True),
        ("llama-8b", "0.21.0", {"VLLM_MEMORY_PROFILER_ESTIMATE_CUDAGRAPHS": 0}, False),
        ("llama-8b", "0.27.1", {}, False),
        ("llama-8b", "0.27.1", {"VLLM_USE_V2_MODEL_RUNNER": 0}, True),
        ("hybrid-9b", "0.27.1", {}, True),
        ("llama-8b", "0.29.0", {}, True),
    ],
)
def test_graphs_are_counted_where_that_release_counts_them(name, version, env, is_counted):
    planned = plan(gpu_node(gpu("48Gi"), version=version), model(name), **env)
    assert (planned.memory.overheads["CUDA graphs"] > 0) == is_counted
