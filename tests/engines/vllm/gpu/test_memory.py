"""Test the prediction of what vLLM holds on its fullest GPU."""

import pytest

from entrypoint.util.units import GIB
from lab.working_starts import replay
from support.logged_starts import LOGGED
from support.models import model
from support.planning import gpu, gpu_node, plan


def test_an_extensible_cache_is_left_alone():
    planned = plan(gpu_node(gpu("80Gi", "9.0", "79Gi"), version="0.35.0"), model("llama-8b"))
    assert planned.argv[3:] == ()
    assert planned.memory.kv_cache > 58 * GIB


@pytest.mark.parametrize("name", ["log35-gpt-oss-20b", "log8-gemma-4-26b-a4b-it"])
def test_what_vllm_adds_to_the_checkpoint_is_counted(name):
    """Padded experts add 0.9 GiB to gpt-oss, and rotary tables add 0.4 GiB to Gemma 4."""
    start = LOGGED[name]
    planned = replay(start.row, start.shape).plan.memory
    loaded = planned.weights + planned.overheads["tables and padding"]
    assert loaded / GIB == pytest.approx(start.weights_gib, abs=0.1)
