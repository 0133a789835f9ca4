"""Test the values that vLLM derives where the user set none."""

import pytest

from lab.oracle.compare import read
from support.cards import H100_79GI, h100s
from support.families import write_family
from support.models import model, write
from support.planning import gpu, gpu_node, plan, vllm_pod
from support.vllm_releases import NEXT_VERSION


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


@pytest.mark.parametrize(
    ("version", "flags", "is_refused"),
    [
        ("0.35.0", "--enable-tower-connector-lora", True),
        ("0.36.0", "--enable-tower-connector-lora", False),
        ("0.36.0", "--enable-tower-connector-lora --no-enable-lora", True),
        ("0.36.0", "", True),
        (NEXT_VERSION, "--enable-tower-connector-lora", False),
    ],
)
def test_lora_for_the_towers_turns_lora_on(version, flags, is_refused):
    """vLLM 0.36 does this in EngineArgs.__post_init__."""
    words = [model(), "--lora-modules", "a=/adapter", *flags.split()]
    planned = plan(gpu_node(H100_79GI, version=version), *words)
    assert ("args.conflict" in planned.codes()) == is_refused


@pytest.mark.parametrize(
    ("flags", "is_refused"),
    [
        ('--model-share-config {"peers":["peer:29600"]}', False),
        ("--load-format model_share --model-share-config.peers peer:29600", False),
        ("--model-share-config.peers peer:29600", False),
        ('--model-share-config {"fallback":true}', True),
        ("--load-format safetensors --model-share-config.peers peer:29600", True),
    ],
)
def test_weights_that_come_from_a_peer_need_no_files(flags, is_refused, tmp_path):
    """vLLM 0.36 chooses the loader in VllmConfig.__post_init__."""
    for shard in write(tmp_path).glob("*.safetensors*"):
        shard.unlink()
    planned = plan(gpu_node(H100_79GI, version="0.36.0"), tmp_path, *flags.split())
    assert bool(planned.codes("warning", "error")) == planned.refused == is_refused


@pytest.mark.parametrize(("version", "length"), [("0.35.0", 8192), ("0.36.0", 4096)])
def test_proportional_rope_no_longer_multiplies_the_length(version, length, tmp_path):
    """The lengths follow _get_and_verify_max_len in each release."""
    rope = {"rope_type": "proportional", "factor": 2.0}
    folder = write(tmp_path, max_position_embeddings=4096, rope_scaling=rope)
    assert plan(gpu_node(H100_79GI, version=version), folder).memory.context == length
