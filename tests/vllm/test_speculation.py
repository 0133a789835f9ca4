"""Draft models and multi-token prediction layers."""

import json

import pytest

from entrypoint.util.units import GIB
from lab.oracle import additions
from lab.sparse_checkpoint import tensor_table, write_checkpoint
from support.models import SMOL, model
from support.planning import gpu, gpu_node, plan, vllm_pod

H100 = gpu_node(gpu("80Gi", "9.0"), version="0.32.0")
LAYER = 2 * 3 * 64 * 2  # the cache of one token in one of SmolLM2's layers


def speculating(target, *flags, machine=H100, **settings):
    config = json.dumps({"num_speculative_tokens": 3} | settings)
    return plan(machine, target, "--speculative-config", config, *flags)


def token_bytes(planned):
    return int(planned.said("memory").split(" bytes) a token")[0].split("(")[-1].replace(",", ""))


@pytest.mark.parametrize("addition", [a for a in additions.recorded() if not a.slots], ids=str)
def test_the_cache_and_the_drafter_are_what_vllm_built(addition, tmp_path):
    ratios = additions.ratios(addition, tmp_path)
    assert ratios["cache"] == pytest.approx(1, abs=0.01)
    assert ratios.get("drafter", 1) == pytest.approx(1, abs=0.1)


def test_a_draft_model_adds_its_weights_and_its_cache():
    plain, small = (plan(H100, model(name)) for name in ("llama-8b", "smol"))
    planned = speculating(model("llama-8b"), model=str(model()))
    assert planned.memory.weights == plain.memory.weights + small.memory.weights
    assert token_bytes(planned) == token_bytes(plain) + 30 * LAYER
    assert "memory.unsized" not in planned.codes()


@pytest.mark.parametrize(
    ("version", "flags"),
    [
        ("0.32.0", "--spec-model DRAFT --spec-tokens 3"),
        ("0.32.0", "-sc.model DRAFT -sc.num_speculative_tokens 3"),
        ("0.6.6", "--speculative-model DRAFT --num-speculative-tokens 3"),
    ],
)
def test_every_spelling_names_the_drafter(version, flags):
    words = flags.replace("DRAFT", str(model())).split()
    planned = plan(gpu_node(gpu(), version=version), model(), *words)
    assert token_bytes(planned) == 60 * LAYER


def test_an_eagle_head_in_the_speculators_format_is_read(tmp_path):
    layer = SMOL | {"num_hidden_layers": 1}
    config = {"speculators_model_type": "eagle3", "transformer_layer_config": layer}
    write_checkpoint(config, tmp_path, [("midlayer.mlp.weight", "BF16", 1000, 1000)], 1)
    (tmp_path / "tokenizer.json").unlink()
    planned = speculating(model(), method="eagle3", model=str(tmp_path))
    assert planned.memory.weights - plan(H100, model()).memory.weights == 2_000_000
    assert token_bytes(planned) == 31 * LAYER


def test_a_drafter_that_cannot_be_read_refuses_nothing(tmp_path):
    small_card = gpu_node(gpu("8Gi"))
    planned = speculating(model("llama-8b"), machine=small_card, model=str(tmp_path / "absent"))
    assert "is not sized" in planned.said("model.drafter")
    assert "--speculative-config is not sized" in planned.said("memory.unsized")
    assert not planned.refused


@pytest.mark.parametrize(
    ("prefix", "stated"), [("model.layers.30", {"num_nextn_predict_layers": 1}), ("mtp", {})]
)
def test_predicting_layers_count_only_where_they_draft(prefix, stated, tmp_path):
    own = [(f"{prefix}.{name}.weight", "BF16", 1000, 1000) for name in ("mlp", "embed_tokens")]
    write_checkpoint(SMOL | stated, tmp_path, tensor_table(SMOL, GIB // 4) + own, 1)
    plain = plan(H100, tmp_path)
    by_lookup, by_mtp = (speculating(tmp_path, method=method) for method in ("ngram", "mtp"))
    assert (by_lookup.memory, token_bytes(by_lookup)) == (plain.memory, 30 * LAYER)
    assert by_mtp.memory.weights - plain.memory.weights == 2_000_000  # the embedding is shared
    assert token_bytes(by_mtp) == 31 * LAYER


def test_on_cpu_a_drafter_takes_its_room_from_the_context():
    pod = vllm_pod("24Gi")
    planned = speculating(model("llama-8b"), machine=pod, model=str(model()))
    assert planned.memory.context < plan(pod, model("llama-8b")).memory.context
    assert planned.memory.total <= 24 * GIB
