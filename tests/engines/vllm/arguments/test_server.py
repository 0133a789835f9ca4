"""Test the name and the port under which vLLM serves."""

from support.models import model
from support.planning import plan, vllm_pod


def test_kserve_gets_the_name_that_it_expects():
    planned = plan(vllm_pod(), model(), INFERENCE_SERVICE_NAME="chat")
    assert planned.value("--served-model-name") == "chat"
    given = plan(vllm_pod(), model(), "--port=9", "--model_name=a", INFERENCE_SERVICE_NAME="chat")
    assert (given.value("--served-model-name"), given.value("--port")) == ("a", None)
