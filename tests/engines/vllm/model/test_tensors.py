"""Test how a checkpoint's tensors are sorted into the parts that a start loads."""

import pytest

from entrypoint.engines.vllm.gpu.memory import weights_on_one_gpu
from entrypoint.engines.vllm.memory.weights import least_on_one_worker
from entrypoint.util.units import GIB
from lab import oracle
from lab.oracle.compare import draft_of, read
from lab.sparse_checkpoint import make_checkpoint
from support.cards import L40S
from support.families import tensor, vllms, write_family
from support.planning import gpu, gpu_node, plan
from support.weights import MIXTURES, gib, worst_error_and_highest_floor


def test_a_second_copy_of_the_weights_counts_once(tmp_path):
    folder = write_family(tmp_path, "llama")
    (folder / "model.fp16.safetensors").symlink_to("model.safetensors")
    planned = plan(gpu_node(gpu()), folder)
    assert (planned.refused, planned.memory.weights) == (False, vllms("llama")["weights"])


# Publishers give these names to what vLLM calls `experts.routed_experts`.
PUBLISHED_EXPERTS = {
    "deepseek_v3": "model.layers.{}.mlp.experts.7.up_proj.weight",
    "deepseek_v4": "layers.{}.ffn.experts.7.w1.weight",
    "gpt_oss": "model.layers.{}.mlp.experts.gate_up_proj_blocks",
    "granitemoe": "model.layers.{}.block_sparse_moe.input_linear.weight",
    "mistral_large_params": "layers.{}.experts.7.w1.weight",
    "nemotron_h": "backbone.layers.{}.mixer.experts.7.up_proj.weight",
    "step3p5": "model.layers.{}.moe.up_proj.weight",
}


@pytest.mark.parametrize("name", MIXTURES)
def test_experts_that_no_name_shows_are_derived_from_the_config(name, tmp_path):
    make_checkpoint(oracle.cases()[name].config, tmp_path, vllms(name)["weights"])
    error, floor = worst_error_and_highest_floor(read(tmp_path), name)
    assert error < 0.05
    assert floor <= 1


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
