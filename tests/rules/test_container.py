"""Test the report on the machine, and what the platform sets or expects."""

import pytest

from lab.models import sparse_gguf
from support.cards import L4_NODE
from support.models import model
from support.planning import gpu, llama_pod, plan, vllm_pod


def test_a_card_is_sized_on_a_host_of_unknown_memory():
    planned = plan({"gpus": [gpu()], "vllm": {"device": "cuda"}}, model())
    assert planned.said("machine").endswith("host memory unknown")
    assert "not sized" in plan({"vllm": {"device": "cpu"}}, model()).said("machine")


@pytest.mark.parametrize("engine", ["vllm", "llama-server"])
@pytest.mark.parametrize(
    ("env", "port"),
    [
        ({}, None),
        ({"PORT": "9000"}, None),
        ({"K_SERVICE": "chat"}, None),
        ({"K_SERVICE": "chat", "PORT": "tcp://10.0.0.1:80"}, None),
        ({"K_SERVICE": "chat", "PORT": "8000"}, "8000"),
        ({"K_SERVICE": "chat", "PORT": "8080"}, "8080"),
    ],
)
def test_under_kserve_a_port_moves_only_to_knatives_own(engine, env, port):
    start = (vllm_pod(), model()) if engine == "vllm" else (llama_pod(), sparse_gguf("gemma2"))
    planned = plan(*start, INFERENCE_SERVICE_NAME="chat", **env)
    assert planned.value("--port") == port
    assert planned.codes("warning", "error") == []


def test_a_start_with_a_service_link_is_forecast_to_fail():
    """vLLM 0.32's get_vllm_port raises ValueError where VLLM_PORT is a URI."""
    assert plan(L4_NODE, model(), VLLM_PORT=5000).as_asked.outcome == "fits"
    linked = plan(L4_NODE, model(), VLLM_PORT="tcp://10.0.0.1:8000")
    assert linked.as_asked.outcome == "fails"
    assert linked.as_asked.cause.code == "env.service-link"
    assert (linked.refused, linked.env_unset) == (False, ("VLLM_PORT",))
