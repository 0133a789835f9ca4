"""Test what a GPU start holds in the host's memory."""

from support.cards import NAMED_H100
from support.models import model
from support.planning import gpu, gpu_node, plan


def test_lmcache_is_counted_for_each_rank():
    flags = ("--kv-transfer-config", '{"kv_connector":"LMCacheConnectorV1"}')
    node, env = gpu_node(NAMED_H100, NAMED_H100), {"LMCACHE_MAX_LOCAL_CPU_SIZE": 40}
    assert "memory.host" not in plan(node, model("llama-8b"), *flags, **env).codes()
    assert "80.00 GiB" in plan(node, model("llama-8b"), *flags, "-tp", 2, **env).refusal(
        "memory.host"
    )


def test_offload_is_checked_against_the_hosts_memory():
    node = gpu_node(gpu(), memory="16Gi")
    assert "memory.host" in plan(node, model("llama-8b"), "--cpu-offload-gb", 20).codes("warning")
    assert plan(node, model("llama-8b"), "--kv-offloading-size", 20).refusal("memory.host")
