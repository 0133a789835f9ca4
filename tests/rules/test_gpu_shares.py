"""Test which GPUs belong to a container, and what share of each."""

import pytest

from entrypoint.util.units import GIB
from support.cards import IDLE_H100, newest_node
from support.llama import BY_HAND, offloaded
from support.models import model
from support.option_names import FRACTION, HAMI, MPS, TP
from support.planning import gpu, gpu_node, plan


@pytest.mark.parametrize("free", ["8Gi", "6Gi"])
def test_hamis_limit_is_the_cards_size_even_where_the_reserve_was_taken_off(free):
    planned = plan(gpu_node(gpu("7.54Gi", free=free)), model(), CUDA_DEVICE_MEMORY_LIMIT_0="8192m")
    assert planned.memory.limit == 8 * GIB


def test_a_pod_that_sees_the_whole_host_was_allotted_nothing():
    node, name = newest_node(*[IDLE_H100] * 4), model("qwen-72b")
    assert plan(node, name, NVIDIA_VISIBLE_DEVICES="all").value(TP) == "2"
    chosen = {"NVIDIA_VISIBLE_DEVICES": "all", "CUDA_VISIBLE_DEVICES": "0,1,2,3"}
    assert plan(node, name, **chosen).value(TP) == "4"
    in_docker = node | {"platform": "docker"}  # Docker shows no GPU unless it is given `--gpus`.
    assert plan(in_docker, name, NVIDIA_VISIBLE_DEVICES="all").value(TP) == "4"
    on_gke = node | {"cuda": {"plugin_mounted": True}}
    assert plan(on_gke, name, NVIDIA_VISIBLE_DEVICES="all").value(TP) == "4"


@pytest.mark.parametrize(
    "card", [IDLE_H100, gpu("24Gi", "9.0", free="24Gi")], ids=["whole", "hooked"]
)
def test_under_hami_the_limit_is_the_whole_card_so_no_fraction_is_added(card):
    planned = plan(gpu_node(card), model("llama-8b"), **{HAMI: "24576m"})
    assert (planned.value(FRACTION), planned.memory.limit) == (None, 24 * GIB)


@pytest.mark.parametrize("env", [{HAMI: "0"}, {HAMI: "lots"}, {MPS: "0="}, {MPS: "8G"}], ids=str)
def test_a_limit_that_its_owner_would_not_read_is_none(env):
    bare = plan(gpu_node(IDLE_H100), model("llama-8b"))
    assert plan(gpu_node(IDLE_H100), model("llama-8b"), **env).memory == bare.memory


@pytest.mark.parametrize("fit", [[], BY_HAND], ids=str)
@pytest.mark.parametrize("env", [{MPS: "0=8G"}, {HAMI: "8g"}], ids=str)
def test_llama_server_keeps_to_mps_and_hami(env, fit):
    assert 6 * GIB < offloaded("llama-3.1-8b", "24Gi", flags=fit, **env).memory.total < 8 * GIB


def test_layers_that_the_user_places_beyond_the_share_warn():
    flags = ["-ngl", 99, "-c", 65536]
    planned = offloaded("llama-3.1-8b", "24Gi", flags=flags, PREFLIGHT_GPU_MEMORY="8Gi")
    assert planned.codes("warning", "error") == ["memory.share"]


def test_a_fraction_in_num_gpus_holds_for_both_engines_and_the_tighter_share_wins(tmp_path):
    (file := tmp_path / "model.yaml").write_text("{num_gpus: 0.5, loader: llama_server}")
    llama = offloaded("llama-3.1-8b", "16Gi", "16Gi", PREFLIGHT_CONFIG=file)
    assert (llama.value("--device"), llama.refused) == ("CUDA0", False)
    assert 6 * GIB < llama.memory.total < 8 * GIB
    file.write_text("num_gpus: 0.5")
    for share, most in (("24Gi", 0.3), ("60Gi", 0.5)):
        env = {"PREFLIGHT_CONFIG": file, "PREFLIGHT_GPU_MEMORY": share}
        fraction = float(plan(gpu_node(IDLE_H100), model("llama-8b"), **env).value(FRACTION))
        # CUDA's context and the graphs take memory beyond the fraction.
        assert most - 0.02 < fraction < most
