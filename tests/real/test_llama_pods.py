"""The real llama-server, cold, in real cgroups."""

import pytest

from lab import traffic
from lab.llama import CURRENT, OLDEST, llama_prefix
from lab.models import CHAT, EMBEDDER, RERANKER, real_gguf, sparse_gguf
from lab.pod import GIB, MIB, Pod
from lab.server import ServerFailed, serving
from support.llama import launched, llama_env, slot_context

pytestmark = pytest.mark.usefixtures("pods")


@pytest.mark.parametrize(
    ("shape", "memory", "context"),
    [
        ("llama-3.2-1b", 2 * GIB, 8192),
        ("qwen3-0.6b", 1536 * MIB, 4096),
        pytest.param("llama-3.1-8b", 8 * GIB, 8192, marks=pytest.mark.slow),
    ],
)
def test_serves_with_no_flag_but_the_model(shape, memory, context):
    model = sparse_gguf(shape)
    with launched("-m", model, pod=Pod(memory), cold=model) as server:
        assert traffic.complete(server, traffic.tokens(64))["usage"]["prompt_tokens"] == 64
        assert slot_context(server) >= context
        assert server.cgroups.oom_kills() == 0


def test_the_bare_server_is_killed_in_such_a_pod():
    argv = [llama_prefix() / "bin/llama-server", "-m", sparse_gguf("qwen3-0.6b")]
    with (
        pytest.raises(ServerFailed, match="exit status -9"),
        serving(argv, llama_env(), Pod(1536 * MIB)),
    ):
        pass


@pytest.mark.slow
def test_survives_forty_distinct_prompts():
    model = sparse_gguf("qwen3-0.6b")
    with launched("-m", model, "-c", 1024, "-np", 1, pod=Pod(768 * MIB), cold=model) as server:
        for seed in range(40):
            traffic.complete(server, traffic.tokens(300, seed))
        assert server.cgroups.oom_kills() == 0


@pytest.mark.slow
def test_gemma_survives_long_conversations_on_every_slot():
    model = sparse_gguf("gemma-3-1b")
    with launched("-m", model, "-c", 8192, "-np", 4, pod=Pod(1300 * MIB), cold=model) as server:

        def converse(slot):
            history = traffic.tokens(520, slot)  # past the window, so checkpoints are full size
            for turn in range(8):
                history += traffic.tokens(70, 100 * slot + turn + 10)
                traffic.complete(server, history, id_slot=slot)

        traffic.together(converse, range(4))
        assert server.cgroups.oom_kills() == 0
        assert server.cgroups.anonymous() + model.stat().st_size < 1300 * MIB


@pytest.mark.parametrize("build", [CURRENT, OLDEST])
def test_chats_as_pid_one_with_threads_for_its_quota(build):
    with launched(
        "-m", real_gguf(CHAT), pod=Pod(GIB, cpus=1.5, pid_one=True), build=build
    ) as server:
        assert "Paris" in traffic.chat(server)
        assert slot_context(server) == 8192
        assert "n_threads = 1 " in server.log
        statuses = [open(f"/proc/{pid}/status").read() for pid in server.cgroups.pids()]  # noqa: SIM115
        (first,) = [status for status in statuses if "\t1\nNSpgid" in status]
        assert first.startswith("Name:\tllama-server")


def test_the_oldest_build_serves_in_a_tight_pod():
    model = sparse_gguf("llama-3.2-1b")
    with launched("-m", model, pod=Pod(2 * GIB), cold=model, build=OLDEST) as server:
        traffic.complete(server, traffic.tokens(64))
        assert slot_context(server) >= 8192
        assert server.cgroups.oom_kills() == 0


@pytest.mark.parametrize("build", [CURRENT, OLDEST])
def test_embeds_with_no_mode_flag(build):
    with launched("-m", real_gguf(EMBEDDER), pod=Pod(512 * MIB), build=build) as server:
        assert "Paris" in traffic.nearest_passage(server)
        assert len(traffic.embed(server, [traffic.tokens(500)])[0]) == 384


@pytest.mark.parametrize("build", [CURRENT, OLDEST])
def test_reranks_with_no_mode_flag(build):
    with launched("-m", real_gguf(RERANKER), pod=Pod(512 * MIB), build=build) as server:
        assert "Paris" in traffic.best_ranked_passage(server)


def test_a_long_input_is_embedded_whole_within_the_limit():
    args = ("-m", real_gguf(CHAT), "--embeddings", "--pooling", "mean", "-c", 1024)
    with launched(*args, pod=Pod(1200 * MIB), cold=args[1]) as server:
        assert len(traffic.embed(server, [traffic.tokens(1000)])[0]) == 576
        assert server.cgroups.oom_kills() == 0


@pytest.mark.parametrize(
    ("build", "flags"),
    [
        (CURRENT, ["-fa", "--draft-max", "4"]),
        (OLDEST, ["-fa", "on", "-cram", "64", "-ngl", "auto"]),
    ],
)
def test_flags_written_for_the_other_build_serve(build, flags):
    env = {"LLAMA_ARG_PORT": "tcp://10.0.0.1:80", "LLAMA_ARG_BATCH": ""}
    with launched(f"--model={real_gguf(CHAT)}", "-c 2k", *flags, build=build, **env) as server:
        assert "Paris" in traffic.chat(server)
        assert slot_context(server) == 2048
