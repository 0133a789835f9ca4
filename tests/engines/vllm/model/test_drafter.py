"""Test how a draft model is read."""

from lab.sparse_checkpoint import write_checkpoint
from support.models import SMOL, model
from support.planning import gpu, gpu_node, plan
from support.speculation import H100_NODE, LAYER, speculating, token_bytes


def test_an_eagle_head_in_the_speculators_format_is_read(tmp_path):
    layer = SMOL | {"num_hidden_layers": 1}
    config = {"speculators_model_type": "eagle3", "transformer_layer_config": layer}
    write_checkpoint(config, tmp_path, [("midlayer.mlp.weight", "BF16", 1000, 1000)], 1)
    (tmp_path / "tokenizer.json").unlink()
    planned = speculating(model(), method="eagle3", model=str(tmp_path))
    assert planned.memory.weights - plan(H100_NODE, model()).memory.weights == 2_000_000
    assert token_bytes(planned) == 31 * LAYER


def test_a_drafter_that_cannot_be_read_refuses_nothing(tmp_path):
    small_card = gpu_node(gpu("8Gi"))
    planned = speculating(model("llama-8b"), machine=small_card, model=str(tmp_path / "absent"))
    assert "is not sized" in planned.said("model.drafter")
    assert "--speculative-config is not estimated" in planned.said("memory.unsized")
    assert not planned.refused
