"""Latent and recurrent layers are described from config.json."""

from support.checkpoints import described_checkpoint
from support.models import model


def test_latent_and_recurrent_layers():
    latent = described_checkpoint(model("deepseek")).layers[0]
    assert (latent.kv_heads, latent.key_dim + latent.value_dim) == (1, 512 + 64)
    assert [layer.recurrent for layer in described_checkpoint(model("hybrid-9b")).layers[:4]] == [
        True
    ] * 3 + [False]
