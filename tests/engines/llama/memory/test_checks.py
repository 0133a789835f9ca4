"""Test the warnings and refusals about llama-server's memory and context."""

from entrypoint.util.units import MIB
from support.llama import offloaded, sized
from support.llama_plans import plan_with_flags
from support.planning import gpu, llama_pod


def test_wsl_can_allocate_beyond_the_card():
    flags = ["-ngl", 99, "-c", 512]
    assert offloaded("llama-3.1-8b", "4Gi", flags=flags).refusal("memory.gpu")
    lent = offloaded("llama-3.1-8b", "4Gi", flags=flags, server={"wsl": True})
    assert lent.codes("warning", "error") == ["memory.gpu"]
    assert not lent.refused


def test_a_neighbours_share_of_the_gpu_is_named():
    node = llama_pod("32Gi", gpus=[gpu(free="1Gi")], llama_server={"device": "cuda"})
    assert "other processes hold" in plan_with_flags("-ngl 99 -c 8192", node).said("memory.gpu")


def test_the_host_is_checked_though_every_layer_is_on_the_gpu():
    assert int(offloaded("llama-3.1-8b", "80Gi", memory="6G").value("--cache-ram")) < 8192
    assert "memory.tight" in offloaded("llama-3.1-8b", "80Gi", memory="512Mi").codes("warning")


def test_layers_that_cannot_fit_are_refused():
    assert offloaded("qwen3-30b-a3b", "8Gi", flags=["-ngl", 99, "--n-cpu-moe", 0]).refusal(
        "memory.gpu"
    )


def test_a_gpu_refusal_is_about_the_context_only_if_a_smaller_one_fits():
    def about(card):
        planned = offloaded("llama-3.1-8b", card, flags=["-ngl", 99, "-c", 131072])
        return next(each.about for each in planned.findings if each.code == "memory.gpu")

    assert about("12Gi") == ("--ctx-size", "--n-gpu-layers")
    assert about("4Gi") == ("--n-gpu-layers",)


def test_a_cache_that_cannot_fit_is_refused_with_a_context_that_does():
    planned = sized("llama-3.2-1b", "2Gi", "-c", 131072)
    assert "4.00 GiB" in planned.refusal("memory.kv-cache")
    assert planned.memory.kv_cache == 4096 * MIB


def test_mapped_weights_above_the_limit_only_warn():
    assert sized("llama-3.1-8b", "2Gi").codes("warning", "error") == ["memory.weights"]
    assert sized("llama-3.1-8b", "2Gi", "--no-mmap").refusal("memory.kv-cache")


def test_a_context_beyond_the_trained_one_warns():
    assert "context.beyond-model" in sized("qwen3-0.6b", "64Gi", "-c", 262144).codes("warning")


def test_a_refusal_for_size_names_a_number_of_cards_that_would_do():
    flags = ["-ngl", 99, "-c", 4096]
    assert "3 such GPUs" in offloaded("qwen3-30b-a3b", "8Gi", flags=flags).refusal("memory.gpu")
    assert offloaded("qwen3-30b-a3b", *["8Gi"] * 3, flags=flags).codes("warning", "error") == []
