"""Test llama-server's steps as a whole."""

from lab.models import sparse_gguf
from support.planning import plan


def test_a_roomy_machine_without_limits_is_left_alone():
    host = {"cpu": {"visible": 8}, "memory": {"total": "256Gi"}, "llama_server": {"device": "cpu"}}
    assert plan(host, "-m", sparse_gguf("qwen3-0.6b")).argv[3:] == ()
