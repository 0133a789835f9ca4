"""Test what llama-server is expected to hold on the host and on each GPU."""

import pytest

from entrypoint.util.units import GIB, MIB
from lab.models import sparse_gguf, sparse_projector
from support.llama import offloaded, sized
from support.llama_plans import QWEN_TOKEN
from support.planning import llama_pod, plan


def test_flags_that_place_memory_are_followed():
    def on_gpu(*flags, shape="llama-3.1-8b"):
        return offloaded(shape, "80Gi", flags=["-ngl", 99, *flags]).memory

    whole = on_gpu()
    # The gate and up matrices are in Q4_K. The down matrix is in Q4_K or Q6_K.
    gate_and_up = 2 * 4096 * 14336 * 144 // 256
    assert 1.5 <= (whole.weights - on_gpu("--n-cpu-ffn", 32).weights) / (32 * gate_and_up) <= 1.75
    assert on_gpu("--moe-cache-mib", 512).weights == whole.weights + 512 * MIB
    per_slot = on_gpu("--kv-unified-per-slot", 2048)
    assert (per_slot.context, per_slot.kv_cache) == (2048, 1024 * MIB)
    projector = ["--mmproj", sparse_projector("smolvlm")]
    assert on_gpu(*projector, "--no-mmproj-offload").total == whole.total < on_gpu(*projector).total


def test_a_gb10s_memory_is_not_charged_to_the_limit():
    card = {"name": "NVIDIA GB10", "capability": "12.1", "unified": True}
    node = llama_pod(gpus=[card], llama_server={"device": "cuda"})
    node["memory"] |= {"total": "120Gi", "available": "116Gi"}
    planned = plan(node, "-m", sparse_gguf("qwen3-30b-a3b"), "-ngl", 99, "-c", 40960)
    assert planned.codes("warning", "error") == []
    assert planned.memory.host < 8 * GIB < planned.memory.total


def test_only_an_older_builds_cache_overshoots_by_an_entry():
    def peak(version, cap):
        planned = sized("qwen3-0.6b", "64Gi", "-c", 4096, "-cram", cap, version=version)
        return planned.memory.overheads["prompt cache"]

    assert peak(11669, 1024) == 1024 * MIB
    assert peak(9222, 1024) == 1024 * MIB + 4096 * QWEN_TOKEN
    assert peak(9222, 1) == 2 * 4096 * QWEN_TOKEN


def test_smolvlms_projector_costs_about_the_150_mib_that_it_used():
    alone = sized("gemma2", GIB, "-c", 4096).memory
    both = sized("gemma2", GIB, "-c", 4096, "--mmproj", sparse_projector("smolvlm")).memory
    cost = both.overheads["compute"] - alone.overheads["compute"]
    assert cost == pytest.approx(150 * MIB, rel=0.1)


def test_a_draft_model_and_a_projector_count():
    alone = sized("llama-3.1-8b", "8Gi").memory
    for flag in ("-md", "--mmproj"):
        both = sized("llama-3.1-8b", "8Gi", flag, sparse_gguf("llama-3.2-1b")).memory
        assert both.weights - alone.weights == pytest.approx(763 * MIB, abs=MIB)
        assert both.context < alone.context
