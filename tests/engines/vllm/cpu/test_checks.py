"""Test the warnings and refusals about the CPU and a CPU start's memory."""

import pytest

from support.models import model
from support.option_names import SPACE
from support.planning import AVX2, BF16, gpu, gpu_node, plan, vllm_pod


@pytest.mark.parametrize(
    ("memory", "flags", "env", "code"),
    [
        ("1Gi", "", {}, "memory.too-small"),
        ("4Gi", "", {SPACE: 8}, "memory.too-small"),
        ("4Gi", "--max-model-len 8192 --kv-cache-memory-bytes 10M", {}, "memory.kv-cache"),
        ("4Gi", "--gpu-memory-utilization 0.9", {}, "memory.fraction"),
        ("8Gi", "-pp 2", {}, "shm.small"),
    ],
)
def test_what_cannot_start_is_refused(memory, flags, env, code):
    assert "Fix: " in plan(vllm_pod(memory), model(), *flags.split(), **env).refusal(code)


def test_a_rank_larger_than_its_numa_node_warns():
    cpu = {"visible": 64, "numa_nodes": 4, "flags": BF16}
    host = vllm_pod(cpu=cpu) | {"memory": {"total": "256Gi"}}
    assert "memory.numa" in plan(host, model("qwen-72b")).codes("warning")


def test_an_old_image_on_a_cpu_without_avx512_warns():
    assert "avx512f" in plan(vllm_pod(version="0.8.5", flags=AVX2), model()).said(
        "cpu.instructions"
    )


def test_a_cpu_that_hides_avx_warns():
    node = gpu_node(gpu()) | {"cpu": {"flags": ["sse2"]}}
    assert "hypervisor" in plan(node, model()).said("cpu.instructions")
