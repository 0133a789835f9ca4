"""Which GPUs a start takes, and how much of them, where others are in sight."""

import pytest

from entrypoint.util.units import GIB
from lab.gpu_logs import shapes
from lab.models import sparse_gguf
from lab.sparse_checkpoint import make_checkpoint
from support.llama import BY_HAND
from support.models import model
from support.planning import gpu, gpu_node, llama_pod, plan

TP, FRACTION = "--tensor-parallel-size", "--gpu-memory-utilization"
H100 = {"name": "H100", "capability": "9.0", "total": "79.18Gi", "free": "79Gi"}
EIGHT = [H100 | {"uuid": f"GPU-{letter}"} for letter in "abcdefgh"]
SLICES = [
    H100 | {"total": "9.75Gi", "free": "9.7Gi", "mig": True, "uuid": f"MIG-{n}"} for n in "ab"
]
MIXED = gpu_node(*SLICES, *EIGHT[:2], version="0.32.0")


@pytest.mark.parametrize("allotted", ["GPU-f,GPU-c", "5, 2"])
@pytest.mark.parametrize(("name", "split"), [("llama-8b", None), ("qwen-72b", "2")])
def test_a_privileged_pod_keeps_to_the_gpus_that_it_was_allotted(allotted, name, split):
    planned = plan(gpu_node(*EIGHT), model(name), NVIDIA_VISIBLE_DEVICES=allotted)
    assert planned.env_set["CUDA_VISIBLE_DEVICES"] == "GPU-f,GPU-c"
    assert (planned.refused, planned.value(TP)) == (False, split)


def test_a_vllm_that_takes_no_uuids_gets_the_allotted_gpus_by_number():
    node = gpu_node(*EIGHT, version="0.20.0")
    planned = plan(node, model("qwen-72b"), NVIDIA_VISIBLE_DEVICES="GPU-f,GPU-c")
    assert planned.env_set["CUDA_VISIBLE_DEVICES"] == "5,2"


@pytest.mark.parametrize("env", [{}, {"PREFLIGHT_SKIP": "gpu.allotted"}])
def test_a_model_too_large_for_its_allotment_is_not_spread_over_other_pods_gpus(env):
    planned = plan(gpu_node(*EIGHT), model("qwen-72b"), NVIDIA_VISIBLE_DEVICES="GPU-c", **env)
    assert planned.refusal("memory.weights")


@pytest.mark.parametrize(
    ("flags", "env"),
    [
        (["-tp", 4], {"NVIDIA_VISIBLE_DEVICES": "GPU-f,GPU-c"}),
        ([], {"NVIDIA_VISIBLE_DEVICES": "GPU-c", "CUDA_VISIBLE_DEVICES": "7"}),
        ([], {"NVIDIA_VISIBLE_DEVICES": "GPU-elsewhere"}),
        ([], {"NVIDIA_VISIBLE_DEVICES": "all"}),
        ([], {"NVIDIA_VISIBLE_DEVICES": "void"}),
    ],
)
def test_the_users_own_choice_and_an_unclear_allotment_are_left_alone(flags, env):
    planned = plan(gpu_node(*EIGHT), model("llama-8b"), *flags, **env)
    assert (planned.refused, "CUDA_VISIBLE_DEVICES" in planned.env_set) == (False, False)


def test_llama_server_gets_only_allotted_cards_from_us_and_a_warning_of_its_own_choice():
    node = llama_pod("32Gi", gpus=EIGHT, llama_server={"device": "cuda"})
    start = (node, "-m", sparse_gguf("llama-3.1-8b"))
    placed = plan(*start, *BY_HAND, NVIDIA_VISIBLE_DEVICES="GPU-f")
    assert (placed.value("--device"), placed.codes("warning")) == ("CUDA5", [])
    fitted = plan(*start, NVIDIA_VISIBLE_DEVICES="GPU-f")
    assert "CUDA_VISIBLE_DEVICES=GPU-f" in fitted.said("gpu.allotted")


@pytest.mark.parametrize("chosen", [None, "0", "1", "3", "GPU-b"])
def test_a_model_that_a_whole_card_holds_starts_beside_mig_slices(chosen):
    planned = plan(MIXED, model("llama-8b"), CUDA_VISIBLE_DEVICES=chosen)
    assert (planned.codes("warning", "error"), planned.value(TP)) == ([], None)
    assert (planned.memory is not None) == (chosen == "GPU-b")


def test_a_slice_that_is_surely_the_one_is_still_judged():
    assert plan(MIXED, model("llama-8b"), CUDA_VISIBLE_DEVICES="MIG-b").refusal("memory.weights")
    assert plan(gpu_node(*SLICES), model("llama-8b")).refusal("memory.weights")


def test_a_split_over_slices_that_the_driver_shows_only_warns():
    planned = plan(gpu_node(*SLICES), model("qwen-awq"), "-tp", 2)
    assert (planned.refused, "gpu.too-few" in planned.codes("warning")) == (False, True)


@pytest.mark.parametrize("version", ["0.32.0", "0.35.0", "0.36.0"])
@pytest.mark.parametrize("loader", ["ipc_cache", "next_years"])
@pytest.mark.parametrize("given", [None, "0.9"])
def test_weights_that_a_daemon_holds_are_not_taken_for_a_neighbours(version, loader, given):
    node = gpu_node(H100 | {"free": "21Gi"}, version=version)
    flags = ["--load-format", loader, *([FRACTION, given] if given else [])]
    planned = plan(node, model("deepseek"), *flags)
    assert (planned.codes("warning", "error"), planned.value(FRACTION)) == ([], given)


@pytest.mark.parametrize("version", ["0.26.0", "0.31.0"])
@pytest.mark.parametrize("context", [24576, 25232, 28672])
def test_a_model_that_one_card_may_hold_is_not_spread_into_a_small_shm(version, context, tmp_path):
    """A public log shows that this card holds 25,232 tokens of this model."""
    make_checkpoint(shapes()["Qwen/Qwen3-14B-AWQ"]["config"], tmp_path, int(9.29 * GIB))
    card = gpu("15.47Gi", "12.0", "15.45Gi", name="NVIDIA GeForce RTX 5060 Ti")
    node = gpu_node(card, card, version=version, shm="64Mi")
    planned = plan(node, tmp_path, "--max-model-len", context)
    assert (planned.refused, planned.value(TP)) == (False, None)


@pytest.mark.parametrize("free", ["8Gi", "6Gi"])
def test_hamis_limit_is_the_cards_size_even_where_the_reserve_was_taken_off(free):
    planned = plan(gpu_node(gpu("7.54Gi", free=free)), model(), CUDA_DEVICE_MEMORY_LIMIT_0="8192m")
    assert planned.memory.limit == 8 * GIB
