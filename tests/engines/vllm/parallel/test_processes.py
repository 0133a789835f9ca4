"""Test the threads and the shared memory that vLLM's processes need."""

import pytest

from support.cards import NAMED_H100
from support.models import model
from support.planning import gpu_node, plan, vllm_pod


def test_thread_pools_that_follow_the_host_warn():
    pod = vllm_pod(cpu={"visible": 172, "limit": 6, "max_threads": 1024})
    planned = plan(pod, model(), "--structured-outputs-config.backend", "xgrammar")
    assert {"threads.capped", "threads.grammar-pool"} <= set(planned.codes("warning"))


@pytest.mark.parametrize(("platform", "fix"), [("docker", "--shm-size"), ("kserve", "emptyDir")])
def test_several_workers_need_shared_memory(platform, fix):
    node = gpu_node(NAMED_H100, NAMED_H100, shm="64Mi") | {"platform": platform}
    assert fix in plan(node, model("llama-8b"), "-tp", 2).refusal("shm.small")
    assert not plan(node, model("llama-8b")).refused
