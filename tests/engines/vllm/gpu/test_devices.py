"""Test which GPUs a start uses, and whether vLLM can reach them."""

import re

import pytest

from support.cards import EIGHT_H100S, H100_79GI, NAMED_H100, NAMED_IDLE_H100
from support.models import model
from support.option_names import TP
from support.planning import gpu, gpu_node, plan
from support.vllm_arguments import as_asked

SLICES = [
    NAMED_IDLE_H100 | {"total": "9.75Gi", "free": "9.7Gi", "mig": True, "uuid": f"MIG-{n}"}
    for n in "ab"
]
MIXED = gpu_node(*SLICES, *EIGHT_H100S[:2], version="0.32.0")


@pytest.mark.parametrize("allotted", ["GPU-f,GPU-c", "5, 2"])
@pytest.mark.parametrize(("name", "split"), [("llama-8b", None), ("qwen-72b", "2")])
def test_a_privileged_pod_keeps_to_the_gpus_that_it_was_allotted(allotted, name, split):
    planned = plan(gpu_node(*EIGHT_H100S), model(name), NVIDIA_VISIBLE_DEVICES=allotted)
    assert planned.env_set["CUDA_VISIBLE_DEVICES"] == "GPU-f,GPU-c"
    assert (planned.refused, planned.value(TP)) == (False, split)


def test_a_vllm_that_takes_no_uuids_gets_the_allotted_gpus_by_number():
    node = gpu_node(*EIGHT_H100S, version="0.20.0")
    planned = plan(node, model("qwen-72b"), NVIDIA_VISIBLE_DEVICES="GPU-f,GPU-c")
    assert planned.env_set["CUDA_VISIBLE_DEVICES"] == "5,2"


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
    planned = plan(gpu_node(*EIGHT_H100S), model("llama-8b"), *flags, **env)
    assert (planned.refused, "CUDA_VISIBLE_DEVICES" in planned.env_set) == (False, False)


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


def test_a_cuda_build_without_a_gpu_names_every_way_out():
    said = plan(gpu_node(), model()).refusal("gpu.none")
    assert all(way in said for way in ("--gpus", "nvidia.com/gpu", "vllm-openai-cpu"))


def test_gpus_that_nvml_cannot_show_do_not_stop_the_start():
    assert not plan(gpu_node() | {"gpus": "unknown"}, model()).refused


def test_a_variable_that_hides_every_gpu_is_named():
    planned = plan(gpu_node(gpu()), model(), CUDA_VISIBLE_DEVICES=3)
    assert "CUDA_VISIBLE_DEVICES=3" in planned.refusal("gpu.none")


def test_uuids_become_indices_only_where_vllm_cannot_read_them():
    def visible(version):
        node = gpu_node(gpu(uuid="GPU-aa"), gpu(uuid="GPU-bb"), version=version)
        return plan(node, model(), CUDA_VISIBLE_DEVICES="GPU-bb").env_set.get(
            "CUDA_VISIBLE_DEVICES"
        )

    assert (visible("0.11.2"), visible("0.27.1")) == ("1", None)


def test_a_mig_slice_is_renamed_only_where_it_is_alone():
    def planned(*uuids):
        node = gpu_node(*(gpu(uuid=uuid, mig=True) for uuid in uuids), version="0.20.1")
        return plan(node, model(), CUDA_VISIBLE_DEVICES="MIG-a")

    assert planned("MIG-a").env_set["CUDA_VISIBLE_DEVICES"] == "0"
    assert "gpu.mig" in planned("MIG-a").codes("warning")
    assert planned("MIG-a", "MIG-b").refusal("gpu.uuid")


def test_mixed_cards_warn_and_do_not_refuse():
    planned = plan(gpu_node(gpu("8Gi"), gpu("80Gi", "9.0")), model("llama-8b"), "-tp", 1)
    assert {"gpu.mixed", "memory.weights"} <= set(planned.codes("warning"))


@pytest.mark.parametrize(
    ("version", "flags", "threads"),
    [
        ("0.27.1", ["-tp", 2], "3"),
        ("0.27.1", ["-dp", 2, "--api-server-count", 4], "2"),
        ("0.27.1", ["-dp", 2, "-pp", 2], "1"),
        ("0.32.0", ["-tp", 2], None),
    ],
)
def test_threads_are_shared_among_workers_until_vllm_does_it_itself(version, flags, threads):
    planned = plan(gpu_node(*[gpu()] * 4, version=version), model("llama-8b"), *flags)
    assert planned.env_set.get("OMP_NUM_THREADS") == threads
    assert "threads.sized" in planned.codes()


def test_too_few_gpus_are_refused_unless_other_nodes_have_more():
    args = (gpu_node(NAMED_H100), model("llama-8b"), "-tp", 2)
    assert "nvidia.com/gpu: 2" in plan(*args).refusal("gpu.too-few")
    assert not plan(*args, "--nnodes", 2).refused
    assert not plan(*args, "--distributed-executor-backend", "ray").refused


@pytest.mark.parametrize("version", ["0.5.5", "0.8.5", "0.10.2", "0.11.0"])
@pytest.mark.parametrize("split", ["-tp 8 -pp 2", "-tp 16"])
def test_too_few_gpus_pass_where_vllm_turns_to_ray(version, split):
    planned = as_asked(
        gpu_node(*[H100_79GI] * 8, version=version), model("qwen-72b"), *split.split()
    )
    assert "Ray" in planned.said("gpu.too-few")


@pytest.mark.parametrize("version", ["0.11.1", "0.11.2", "0.32.0"])
def test_too_few_gpus_name_both_ways_to_other_nodes(version):
    planned = plan(
        gpu_node(*[H100_79GI] * 8, version=version), model("qwen-72b"), "-tp", 8, "-pp", 2
    )
    said = planned.refusal("gpu.too-few")
    assert all(part in said for part in ("has 8", "--distributed-executor-backend ray", "--nnodes"))


def test_equal_gpus_share_a_line_and_a_busy_one_has_its_own():
    cards = [gpu(free="22Gi")] * 7 + [gpu(free="9Gi")]
    first, second = plan(gpu_node(*cards), model("llama-8b"), "-tp", 8).said("gpu").splitlines()
    assert "GPUs 0 to 6" in first
    assert re.search("GPU 7.*9.00 GiB free", second)
