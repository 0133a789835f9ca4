"""Test the values that vLLM derives where the user set none."""

import pytest

from lab.oracle.compare import read
from support.cards import H100_79GI, h100s
from support.families import write_family
from support.models import write
from support.planning import gpu, gpu_node, plan, vllm_pod


@pytest.mark.parametrize("name", ["mamba", "mamba2", "falcon_mamba"])
def test_a_config_may_state_no_length(name, tmp_path):
    folder = write_family(tmp_path, name)
    assert not read(folder).lengths.stated
    planned = plan(h100s(), folder)
    assert (planned.value("--max-model-len"), planned.memory.context) == (None, 2048)


@pytest.mark.parametrize("machine", [gpu_node(H100_79GI), gpu_node(gpu("2Gi")), vllm_pod("2Gi")])
@pytest.mark.parametrize("model_type", ["falcon_mamba", "mamba2", "bloom", "other"])
def test_a_model_that_states_no_length_never_gets_auto(machine, model_type, tmp_path):
    folder = write(tmp_path, model_type=model_type, max_position_embeddings=None)
    assert plan(machine, folder).value("--max-model-len") != "auto"
    assert "context.beyond-model" not in plan(machine, folder, "--max-model-len", 65536).codes()
