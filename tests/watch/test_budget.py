"""What the watcher holds, and that the plan counts it."""

import subprocess
import sys

import pytest

from entrypoint.commands.watch.relay import KEPT_BYTES, Tail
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


def test_the_parent_imports_little_else_of_the_launcher():
    code = "import sys, entrypoint.commands.watch.parent; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    ours = sorted((name for name in modules if name.startswith("entrypoint.")), reverse=True)
    assert [name for name in ours if not name.startswith("entrypoint.commands.watch")] == [
        "entrypoint.machine.process_tree",
        "entrypoint.machine.kernel_files",
        "entrypoint.machine",
        "entrypoint.commands",
    ]


@pytest.mark.parametrize("piece", [b"a line\n" * 999, b"no line break" * 999])
def test_the_tail_is_bounded(piece):
    tail = Tail()
    for _ in range(1000):
        tail.add(1, piece)
    tail.add(1, b"the end")
    assert KEPT_BYTES <= len(tail.read()) < KEPT_BYTES * 5 // 4
    assert tail.read().endswith(b"the end")


def test_two_streams_do_not_cut_each_others_lines():
    tail = Tail()
    for stream, data in ((1, b"Value"), (2, b"INFO\n"), (1, b"Error\n")):
        tail.add(stream, data)
    assert tail.read().split() == [b"INFO", b"ValueError"]
