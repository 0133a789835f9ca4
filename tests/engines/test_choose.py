"""The model's format chooses the engine."""

from support.locating import BOTH_ENGINES, gguf_at
from support.models import model
from support.planning import plan


def test_the_format_picks_the_engine(tmp_path):
    assert plan(BOTH_ENGINES, model()).engine == "vllm"
    assert plan(BOTH_ENGINES, gguf_at(tmp_path / "m.gguf").parent).engine == "llama-server"
