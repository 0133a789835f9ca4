"""Test the warnings and refusals about a GPU's memory."""

import pytest

from support.models import model
from support.planning import SERIOUS, followed, gpu, gpu_node, plan


def test_weights_larger_than_the_gpu_are_refused_with_the_numbers():
    planned = plan(gpu_node(gpu()), model("qwen-72b"))
    assert "135.43 GiB" in planned.refusal("memory.weights")
    assert planned.memory.weights > planned.memory.limit


def test_a_context_that_cannot_fit_is_refused_and_one_that_may_is_not():
    def planned(length):
        return plan(gpu_node(gpu()), model("llama-8b"), "--max-model-len", length)

    assert "--max-model-len auto" in planned(131072).refusal("memory.kv-cache")
    assert planned(36864).codes("warning", "error") == ["memory.kv-cache"]
    assert not planned(36864).refused


@pytest.mark.parametrize(
    "flags",
    [
        "--cpu-offload-gb 10",
        "--quantization torchao",
        '--speculative-config {"method":"a_new_one"}',
    ],
)
def test_what_is_not_sized_is_never_refused(flags):
    planned = plan(gpu_node(gpu("12Gi")), model("llama-8b"), *flags.split())
    assert not planned.refused
    assert "never refused for its size" in planned.said("memory.unsized")


@pytest.mark.parametrize("version", ["0.27.1", "0.35.0"])
@pytest.mark.parametrize("free", ["0.41Gi", "15.8Gi", "19Gi", "22Gi"])
@pytest.mark.parametrize("fraction", [None, 0.3, 0.9])
def test_advice_on_a_shared_gpu_never_leads_to_the_opposite_advice(version, free, fraction):
    machine = gpu_node(gpu(free=free), version=version)
    words = [model("llama-8b"), "--max-model-len", 4096]
    words += ["--gpu-memory-utilization", fraction] if fraction else []
    planned = plan(machine, *words)
    serious = [finding for finding in planned.findings if finding.level in SERIOUS]
    is_hopeless = free not in ("19Gi", "22Gi")
    assert serious or not is_hopeless
    assert planned.value("--gpu-memory-utilization") != "0.01"
    for finding in serious:
        assert ("other processes hold" in finding.message) == (free != "22Gi")
        assert ("--gpu-memory-utilization" in str(finding.fix)) != is_hopeless
        if not is_hopeless:
            assert plan(machine, *followed(planned, finding.code, words)[0]).codes(*SERIOUS) == []


def test_a_full_gpu_is_refused_for_a_model_that_is_not_sized():
    said = plan(gpu_node(gpu(free="0.41Gi")), "s3://a/b").refusal("memory.fraction")
    assert "other processes hold 21.62 GiB of the GPU's 22.03 GiB" in said
    assert not plan(gpu_node(gpu(free="9Gi")), "s3://a/b").refused
