"""Test what is said of the machine, and the port that Knative expects."""

import pytest

from lab.models import sparse_gguf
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
