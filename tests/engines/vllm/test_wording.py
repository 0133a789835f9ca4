"""Test that no line of a vLLM plan misleads its reader."""

import re

import pytest

from entrypoint.core import report
from support.models import model
from support.planning import AVX2, gpu, gpu_node, plan, vllm_pod

MISLEADING = r"about 0 |-\d+(\.\d+)? [GM]iB|\b1 tokens|\(s\)|\(es\)|//|\d is visible|faster so"


@pytest.mark.parametrize(
    ("machine", "name", "flags"),
    [
        (gpu_node(gpu()), "qwen-72b", ""),
        (gpu_node(gpu("17Gi")), "llama-8b", ""),
        (gpu_node(gpu("17Gi")), "llama-8b", "--max-model-len auto"),
        (gpu_node(*[gpu()] * 8), "llama-8b", "-tp 16"),
        (vllm_pod("8Gi", flags=AVX2), "smol", ""),
        (vllm_pod("2Gi", cpus=1), "smol", ""),
    ],
)
def test_no_line_misleads(machine, name, flags):
    lines = map(report.finding_as_text, plan(machine, model(name), *flags.split()).findings)
    assert [line for line in lines if re.search(MISLEADING, line)] == []
