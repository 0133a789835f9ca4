"""Test how much memory a start may count on."""

from lab.models import sparse_gguf
from support.models import model
from support.planning import llama_pod, plan, vllm_pod


def test_memory_high_bounds_the_plan_as_a_limit_does():
    def budget(**memory):
        return plan(vllm_pod() | {"memory": memory}, model()).memory.limit

    assert budget(limit="8Gi", high="3Gi") == budget(limit="3Gi") == 3 * 2**30


def test_memory_that_others_use_and_a_cap_both_shrink_the_budget():
    pod, model = llama_pod("4Gi"), sparse_gguf("llama-3.2-1b")
    whole = plan(pod, "-m", model).memory.context
    capped = plan(pod, "-m", model, PREFLIGHT_MEMORY="2Gi").memory.context
    pod["memory"]["used"] = "2Gi"
    assert plan(pod, "-m", model).memory.context == capped < whole
