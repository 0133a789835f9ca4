"""Starts that work with the bare llama-server, and must work through the launcher."""

import re
import subprocess

import psutil
import pytest

from lab import traffic
from lab.home import locked
from lab.llama import CURRENT, main_build
from lab.models import CHAT, EMBEDDER, real_gguf, sparse_gguf
from lab.pod import GIB, MIB, Pod
from lab.server import LAUNCHER, free_port, running
from support.files import serving_folder
from support.llama import bare, launched, llama_env, slot_context
from support.planning import plan_json

pytestmark = [pytest.mark.llama, pytest.mark.usefixtures("pods")]

# Eight small layers with a 1024-token window: real cache behaviour, in seconds.
SMALL = "gemma2"


def processed(server, prompt):
    return traffic.complete(server, prompt)["timings"]["prompt_n"]


def test_the_users_context_is_not_divided_among_slots():
    with launched("-m", sparse_gguf(SMALL), "-c", 8192, pod=Pod(GIB)) as server:
        assert processed(server, traffic.tokens(3000)) == 3000


def test_concurrent_requests_do_not_share_a_pool_that_we_shortened():
    with launched("-m", sparse_gguf(SMALL), pod=Pod(150 * MIB)) as server:
        length = slot_context(server) // 2
        counts = traffic.together(
            lambda seed: processed(server, traffic.tokens(length, seed)), range(4)
        )
        assert counts == [length] * 4
        assert "context.sized" in server.log


def test_embeddings_keep_their_micro_batch_in_a_tight_pod():
    with launched(
        "-m", real_gguf(CHAT), "--embeddings", "--pooling", "mean", pod=Pod(640 * MIB)
    ) as server:
        assert len(traffic.embed(server, [traffic.tokens(400)])[0]) == 576


def test_a_model_with_no_pooling_returns_the_vectors_of_the_bare_server():
    answers = []
    for start in (bare, launched):
        with start("-m", real_gguf(CHAT), "--embeddings", "-c", 1024, pod=Pod(GIB)) as server:
            answers.append(server.call("/embedding", {"content": traffic.tokens(5)}))
    assert len(answers[0][0]["embedding"]) == 5
    assert answers[1] == answers[0]


def test_a_server_with_no_host_listens_only_on_loopback_in_a_container():
    port = free_port()
    argv = [LAUNCHER, "-m", sparse_gguf(SMALL), "--port", str(port)]
    with locked("engine"), running(argv, llama_env(container="docker"), port, None, 120) as server:
        server.wait_healthy()
        sockets = psutil.Process(server.process.pid).net_connections()
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
        assert "WARNING listen.host" in server.log


def test_a_router_keeps_its_presets(tmp_path):
    presets = tmp_path / "presets.ini"
    presets.write_text(f"[small]\nmodel = {sparse_gguf(SMALL)}\nc = 1536\n")
    with launched("--models-preset", presets, pod=Pod(GIB, cpus=1), HOME=str(tmp_path)) as server:
        server.call(
            "/v1/completions", {"model": "small", "prompt": "a", "max_tokens": 1, "temperature": 0}
        )
        assert server.call("/props?model=small")["default_generation_settings"]["n_ctx"] == 1536
        assert "memory.router" in server.log


def test_a_router_keeps_routing_over_its_folder(tmp_path):
    (tmp_path / "chat.gguf").symlink_to(real_gguf(CHAT))
    with launched("--models-dir", tmp_path, pod=Pod(2 * GIB), HOME=str(tmp_path)) as server:
        assert traffic.served_name(server) == "chat"
        assert "Paris" in traffic.chat(server)


def test_a_tight_pod_keeps_a_checkpoint_for_the_next_turn():
    with launched("-m", sparse_gguf(SMALL), "-c", 4096, "-np", 1, pod=Pod(152 * MIB)) as server:
        assert re.search(r"--ctx-checkpoints [123]:", server.log)
        first = traffic.tokens(2000)
        processed(server, first)
        assert processed(server, first[:-2] + traffic.tokens(30, seed=1)) < 100


def test_a_return_to_an_earlier_conversation_is_cached():
    with launched("-m", real_gguf(CHAT), "-np", 1, pod=Pod(1200 * MIB)) as server:
        earlier = traffic.tokens(200)
        processed(server, earlier)
        processed(server, traffic.tokens(200, seed=1))
        assert processed(server, earlier + traffic.tokens(20, seed=2)) < 30


def test_an_absent_model_may_be_a_downloads_target(tmp_path):
    model = real_gguf(EMBEDDER)
    with serving_folder(model.parent) as url:
        args = ("-m", tmp_path / "absent.gguf", "-mu", f"{url}/{model.name}", "--embeddings")
        with launched(*args, pod=Pod(GIB), HOME=str(tmp_path)) as server:
            assert "Paris" in traffic.nearest_passage(server)


@pytest.mark.parametrize(
    ("shape", "memory", "flags"),
    [
        ("llama-3.2-1b", 600, []),
        ("qwen3-0.6b", 640, ["-c", 1024]),
        ("gemma-3-1b", 1100, ["-c", 4096]),
    ],
)
def test_what_looks_too_large_still_serves(shape, memory, flags):
    model = sparse_gguf(shape)
    with launched("-m", model, *flags, pod=Pod(memory * MIB), cold=model) as server:
        assert processed(server, traffic.tokens(64)) == 64
        assert server.cgroups.oom_kills() == 0


@pytest.mark.slow
def test_a_users_own_context_and_cache_stand():
    model = sparse_gguf("llama-3.1-8b")
    with launched("-m", model, "-c", 16384, "-cram", 256, pod=Pod(8 * GIB), cold=model) as server:
        assert processed(server, traffic.tokens(1)) == 1
        assert slot_context(server) == 16384
        assert "--cache-ram" not in server.log.partition("exec:")[2].partition("\n")[0]


@pytest.mark.usefixtures("current_llama")
def test_the_engine_reads_config_ini_as_we_do(tmp_path):
    (tmp_path / ".config/llama.cpp").mkdir(parents=True)
    text = f"c = 3072 ; both\n[*]\nc = 512\nm = {sparse_gguf(SMALL)}\nnp = 2\n[other]\nnp = 3\n"
    (tmp_path / ".config/llama.cpp/config.ini").write_text(text)
    planned = plan_json("llama-server", env=llama_env(HOME=str(tmp_path)))
    with launched("llama-server", pod=Pod(GIB), HOME=str(tmp_path)) as server:
        assert slot_context(server) == planned["memory"]["context"] == 1536


@pytest.mark.usefixtures("current_llama")
def test_an_empty_router_starts(tmp_path):
    with launched("llama-server", HOME=str(tmp_path)) as server:
        assert server.call("/v1/models")["data"] == []


def test_health_finds_a_server_on_its_builds_default_port():
    """In namespaces of its own, so that the port is free and no other engine is seen."""
    script = (
        f"ip link set lo up; llama-server -m {sparse_gguf(SMALL)} -c 256 &"
        f" until {LAUNCHER} health; do sleep 0.2; done"
    )
    alone = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    command = ["timeout", "--signal=KILL", "60", *alone, "sh", "-c", script]
    done = subprocess.run(command, env=llama_env(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert f"127.0.0.1:{9931 if main_build() == CURRENT else 8080}" in done.stderr
