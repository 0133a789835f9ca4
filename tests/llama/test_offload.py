import pytest

from entrypoint.util.units import MIB
from lab.models import sparse_gguf
from support.llama import BY_HAND, offloaded
from support.planning import gpu, llama_pod, plan


@pytest.mark.parametrize("without_fit", [{"flags": BY_HAND}, {"server": {"version": 6191}}])
def test_without_fit_a_model_that_fits_gets_every_layer_and_a_context(without_fit):
    planned = offloaded("llama-3.1-8b", "12Gi", **without_fit)
    assert planned.value("--n-gpu-layers") == "33"
    assert int(planned.value("--ctx-size")) >= 32768
    assert planned.memory.total < planned.memory.limit


@pytest.mark.parametrize(("layers", "kv"), [(1, 0), (2, 32), (16, 480), (32, 992), (33, 1024)])
def test_the_output_layer_takes_memory_and_has_no_cache(layers, kv):
    memory = offloaded("llama-3.1-8b", "24Gi", flags=["-c", 8192, "-ngl", layers]).memory
    assert memory.kv_cache == kv * MIB
    assert memory.weights > 400 * MIB


def test_layers_are_dropped_from_a_small_gpu():
    assert 8 < int(offloaded("llama-3.1-8b", "4Gi", flags=BY_HAND).value("--n-gpu-layers")) < 20


def test_experts_leave_the_gpu_before_layers_do():
    planned = offloaded("qwen3-30b-a3b", "12Gi", flags=BY_HAND)
    assert planned.value("--n-gpu-layers") == "49"
    assert 0 < int(planned.value("--n-cpu-moe")) < 48


def test_several_gpus_are_used_only_where_the_model_needs_them():
    assert offloaded("qwen3-0.6b", "24Gi", "24Gi", flags=BY_HAND).value("--device") == "CUDA0"
    split = offloaded("qwen3-30b-a3b", "16Gi", "10Gi", flags=BY_HAND)
    first, second = map(int, split.value("--tensor-split").split(","))
    assert first + second == 49
    assert first > second


def test_the_host_is_checked_though_every_layer_is_on_the_gpu():
    assert int(offloaded("llama-3.1-8b", "80Gi", memory="6G").value("--cache-ram")) < 8192
    assert "memory.tight" in offloaded("llama-3.1-8b", "80Gi", memory="512Mi").codes("warning")


def test_layers_that_cannot_fit_are_refused():
    assert offloaded("qwen3-30b-a3b", "8Gi", flags=["-ngl", 99, "--n-cpu-moe", 0]).refusal(
        "memory.gpu"
    )


def test_a_cuda_build_without_a_gpu_is_refused_only_where_one_was_asked_for():
    assert "--gpus" in offloaded("gemma2", flags=["-ngl", 99]).refusal("gpu.none")
    assert "gpu.none" in offloaded("gemma2").codes("warning")
    assert "gpu.none" not in offloaded("gemma2", flags=["-ngl", 0]).codes()


def test_a_gpu_that_nvml_shows_and_the_engine_cannot_use_is_refused():
    node = llama_pod(gpus=[gpu()], driver="550.54", llama_server={"device": "cuda", "devices": []})
    assert "driver" in plan(node, "-m", sparse_gguf("gemma2")).refusal("gpu.none")
