"""The real llama-server, cold, in real cgroups."""

import re

import pytest

from lab import traffic
from lab.llama import OLDEST, PREVIOUS
from lab.models import CHAT, EMBEDDER, RERANKER, real_gguf, sparse_gguf, sparse_projector
from lab.pod import GIB, MIB, Pod
from lab.projectors import black_image
from lab.server import ServerFailed
from support.llama import bare, launched, llama_env, slot_context
from support.planning import plan_json

pytestmark = [pytest.mark.llama, pytest.mark.usefixtures("pods")]
SLOW = pytest.mark.slow


@pytest.mark.parametrize(
    ("shape", "memory", "context"),
    [
        ("llama-3.2-1b", 2 * GIB, 8192),
        ("qwen3-0.6b", 1536 * MIB, 4096),
        pytest.param("llama-3.1-8b", 8 * GIB, 8192, marks=SLOW),
    ],
)
def test_serves_with_no_flag_but_the_model(shape, memory, context):
    model = sparse_gguf(shape)
    with launched("-m", model, pod=Pod(memory), cold=model) as server:
        assert traffic.complete(server, traffic.tokens(64))["usage"]["prompt_tokens"] == 64
        assert slot_context(server) >= context
        assert server.cgroups.oom_kills() == 0


def test_the_bare_server_is_killed_in_such_a_pod():
    with (
        pytest.raises(ServerFailed, match="exit status -9"),
        bare("-m", sparse_gguf("qwen3-0.6b"), pod=Pod(1536 * MIB)),
    ):
        pass


@pytest.mark.usefixtures("current_llama")
@pytest.mark.parametrize(
    ("shape", "mib"), [("llama-3.2-1b", 512), pytest.param("llama-3.1-8b", 3072, marks=SLOW)]
)
def test_serves_where_repacked_weights_would_be_killed(shape, mib):
    model = sparse_gguf(shape)
    with (
        pytest.raises(ServerFailed, match="exit status -9"),
        bare("-m", model, "-c", 2048, pod=Pod(mib * MIB), cold=model),
    ):
        pass
    with launched("-m", model, "-c", 2048, pod=Pod(mib * MIB), cold=model) as server:
        assert traffic.complete(server, traffic.tokens(4))["usage"]["prompt_tokens"] == 4


@pytest.mark.slow
@pytest.mark.usefixtures("current_llama")
def test_a_projector_and_an_image_stay_within_the_plan():
    args = ("-m", sparse_gguf("qwen2"), "--mmproj", sparse_projector("smolvlm"), "-c", 2048)
    planned = plan_json(*args, "-cram", 0, env=llama_env())["memory"]
    image = {"type": "image_url", "image_url": {"url": black_image(2048)}}
    body = {"messages": [{"role": "user", "content": [image]}], "max_tokens": 1, "temperature": 0}
    with launched(*args, pod=Pod(512 * MIB)) as server, server.cgroups.watching() as peaks:
        server.call("/v1/chat/completions", body)
    print("anonymous MiB: at first", peaks[0] // MIB, "at most", max(peaks) // MIB)
    assert max(peaks) < args[3].stat().st_size + planned["kv_cache"] + planned["overhead"]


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


@pytest.mark.parametrize("build", [None, OLDEST])
def test_chats_as_pid_one_with_threads_for_its_quota(build):
    with launched("-m", real_gguf(CHAT), pod=Pod(GIB, cpus=1, pid_one=True), build=build) as server:
        assert "Paris" in traffic.chat(server)
        assert slot_context(server) == 8192
        assert re.search(r"n_threads = 1\b", server.log)
        statuses = [open(f"/proc/{pid}/status").read() for pid in server.cgroups.pids()]  # noqa: SIM115
        (first,) = [status for status in statuses if "\t1\nNSpgid" in status]
        assert first.startswith("Name:\tllama-server")


@pytest.mark.parametrize("build", [pytest.param(PREVIOUS, marks=SLOW), OLDEST])
def test_an_older_build_serves_in_a_tight_pod(build):
    model = sparse_gguf("llama-3.2-1b")
    with launched("-m", model, pod=Pod(2 * GIB), cold=model, build=build) as server:
        traffic.complete(server, traffic.tokens(2))
        assert slot_context(server) >= 8192
        assert server.cgroups.oom_kills() == 0


@pytest.mark.parametrize("build", [None, OLDEST])
def test_embeds_with_no_mode_flag(build):
    with launched("-m", real_gguf(EMBEDDER), pod=Pod(512 * MIB), build=build) as server:
        assert "Paris" in traffic.nearest_passage(server)
        assert len(traffic.embed(server, [traffic.tokens(500)])[0]) == 384


@pytest.mark.parametrize("build", [None, OLDEST])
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
        (None, ["-fa", "--draft-max", "4", "--no-mmap"]),
        (OLDEST, ["-fa", "on", "-cram", "64", "-ngl", "auto", "-lm", "none"]),
    ],
)
def test_flags_written_for_the_other_build_serve(build, flags):
    env = {"LLAMA_ARG_PORT": "tcp://10.0.0.1:80", "LLAMA_ARG_BATCH": ""}
    with launched(f"--model={real_gguf(CHAT)}", "-c 2k", *flags, build=build, **env) as server:
        assert "Paris" in traffic.chat(server)
        assert slot_context(server) == 2048
