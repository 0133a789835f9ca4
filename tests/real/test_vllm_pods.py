"""The real vLLM, cold, in real cgroups, with Docker's 64 MiB of /dev/shm."""

from dataclasses import replace

import pytest

from lab import traffic
from lab.models import CHAT, EMBEDDER, RERANKER, checkpoint, hub_access
from lab.pod import GIB, Pod
from lab.server import LAUNCHER, free_port, running
from lab.vllm import CURRENT, OLD, vllm_env
from support.cases import EMBEDDING_FLAGS, small_cpu_pod
from support.vllm import (
    KSERVE_DEFAULT,
    OPENSHIFT_UID,
    context_of,
    launched,
    survives_long_inputs,
    survives_long_prompts,
)

# Long enough to fill a batch, and short enough for a CPU that emulates bfloat16.
LONG = 600


@pytest.fixture(params=[pytest.param(None, marks=pytest.mark.slow, id="root"), OPENSHIFT_UID])
def start(request, public_launcher):
    def start(model, *args, pod=KSERVE_DEFAULT, **env):
        env |= {"HOME": "/"} if request.param else {}
        pod = replace(pod, uid=request.param)
        return launched(*args, pod=pod, cold=[model], launcher=public_launcher, **env)

    return start


@pytest.mark.parametrize(
    "version",
    [pytest.param(CURRENT, marks=pytest.mark.vllm), pytest.param(OLD, marks=pytest.mark.vllm_old)],
)
def test_a_manifest_written_from_mixed_advice_serves(start, version):
    model = checkpoint(CHAT)
    args, env = small_cpu_pod(model)
    with start(model, *args, pod=Pod(4 * GIB), version=version, **env) as server:
        assert "Paris" in traffic.chat(server)
        assert (traffic.served_name(server), context_of(server)) == ("smol", 1024)
        assert survives_long_prompts(server, LONG)


@pytest.mark.vllm
def test_kserves_default_pod_chats(start):
    model = checkpoint(CHAT)
    with start(model, model) as server:
        assert "Paris" in traffic.chat(server)
        assert context_of(server) >= 2048
        assert survives_long_prompts(server, LONG)
        assert "Traceback" not in server.log


@pytest.mark.vllm
def test_kserves_default_pod_embeds(start):
    model = checkpoint(EMBEDDER)
    with start(model, "--model", model, *EMBEDDING_FLAGS) as server:
        assert "Paris" in traffic.nearest_passage(server)
        assert context_of(server) == 256
        assert survives_long_inputs(server, 256)


@pytest.mark.vllm
def test_kserves_default_pod_reranks(start):
    model = checkpoint(RERANKER)
    with start(model, model) as server:
        assert "Paris" in traffic.best_ranked_passage(server)
        body = {"query": traffic.QUESTION, "documents": ["far " * 490]}
        traffic.together(lambda _: server.call("/v1/rerank", body), range(4))
        assert server.cgroups.oom_kills() == 0


@pytest.mark.vllm
def test_a_decoder_embeds(start):
    model = checkpoint(CHAT)
    with start(model, "--model", model, *EMBEDDING_FLAGS) as server:
        assert len(traffic.embed(server, [traffic.QUESTION])[0]) == 576
        assert survives_long_inputs(server, LONG)


@pytest.mark.vllm
@pytest.mark.slow
def test_two_launchers_serve_as_two_nodes(pods):
    model, pod = checkpoint(CHAT), Pod(4 * GIB, cpus=1, shm=GIB)
    shared = [model, "--pipeline-parallel-size", "2", "--nnodes", "2", "--max-model-len", "1024"]
    shared += ["--master-addr", "127.0.0.1", "--master-port", str(free_port())]
    worker = [LAUNCHER, *shared, "--node-rank", "1", "--headless"]
    with (
        running(worker, vllm_env(), 0, pod, deadline=600) as second,
        launched(*shared, "--node-rank", 0, pod=pod) as first,
    ):
        assert "Paris" in traffic.chat(first)
        assert all("this pod runs 1 of 2 workers" in node.log for node in (first, second))


@pytest.mark.vllm
@pytest.mark.slow
def test_the_whole_context_can_be_used_four_times_over(pods):
    model = checkpoint(CHAT)
    with launched(model, pod=KSERVE_DEFAULT, cold=[model]) as server:
        assert survives_long_prompts(server, context_of(server) - 4)


@pytest.mark.vllm
@pytest.mark.slow
def test_starts_by_hub_id_with_an_empty_cache_and_then_offline(pods, tmp_path):
    for offline in "01":
        env = hub_access() | {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": offline}
        with launched(CHAT, pod=Pod(3 * GIB), **env) as server:
            assert "Paris" in traffic.chat(server)
            assert f"[preflight] model: {CHAT if offline == '0' else tmp_path}" in server.log
