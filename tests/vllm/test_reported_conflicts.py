"""vLLM settings that public reports showed to fail together, each with a near miss."""

import pytest

from support.models import model, write
from support.planning import SERIOUS, followed, gpu, gpu_node, plan, vllm_pod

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


def test_v1_cannot_be_forced_where_it_does_not_run():
    """vllm-project/vllm#15853 and #19461"""
    t4, env = gpu("15Gi", "7.5"), {"VLLM_USE_V1": "1"}
    for machine in (gpu_node(t4, version="0.8.2"), vllm_pod("16Gi", version="0.9.0.1")):
        planned = plan(machine, model(), **env)
        assert "VLLM_USE_V1" in planned.refusal("args.conflict")
        words, after = followed(planned, "args.conflict", [model()], env)
        assert not plan(machine, *words, **after).refused
    for machine in (
        gpu_node(H100, version="0.8.2"),
        gpu_node(t4, version="0.10.2"),
        gpu_node(t4, version="0.11.1.dev7"),
        vllm_pod("16Gi", version="0.9.1"),
    ):
        assert "args.conflict" not in plan(machine, model(), **env).codes()


DEEP_EP = "deepep_low_latency"


@pytest.mark.parametrize(
    ("version", "flags", "variable", "is_refused"),
    [
        ("0.11.0", "-dp 2", "pplx", True),
        ("0.11.0", "-dp 2", DEEP_EP, False),
        ("0.15.1", "-dp 2", DEEP_EP, False),
        ("0.16.0", "-dp 2", DEEP_EP, True),
        ("0.27.1", "-dp 2", None, True),
        ("0.27.1", "-dp 2 --all2all-backend nixl_ep", None, False),
        ("0.27.1", "-dp 2 --no-enable-dbo", None, False),
        ("0.34.0", "-tp 2", None, True),
        ("0.35.0", "-tp 2", None, False),
        ("0.99.0", "-dp 2", None, False),
    ],
)
def test_overlapping_batches_needs_its_backend(version, flags, variable, is_refused):
    """vllm-project/vllm#27513"""
    pair, env = gpu_node(H100, H100, version=version), {"VLLM_ALL2ALL_BACKEND": variable}
    words = [model("deepseek"), "--enable-dbo", *flags.split()]
    planned = plan(pair, *words, **(env if variable else {}))
    assert planned.codes("error") == ["args.conflict"] * is_refused


def test_some_ways_of_serving_experts_need_even_shares():
    """vllm-project/vllm#52435"""

    def planned(*flags):
        three = gpu_node(H100, H100, H100)
        return plan(three, model("deepseek"), "-dp", 3, "--enable-expert-parallel", *flags)

    assert "64 experts" in planned("--moe-backend", "deep_gemm_mega_moe").said("parallel.invalid")
    assert "num_redundant_experts to 2" in planned("--enable-eplb").said("parallel.invalid")
    even = planned("--enable-eplb", "--eplb-config", '{"num_redundant_experts": 2}')
    assert even.codes(*SERIOUS) == planned().codes(*SERIOUS) == []


def test_expert_parallelism_needs_experts():
    """vLLM 0.32: "Number of experts in the model must be greater than 0"."""
    pair, flags = gpu_node(H100, H100), ("-tp", 2, "--enable-expert-parallel")
    dense = plan(pair, model("llama-8b"), *flags)
    assert (dense.refused, dense.codes(*SERIOUS)) == (False, ["args.conflict"])
    assert plan(pair, model("deepseek"), *flags).codes(*SERIOUS) == []
