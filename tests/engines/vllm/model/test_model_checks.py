"""Test the checks of a start against the model that was read."""

import pytest

from lab.sparse_checkpoint import write_checkpoint
from support.cases import EMBEDDING_FLAGS
from support.models import SMOL
from support.planning import plan, vllm_pod


@pytest.mark.parametrize(("version", "warns"), [("0.6.4.post1", True), ("0.32.0", False)])
def test_tensor_names_without_their_prefix_warn_where_they_do_not_load(version, warns, tmp_path):
    config = SMOL | {"model_type": "qwen2", "architectures": ["Qwen2Model"]}
    write_checkpoint(config, tmp_path, [("embed_tokens.weight", "BF16", 49152, 576)], 1)
    planned = plan(vllm_pod(version=version), tmp_path, *EMBEDDING_FLAGS)
    assert ("model.tensor-names" in planned.codes("warning")) == warns
    assert planned.memory.kv_cache > 0
