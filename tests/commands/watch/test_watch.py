"""A plan counts the memory that the watcher holds."""

from entrypoint.util.units import MIB
from lab.models import sparse_gguf
from support.models import model
from support.planning import gpu, gpu_node, llama_pod, plan, vllm_pod


def test_the_hosts_budget_counts_the_watcher():
    for start in ((llama_pod("64Gi"), "-m", sparse_gguf("qwen2")), (vllm_pod("64Gi"), model())):
        alone, watched = plan(*start).memory, plan(*start, PREFLIGHT_WATCH=1).memory
        assert watched.overhead - alone.overhead == 15 * MIB
        assert ("watcher 15 MiB" in str(watched), "watcher" in str(alone)) == (True, False)


def test_a_gpus_budget_does_not():
    start = (gpu_node(gpu()), model())
    alone, watched = plan(*start).memory, plan(*start, PREFLIGHT_WATCH=1).memory
    assert (watched.total, watched.host) == (alone.total, alone.host + 15 * MIB)
