"""A model's length follows from its RoPE scaling, as vLLM derives it."""

import pytest

from support.files import edit_config
from support.models import write
from support.planning import gpu, gpu_node, plan


@pytest.mark.parametrize(
    ("rope", "version", "length"),
    [
        ({"rope_type": "linear", "factor": 2}, "0.32.0", 16384),
        ({"rope_type": "llama3", "factor": 8}, "0.32.0", 8192),
        ({"type": "yarn", "factor": 4, "original_max_position_embeddings": 8192}, "0.27.1", 32768),
        ({"type": "yarn", "factor": 4, "original_max_position_embeddings": 8192}, "0.32.0", 8192),
        ({"type": "longrope", "original_max_position_embeddings": 4096}, "0.32.0", 4096),
    ],
)
def test_the_length_that_vllm_derives(tmp_path, rope, version, length):
    folder = edit_config(write(tmp_path), rope_scaling=rope)
    assert plan(gpu_node(gpu(), version=version), folder).memory.context == length
