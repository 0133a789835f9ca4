"""vLLM settings that public reports showed to fail together, each with a near miss."""

import pytest

from support.models import write
from support.planning import gpu, gpu_node, plan

H100 = gpu("80Gi", "9.0")


@pytest.fixture
def nf4(tmp_path):
    settings = {"quant_method": "bitsandbytes", "load_in_4bit": True}
    return write(tmp_path, "llama-8b", quantization_config=settings)


def test_bitsandbytes_weights_are_spread_in_stages(nf4):
    small = gpu("12Gi")
    planned = plan(gpu_node(small, small), nf4)
    assert planned.value("--pipeline-parallel-size") == "2"
    assert "--tensor-parallel-size" not in planned.argv
    assert "(--pipeline-parallel-size 2)" in plan(gpu_node(small), nf4).refusal("memory.weights")
