"""Test a start of llama-server as a router."""

from lab.models import sparse_gguf
from support.planning import llama_pod, plan


def test_a_router_gets_no_model_and_no_flag_of_a_models(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.gguf").symlink_to(sparse_gguf("llama-3.2-1b"))
    planned = plan(llama_pod("4Gi"), "--models-dir", tmp_path)
    assert planned.argv[3:] == ()
    assert "2 routed" in planned.said("memory.router")
