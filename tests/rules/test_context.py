"""Test the minimum context that a user may ask for."""

from support.models import model
from support.planning import gpu, gpu_node, plan


def test_a_minimum_context_refuses_a_shorter_one():
    planned = plan(gpu_node(gpu()), model("llama-8b"), PREFLIGHT_MIN_CONTEXT=100_000)
    assert "PREFLIGHT_MIN_CONTEXT is 100,000" in planned.refusal("context.minimum")
