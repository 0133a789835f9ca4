"""Test the choice of vLLM's fraction of each GPU."""

import pytest

from entrypoint.util.units import GIB
from support.cards import IDLE_H100, NAMED_IDLE_H100
from support.models import model
from support.option_names import FRACTION, MPS
from support.planning import gpu, gpu_node, plan
from support.vllm_arguments import as_asked
from support.vllm_releases import NEWEST_VERSION, NEXT_VERSION


@pytest.mark.parametrize("version", ["0.32.0", NEWEST_VERSION, NEXT_VERSION])
@pytest.mark.parametrize("loader", ["ipc_cache", "next_years"])
@pytest.mark.parametrize("given", [None, "0.9"])
def test_weights_that_a_daemon_holds_are_not_taken_for_a_neighbours(version, loader, given):
    node = gpu_node(NAMED_IDLE_H100 | {"free": "21Gi"}, version=version)
    flags = ["--load-format", loader, *([FRACTION, given] if given else [])]
    planned = plan(node, model("deepseek"), *flags)
    assert (planned.codes("warning", "error"), planned.value(FRACTION)) == ([], given)


def test_a_gpu_that_is_partly_taken_gets_a_fraction_of_what_is_free():
    node = gpu_node(gpu("80Gi", free="40Gi"))
    assert plan(node, model("llama-8b")).value("--gpu-memory-utilization") == "0.49"
    pinned = plan(node, model("llama-8b"), "--gpu-memory-utilization", 0.9)
    assert "--gpu-memory-utilization 0.49" in pinned.refusal("memory.fraction")


def test_unified_memory_is_one_pool_and_never_refuses():
    node = gpu_node(gpu(None, "12.1", unified=True))
    node["memory"] = {"total": "120Gi", "available": "70Gi"}
    planned = plan(node, model("llama-8b"))
    assert planned.value("--gpu-memory-utilization") == "0.51"
    assert planned.codes("warning") == []
    pinned = plan(node, model("llama-8b"), "--gpu-memory-utilization", 0.7)
    assert "memory.fraction" in pinned.codes("warning")


@pytest.mark.parametrize("fraction", [None, 0.4, 0.85, 0.9])
def test_a_gb10_with_room_gets_no_warning_and_no_fraction(fraction):
    def node(version):
        memory = {"total": "120Gi", "available": "116Gi"}
        return gpu_node(gpu(None, "12.1", unified=True), version=version) | {"memory": memory}

    flags = ("--gpu-memory-utilization", fraction) if fraction else ()
    assert as_asked(node("0.32.0"), model("llama-8b"), *flags).codes("warning") == []
    assert as_asked(node("0.11.0"), model("llama-8b"), *flags).codes("warning") == ["gpu.unified"]


@pytest.mark.parametrize("version", ["0.11.2", "0.27.1", "0.35.0"])
@pytest.mark.parametrize("env", [{"PREFLIGHT_GPU_MEMORY": "24Gi"}, {MPS: "1=2G,0=24576M"}], ids=str)
def test_vllm_gets_the_fraction_that_its_share_allows(env, version):
    planned = plan(gpu_node(IDLE_H100, version=version), model("llama-8b"), **env)
    assert 22 < float(planned.value(FRACTION)) * 79.18 < 23.6
    assert planned.codes("warning", "error") == []


def test_the_users_own_sizes_win_over_a_share_with_a_warning():
    for flags in ((FRACTION, 0.9), ("--kv-cache-memory-bytes", 30 * GIB)):
        planned = plan(gpu_node(IDLE_H100), model("llama-8b"), *flags, PREFLIGHT_GPU_MEMORY="24Gi")
        assert planned.value(flags[0]) == str(flags[1])
        assert planned.codes("warning", "error") == ["memory.share"]


def test_a_share_that_cannot_hold_the_weights_is_named():
    planned = plan(gpu_node(IDLE_H100), model("llama-8b"), PREFLIGHT_GPU_MEMORY="8Gi")
    assert "raise PREFLIGHT_GPU_MEMORY" in planned.refusal("memory.weights")
