"""The weights on one GPU, from each form in which a checkpoint reaches us."""

import pytest

from entrypoint.engines.vllm.gpu.memory import weights_on_one_gpu
from entrypoint.engines.vllm.memory.weights import are_known, least_on_one_worker
from entrypoint.util.units import GIB
from lab import oracle
from lab.oracle.compare import draft_of, ratios, read
from lab.sparse_checkpoint import make_checkpoint
from support.families import tensor, vllms, write_family
from support.planning import gpu, gpu_node, plan

H200 = gpu("139.81Gi", "9.0", name="NVIDIA H200")
L40S = gpu("44.39Gi", "8.9", name="NVIDIA L40S")
MIXTURES = (
    "deepseek_v3",
    "glm4_moe",
    "gpt_oss",
    "granitemoehybrid",
    "jamba",
    "kimi_k2",
    "llama4_text",
    "mimo_v2_flash",
    "minimax_m2",
    "mixtral",
    "nemotron_h_super",
    "qwen3_next",
    "step3p5",
)
# The names that publishers give to what vLLM calls `experts.routed_experts`.
PUBLISHED_EXPERTS = {
    "deepseek_v3": "model.layers.{}.mlp.experts.7.up_proj.weight",
    "deepseek_v4": "layers.{}.ffn.experts.7.w1.weight",
    "gpt_oss": "model.layers.{}.mlp.experts.gate_up_proj_blocks",
    "granitemoe": "model.layers.{}.block_sparse_moe.input_linear.weight",
    "mistral_large_params": "layers.{}.experts.7.w1.weight",
    "nemotron_h": "backbone.layers.{}.mixer.experts.7.up_proj.weight",
    "step3p5": "model.layers.{}.moe.up_proj.weight",
}


def gib(folder, flags=""):
    return weights_on_one_gpu(draft_of(flags), read(folder)) / GIB


def worst_error_and_highest_floor(model, name):
    found = list(ratios(model, oracle.recorded()[name]))
    return max(abs(each.weights - 1) for each in found), max(each.least_weights for each in found)


@pytest.mark.parametrize("name", MIXTURES)
def test_experts_that_no_name_shows_are_derived_from_the_config(name, tmp_path):
    make_checkpoint(oracle.cases()[name].config, tmp_path, vllms(name)["weights"])
    error, floor = worst_error_and_highest_floor(read(tmp_path), name)
    assert error < 0.05
    assert floor <= 1


@pytest.mark.parametrize("name", [*MIXTURES, "deepseek_v4", "gemma2", "gemma4", "qwen3_vl_moe"])
def test_a_hub_model_is_sized_without_its_headers(name, tmp_path):
    folder = write_family(tmp_path, name)
    (folder / "model.safetensors").unlink()
    for shard in ("model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"):
        with (folder / shard).open("wb") as file:
            file.truncate(vllms(name)["weights"] // 2)
    error, floor = worst_error_and_highest_floor(read(folder, remote=True), name)
    assert error < 0.05
    assert 0.4 < floor <= 1


@pytest.mark.parametrize(("name", "published"), PUBLISHED_EXPERTS.items())
def test_experts_under_their_published_names(name, published, tmp_path):
    tensors = [
        (f"{published.format(own.split('.')[2])}{n}" if ".experts." in own else own, *rest)
        for n, (own, *rest) in enumerate(oracle.recorded()[name].tensors())
    ]
    model = read(oracle.cases()[name].write(tmp_path / name, tensors))
    draft, truth = draft_of("-dp 8 -ep"), vllms(name, "-dp 8 -ep")["weights"]
    assert weights_on_one_gpu(draft, model) == pytest.approx(truth, rel=0.02)
    assert 0.8 * truth < least_on_one_worker(draft, model) <= truth


def test_data_parallel_ranks_share_out_only_the_experts(tmp_path):
    step = plan(gpu_node(*[H200] * 4), write_family(tmp_path, "step3p5"), "-dp", 4, "-ep")
    assert not step.refused
    assert step.memory.weights == pytest.approx(vllms("step3p5", "-dp 4 -ep")["weights"], rel=0.02)
    h100s = gpu_node(*[gpu("100Gi", "9.0")] * 16)
    deepseek = plan(h100s, write_family(tmp_path, "deepseek_v3"), "-dp", 16, "-ep")
    assert deepseek.refusal("memory.weights")


@pytest.mark.parametrize(
    ("name", "unused", "loaded_with"),
    [
        ("deepseek_v3", "model.layers.61.mlp.experts.0.up_proj.weight", "mtp"),
        ("deepseek_v3", "model.layers.61.embed_tokens.weight", None),
        ("qwen3_5", "mtp.layers.0.mlp.up_proj.weight", "mtp"),
        ("llama_tied", "lm_head.weight", None),
    ],
)
def test_what_a_start_does_not_load_is_not_counted(name, unused, loaded_with, tmp_path):
    folder, truth = (
        write_family(tmp_path, name, [tensor(unused, 100)]),
        vllms(name)["weights"] / GIB,
    )
    assert gib(folder) == pytest.approx(truth, abs=0.01)
    speculating = gib(folder, '--speculative-config {"method":"mtp"}')
    assert speculating == pytest.approx(truth + (100 if loaded_with else 0), abs=0.01)


@pytest.mark.parametrize(
    "optional",
    [
        "vision_tower.encoder.layers.0.mlp.fc1.weight",
        "model.audio_tower.layers.0.weight",
        "lm_head.bias",
        "model.layers.32.mlp.up_proj.weight",
        "model.layers.0.mlp.up_proj.qzeros",
        "something.new.weight",
    ],
)
def test_no_start_is_refused_for_weights_that_it_may_leave_out(optional, tmp_path):
    planned = plan(gpu_node(L40S), write_family(tmp_path, "llama", [tensor(optional, 100)]))
    assert (planned.refused, planned.codes("warning")) == (False, ["memory.weights"])


def test_the_same_weights_in_a_layer_are_refused(tmp_path):
    folder = write_family(tmp_path, "llama", [tensor("model.layers.31.mlp.more.weight", 100)])
    assert plan(gpu_node(L40S), folder).refusal("memory.weights")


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
        (  # 20 million rows of 1,280, under a name that does not show it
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
        ("qwen2", {"quantization_config": {"quant_method": "fp8"}}, "", False),  # stored plain
    ],
)
def test_a_quantised_checkpoint_is_known_as_it_is_stored(name, changes, flags, known, tmp_path):
    model = read(write_family(tmp_path, name, **changes))
    assert are_known(draft_of(flags), model).yes == known
