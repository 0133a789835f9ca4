"""A config.json is read with the defaults of its transformers class."""

from support.checkpoints import described_checkpoint
from support.models import model


def test_a_nested_config_leans_on_its_classs_defaults():
    layers = described_checkpoint(model("gemma-4b")).layers
    assert [layer.window for layer in layers[:6]] == [1024] * 5 + [None]
    assert (len(layers), layers[0].kv_heads, layers[0].key_dim) == (34, 4, 256)
