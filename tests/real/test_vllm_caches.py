"""The real vLLM with no bytecode, as a nameless UID with a read-only root."""

import contextlib
import os

import psutil
import pytest

from lab import traffic
from lab.home import locked
from lab.models import CHAT, checkpoint
from lab.pod import GIB, Pod, evict
from lab.server import engine_env, free_port, running
from lab.vllm import LOOPBACK_ONLY, without_bytecode
from lab.volumes import volume
from support.vllm import OPENSHIFT_UID, survives_long_prompts

pytestmark = pytest.mark.vllm


@pytest.fixture
def replica(public_launcher):
    """Each has its own /tmp, and all share one cache volume."""

    @contextlib.contextmanager
    def start(memory, cpus):
        port = free_port()
        env = engine_env(without_bytecode(), HOME="/", PREFLIGHT_CACHE=str(cache), **LOOPBACK_ONLY)
        argv = [public_launcher, checkpoint(CHAT), "--host", "127.0.0.1", "--port", str(port)]
        with volume() as tmp:
            pod = Pod(memory, cpus, uid=OPENSHIFT_UID, mounts=(tmp, cache))
            with running(argv, env, port, pod, deadline=600) as server:
                yield server

    with volume() as cache, locked("engine"):
        evict([without_bytecode(), checkpoint(CHAT)])
        start.cache = cache
        yield start


def test_two_pods_start_at_once_on_an_empty_volume(replica):
    with replica(2 * GIB, 1) as small, replica(4 * GIB, 1) as larger:
        for server in (small, larger):
            server.wait_healthy()
            assert "Paris" in traffic.chat(server)
            assert "Traceback" not in server.log
        assert "of the weights are read" in larger.log
        left = [psutil.Process(pid).name() for pid in larger.cgroups.pids()]
        assert "llm-entrypoint" not in left
    assert len(list(replica.cache.rglob("arg_utils.*.pyc"))) == 1
    assert len(list(replica.cache.rglob("modelinfos/*Llama*.json"))) == 1


@pytest.mark.slow
def test_the_smallest_pod_serves_from_a_volume_with_half_written_entries(replica):
    with replica(2 * GIB, 1) as server:
        server.wait_healthy()
        assert survives_long_prompts(server, 600)
    for pattern in ("arg_utils.*.pyc", "modelinfos/*.json"):
        os.truncate(next(replica.cache.rglob(pattern)), 200)
    with replica(2 * GIB, 1) as server:
        server.wait_healthy()
        assert "Paris" in traffic.chat(server)
