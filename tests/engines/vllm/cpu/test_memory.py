"""Test what vLLM holds in host memory when it computes on the CPU."""

from support.cases import EMBEDDING_FLAGS
from support.models import write
from support.planning import plan, vllm_pod


def test_an_encoder_has_no_cache(tmp_path):
    folder = write(tmp_path, model_type="bert", architectures=["BertModel"])
    planned = plan(vllm_pod(), folder, *EMBEDDING_FLAGS)
    assert (planned.memory.kv_cache, planned.value("--runner")) == (0, "pooling")
    assert "--device" not in planned.argv
