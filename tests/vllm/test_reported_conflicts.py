"""vLLM settings that public reports showed to fail together, each with a near miss."""

import pytest

from support.models import write
from support.planning import SERIOUS, followed, gpu, gpu_node, plan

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


def test_tensor_parallelism_over_them_is_refused(nf4, tmp_path):
    """vllm-project/vllm#13297"""
    pair, words = gpu_node(H100, H100, version="0.7.2"), [nf4, "-tp", 2]
    planned = plan(pair, *words)
    assert "--pipeline-parallel-size 2" in planned.refusal("parallel.invalid")
    assert plan(pair, *followed(planned, "parallel.invalid", words)[0]).codes(*SERIOUS) == []
    assert not plan(pair, *words, "--load-format", "sharded_state").refused
    assert not plan(gpu_node(H100, H100, version="0.28.0"), *words).refused
    plain = write(tmp_path / "plain", "llama-8b")
    assert not plan(pair, plain, "-tp", 2, "--quantization", "bitsandbytes").refused
