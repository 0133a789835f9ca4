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


OFFLOADING = '{"kv_connector":"OffloadingConnector","kv_connector_extra_config":{%s}}'
SIXTEEN_GIB = '"cpu_bytes_to_use":17179869184'


@pytest.mark.parametrize(
    ("version", "flags", "level"),
    [
        ("0.32.0", f"--kv-transfer-config {OFFLOADING % SIXTEEN_GIB}", "error"),
        ("0.32.0", "--kv-offloading-size 8.5", "warning"),
        ("0.27.1", "--kv-offloading-size 16", "warning"),
        ("0.99.0", "--kv-offloading-size 16", "warning"),
        ("0.32.0", "--mm-processor-cache-type shm --mm-processor-cache-gb 9", "warning"),
        ("0.32.0", "--mm-processor-cache-type shm", None),
        ("0.32.0", "--kv-offloading-size 16 --kv-offloading-backend lmcache", None),
        ("0.16.0", "--kv-offloading-size 16", None),
    ],
)
def test_a_cache_in_shared_memory_must_fit_there(version, flags, level):
    node = gpu_node(NAMED_H100, version=version, shm="8Gi")
    planned = plan(node, model("gemma-4b"), *flags.split())
    levels = [finding.level for finding in planned.findings if finding.code == "shm.small"]
    assert levels == ([level] if level else [])
