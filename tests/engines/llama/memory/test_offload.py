"""Test which GPUs llama-server gets, and how layers are placed without --fit."""

import pytest

from entrypoint.util.units import GIB
from lab.models import sparse_gguf
from support.cards import EIGHT_H100S
from support.llama import BY_HAND, offloaded
from support.planning import gpu, llama_pod, plan


def test_llama_server_gets_only_allotted_cards_from_us_and_a_warning_of_its_own_choice():
    node = llama_pod("32Gi", gpus=EIGHT_H100S, llama_server={"device": "cuda"})
    start = (node, "-m", sparse_gguf("llama-3.1-8b"))
    placed = plan(*start, *BY_HAND, NVIDIA_VISIBLE_DEVICES="GPU-f")
    assert (placed.value("--device"), placed.codes("warning")) == ("CUDA5", [])
    fitted = plan(*start, NVIDIA_VISIBLE_DEVICES="GPU-f")
    assert "CUDA_VISIBLE_DEVICES=GPU-f" in fitted.said("gpu.allotted")


def test_a_share_of_the_card_holds_without_fit_too():
    planned = offloaded("llama-3.1-8b", "24Gi", flags=BY_HAND, PREFLIGHT_GPU_MEMORY="8Gi")
    assert planned.value("--n-gpu-layers") == "33"
    assert planned.memory.total < 8 * GIB


@pytest.mark.parametrize("fit", [[], BY_HAND], ids=str)
@pytest.mark.parametrize(
    "flags",
    ["-ngl 99", "--n-cpu-moe 4", "-cmoe", "-ncffn 4", "-ts 1", "-dev CUDA0", "-ot exps=CPU"],
)
def test_one_placement_flag_of_the_users_means_none_of_ours(flags, fit):
    planned = offloaded("qwen3-30b-a3b", "18600Mi", flags=[*flags.split(), "-c", 4096, *fit])
    assert "offload.sized" not in planned.codes()
    assert not planned.refused


@pytest.mark.parametrize("without_fit", [{"flags": BY_HAND}, {"server": {"version": 6191}}])
def test_without_fit_a_model_that_fits_gets_every_layer_and_a_context(without_fit):
    planned = offloaded("llama-3.1-8b", "12Gi", **without_fit)
    assert planned.value("--n-gpu-layers") == "33"
    assert int(planned.value("--ctx-size")) >= 32768
    assert planned.memory.total < planned.memory.limit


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


def test_a_cuda_build_without_a_gpu_is_refused_only_where_one_was_asked_for():
    assert "--gpus" in offloaded("gemma2", flags=["-ngl", 99]).refusal("gpu.none")
    assert "gpu.none" in offloaded("gemma2").codes("warning")
    assert "gpu.none" not in offloaded("gemma2", flags=["-ngl", 0]).codes()


def test_a_gpu_that_nvml_shows_and_the_engine_cannot_use_is_refused():
    node = llama_pod(gpus=[gpu()], driver="550.54", llama_server={"device": "cuda", "devices": []})
    assert "driver" in plan(node, "-m", sparse_gguf("gemma2")).refusal("gpu.none")


def test_without_fit_llama_server_takes_one_gpu_or_all():
    one = offloaded("qwen3-0.6b", "24Gi", "24Gi", flags=BY_HAND)
    assert "--device CUDA0,CUDA1" in one.said("parallel.idle")
    spread = offloaded("qwen3-30b-a3b", *["16Gi"] * 4, flags=BY_HAND)
    assert len(spread.value("--tensor-split").split(",")) == 4


@pytest.mark.parametrize(
    ("shm", "cards", "mode", "env", "warns"),
    [
        ("64Mi", 2, "tensor", {}, True),
        ("1Gi", 2, "tensor", {}, False),
        ("64Mi", 1, "tensor", {}, False),
        ("64Mi", 2, "layer", {}, False),
        ("64Mi", 2, "tensor", {"GGML_CUDA_ALLREDUCE": "internal"}, False),
    ],
)
def test_splitting_tensors_over_gpus_needs_shared_memory(shm, cards, mode, env, warns):
    node = llama_pod(gpus=[gpu()] * cards, llama_server={"device": "cuda"})
    node["memory"] = {"limit": "64Gi", "shm": shm}
    planned = plan(node, "-m", sparse_gguf("llama-3.1-8b"), "-sm", mode, **env)
    assert (planned.refused, "shm.small" in planned.codes("warning")) == (False, warns)
