"""Lines that are read at night."""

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


def test_equal_gpus_share_a_line_and_a_busy_one_has_its_own():
    cards = [gpu(free="22Gi")] * 7 + [gpu(free="9Gi")]
    first, second = plan(gpu_node(*cards), model("llama-8b"), "-tp", 8).said("gpu").splitlines()
    assert "GPUs 0 to 6" in first
    assert re.search("GPU 7.*9.00 GiB free", second)


def test_a_cache_size_of_zero_says_why():
    said = plan(vllm_pod("2Gi", cpus=1), model()).said("kv.sized")
    assert re.search("--kv-cache-memory-bytes 0 .*the 0 skips a check", said)


def test_a_card_is_sized_on_a_host_of_unknown_memory():
    planned = plan({"gpus": [gpu()], "vllm": {"device": "cuda"}}, model())
    assert planned.said("machine").endswith("host memory unknown")
    assert "not sized" in plan({"vllm": {"device": "cpu"}}, model()).said("machine")
