"""Test the weights that a start puts on one worker, and when they are unknown."""

import pytest

from entrypoint.engines.vllm.memory.weights import are_known, least_on_one_worker
from entrypoint.util.units import GIB
from lab.oracle.compare import draft_of, read
from support.cards import L40S
from support.families import tensor, vllms, write_family
from support.planning import gpu, gpu_node, plan
from support.weights import gib

H200 = gpu("139.81Gi", "9.0", name="NVIDIA H200")


def test_data_parallel_ranks_share_out_only_the_experts(tmp_path):
    step = plan(gpu_node(*[H200] * 4), write_family(tmp_path, "step3p5"), "-dp", 4, "-ep")
    assert not step.refused
    assert step.memory.weights == pytest.approx(vllms("step3p5", "-dp 4 -ep")["weights"], rel=0.02)
    h100s = gpu_node(*[gpu("100Gi", "9.0")] * 16)
    deepseek = plan(h100s, write_family(tmp_path, "deepseek_v3"), "-dp", 16, "-ep")
    assert deepseek.refusal("memory.weights")


@pytest.mark.parametrize(
    "flags", ["--language-model-only", '--limit-mm-per-prompt {"image":0,"video":0}']
)
def test_towers_that_take_no_input_are_not_loaded(flags, tmp_path):
    truth = vllms("qwen2_5_vl", "--language-model-only")["weights"] / GIB
    assert gib(write_family(tmp_path, "qwen2_5_vl"), flags) == pytest.approx(truth, rel=0.01)


@pytest.mark.parametrize(
    ("changes", "table"),
    [
        ({"ple_layer_ids": [1]}, "model.layers.1.ple.ple_embedding.ngram_embedding.shard_0.weight"),
        ({"engram_layer_ids": [1]}, "layers.1.engram.embed.weight"),
        (  # This table has 20 million rows of 1,280, and its name does not show what it is.
            {"ple_layer_ids": [1], "ple_embed_dim": 1280},
            "model.layers.1.table.weight",
        ),
    ],
)
def test_ngram_tables_stay_on_the_host(changes, table, tmp_path):
    folder = write_family(tmp_path, "qwen3_next", [tensor(table, 48)], **changes)
    rest = vllms("qwen3_next")["weights"] / GIB

    def planned(version, *flags):
        return plan(gpu_node(gpu("280Gi", "9.0"), version=version, memory="32Gi"), folder, *flags)

    assert planned("0.32.0").memory.weights / GIB == pytest.approx(rest, rel=0.01)
    assert "n-gram tables" in planned("0.32.0").said("memory.host")
    for on_gpu in (
        planned("0.29.0"),
        planned("0.32.0", "--engram-config", '{"cpu_offload":false}'),
    ):
        assert on_gpu.memory.weights / GIB == pytest.approx(rest + 48, rel=0.01)


@pytest.mark.parametrize(
    "method", ["fp8", "fp8_per_tensor", "fp8_per_block", "fp8_per_channel", "mxfp8", "bitsandbytes"]
)
def test_a_model_that_is_quantised_on_loading_keeps_to_one_gpu(method, tmp_path):
    folder, node = write_family(tmp_path, "qwen3"), gpu_node(L40S, L40S, version="0.32.0")
    planned = plan(node, folder, "--quantization", method)
    assert (planned.refused, planned.value("--tensor-parallel-size")) == (False, None)
    assert planned.memory.weights < 0.55 * vllms("qwen3")["weights"]
    assert plan(node, folder).value("--tensor-parallel-size") == "2"


@pytest.mark.parametrize("method", ["experts_int8", "int8_per_channel_weight_only"])
def test_some_methods_quantise_only_experts(method, tmp_path):
    dense, sparse = write_family(tmp_path, "qwen3"), write_family(tmp_path, "qwen3_moe")
    assert gib(dense, f"-q {method}") == gib(dense)
    assert gib(sparse, f"-q {method}") / gib(sparse) == pytest.approx(0.52, abs=0.01)


@pytest.mark.parametrize(
    "flags",
    [
        "--quantization torchao",
        "--quantization online",
        "--load-format ipc_cache",
        "--load-format modelexpress",
        "--load-format a_plugins_own",
        "--mm-encoder-only",
        "--cpu-offload-gb 1",
        "--offload-group-size 8",
    ],
)
def test_weights_that_we_do_not_follow_are_unknown_and_never_refused_or_spread(flags, tmp_path):
    folder = write_family(tmp_path, "qwen3_vl")
    model, draft = read(folder, flags), draft_of(flags)
    planned = plan(gpu_node(gpu(), gpu(), version="0.32.0"), folder, *flags.split())
    assert (planned.refused, planned.value("--tensor-parallel-size")) == (False, None)
    assert are_known(draft_of("--cpu-offload-gb 0"), read(folder)).yes
    assert (are_known(draft, model).answer, least_on_one_worker(draft, model)) == (None, 0)


@pytest.mark.parametrize("flags", ["--load-format ipc_cache", "--mm-encoder-only"])
def test_a_start_that_loads_few_weights_is_not_warned_of_them(flags, tmp_path):
    node = gpu_node(gpu("40Gi"), version="0.32.0")
    planned = plan(node, write_family(tmp_path, "qwen3_vl"), *flags.split())
    assert "memory.weights" not in planned.codes()
    assert planned.memory.weights < 2 * GIB


@pytest.mark.parametrize(
    ("name", "changes", "flags", "known"),
    [
        ("qwen2_awq", {}, "-q awq_marlin", True),
        ("qwen2_awq", {}, "-q fp8_per_tensor", False),
        ("qwen2_awq", {"quantization_config": {"quant_method": "new"}}, "", False),
        ("qwen2", {"quantization_config": {"quant_method": "fp8"}}, "", False),  # It is unpacked.
    ],
)
def test_a_quantised_checkpoint_is_known_as_it_is_stored(name, changes, flags, known, tmp_path):
    model = read(write_family(tmp_path, name, **changes))
    assert are_known(draft_of(flags), model).yes == known
