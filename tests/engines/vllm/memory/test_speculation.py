"""Test the memory that draft models and multi-token prediction layers add."""

import pytest

from entrypoint.util.units import GIB
from lab.oracle import additions
from lab.sparse_checkpoint import tensor_table, write_checkpoint
from support.models import SMOL, model
from support.planning import gpu, gpu_node, plan, vllm_pod
from support.speculation import H100_NODE, LAYER, speculating, token_bytes


@pytest.mark.parametrize("addition", [a for a in additions.recorded() if not a.slots], ids=str)
def test_the_cache_and_the_drafter_are_what_vllm_built(addition, tmp_path):
    ratios = additions.ratios(addition, tmp_path)
    assert ratios["cache"] == pytest.approx(1, abs=0.01)
    assert ratios.get("drafter", 1) == pytest.approx(1, abs=0.1)


def test_a_draft_model_adds_its_weights_and_its_cache():
    plain, small = (plan(H100_NODE, model(name)) for name in ("llama-8b", "smol"))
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


@pytest.mark.parametrize(
    ("prefix", "stated"), [("model.layers.30", {"num_nextn_predict_layers": 1}), ("mtp", {})]
)
def test_predicting_layers_count_only_where_they_draft(prefix, stated, tmp_path):
    own = [(f"{prefix}.{name}.weight", "BF16", 1000, 1000) for name in ("mlp", "embed_tokens")]
    write_checkpoint(SMOL | stated, tmp_path, tensor_table(SMOL, GIB // 4) + own, 1)
    plain = plan(H100_NODE, tmp_path)
    by_lookup, by_mtp = (speculating(tmp_path, method=method) for method in ("ngram", "mtp"))
    assert (by_lookup.memory, token_bytes(by_lookup)) == (plain.memory, 30 * LAYER)
    assert by_mtp.memory.weights - plain.memory.weights == 2_000_000  # The embedding is shared.
    assert token_bytes(by_mtp) == 31 * LAYER


def test_on_cpu_a_drafter_takes_its_room_from_the_context():
    pod = vllm_pod("24Gi")
    planned = speculating(model("llama-8b"), machine=pod, model=str(model()))
    assert planned.memory.context < plan(pod, model("llama-8b")).memory.context
    assert planned.memory.total <= 24 * GIB
