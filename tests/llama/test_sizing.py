import pytest

from entrypoint.util.units import MIB
from lab.models import sparse_gguf
from support.llama import sized
from support.measured import KV_TABLE
from support.planning import llama_pod, plan


@pytest.mark.parametrize(("shape", "flags", "context", "kv"), KV_TABLE)
def test_kv_matches_what_the_server_logged(shape, flags, context, kv):
    memory = sized(shape, "64Gi", *flags.split()).memory
    assert (memory.context, memory.kv_cache / MIB) == (context, pytest.approx(kv, abs=1))


def test_a_shortened_context_gets_slots_of_its_own_and_says_what_the_full_one_needs():
    planned = sized("llama-3.2-1b", "2Gi")
    assert planned.value("--parallel") == "2"
    assert "131,072 would need" in planned.said("context.sized")


@pytest.mark.parametrize(
    ("flags", "env"),
    [(["-c", 8192], {}), (["--ctx_size", 8192], {}), ([], {"LLAMA_ARG_CTX_SIZE": 8192})],
)
def test_the_users_context_keeps_its_slots(flags, env):
    planned = sized("llama-3.2-1b", "2Gi", *flags, **env)
    assert (planned.memory.context, planned.value("--parallel")) == (8192, None)


def test_a_roomy_machine_without_limits_is_left_alone():
    host = {"cpu": {"visible": 8}, "memory": {"total": "256Gi"}, "llama_server": {"device": "cpu"}}
    assert plan(host, "-m", sparse_gguf("qwen3-0.6b")).argv[3:] == ()


def test_the_prompt_cache_follows_the_limit():
    assert 0 < int(sized("qwen3-0.6b", "6G", "-c", 4096).value("--cache-ram")) < 4608


def test_memory_that_others_use_and_a_cap_both_shrink_the_budget():
    pod, model = llama_pod("4Gi"), sparse_gguf("llama-3.2-1b")
    whole = plan(pod, "-m", model).memory.context
    capped = plan(pod, "-m", model, PREFLIGHT_MEMORY="2Gi").memory.context
    pod["memory"]["used"] = "2Gi"
    assert plan(pod, "-m", model).memory.context == capped < whole


def test_a_cache_that_cannot_fit_is_refused_with_a_context_that_does():
    planned = sized("llama-3.2-1b", "2Gi", "-c", 131072)
    assert "4.00 GiB" in planned.refusal("memory.kv-cache")
    assert planned.memory.kv_cache == 4096 * MIB


def test_mapped_weights_above_the_limit_only_warn():
    assert sized("llama-3.1-8b", "2Gi").codes("warning", "error") == ["memory.weights"]
    assert sized("llama-3.1-8b", "2Gi", "--no-mmap").refusal("memory.kv-cache")


def test_placement_that_is_not_modelled_turns_sizing_off():
    planned = sized("llama-3.2-1b", "2Gi", "-c", 131072, "--rpc", "node:1")
    assert not planned.refused


def test_a_context_beyond_the_trained_one_warns():
    assert "context.beyond-model" in sized("qwen3-0.6b", "64Gi", "-c", 262144).codes("warning")


def test_a_draft_model_and_a_projector_count():
    alone = sized("llama-3.1-8b", "8Gi").memory
    for flag in ("-md", "--mmproj"):
        both = sized("llama-3.1-8b", "8Gi", flag, sparse_gguf("llama-3.2-1b")).memory
        assert both.weights - alone.weights == pytest.approx(763 * MIB, abs=MIB)
        assert both.context < alone.context


def test_an_embedders_micro_batch_holds_its_whole_input():
    planned = sized("gemma2", "8Gi", "--embedding", "--pooling", "mean", "-c", 2048)
    assert planned.value("--ubatch-size") == planned.value("--batch-size") == "2048"


def test_reranking_without_a_ranking_head_warns():
    assert "mode.not-a-reranker" in sized("gemma2", "8Gi", "--reranking").codes("warning")


@pytest.mark.parametrize(
    ("cpu", "threads"),
    [
        ({"visible": 96, "limit": 7.65}, "7"),
        ({"visible": 16, "limit": 0.5}, "1"),
        ({"visible": 16, "limit": 1.5}, "2"),
        ({"visible": 1, "limit": 1.5}, "1"),
        ({"visible": 4, "host": 8}, "4"),
        ({"visible": 8, "host": 8}, None),
    ],
)
def test_threads_follow_quota_and_affinity(cpu, threads):
    assert plan(llama_pod(cpu=cpu), "-m", sparse_gguf("gemma2")).value("--threads") == threads


def test_a_small_fraction_of_a_cpu_is_used_only_for_prompts():
    planned = plan(llama_pod(cpus=1.25), "-m", sparse_gguf("gemma2"))
    assert (planned.value("--threads"), planned.value("--threads-batch")) == ("1", "2")


def test_fewer_threads_than_slots_warn():
    planned = plan(llama_pod(cpus=8), "-m", sparse_gguf("gemma2"), "-t", 2, "-np", 4)
    assert planned.codes("warning") == ["threads.too-few"]


@pytest.mark.parametrize(
    ("given", "planned"),
    [
        (["-c", "8k"], ["-c", "8192"]),
        (["--ctx-size=2048"], ["--ctx-size", "2048"]),
        (["-cram", "1Gi"], ["-cram", "1024"]),
        (["-t", "2000m"], ["-t", "2"]),
        (["-c 512 --jinja"], ["-c", "512", "--jinja"]),
        (["--model_name", "chat"], ["--alias", "chat"]),
        (["--brand-new", "1"], ["--brand-new", "1"]),
    ],
)
def test_arguments_are_repaired_or_passed(given, planned):
    assert list(sized("gemma2", "64Gi", *given).argv[3 : 3 + len(planned)]) == planned


def test_a_quantised_value_cache_without_flash_attention_is_refused():
    assert sized("gemma2", "8Gi", "-ctv", "q8_0", "-fa", "off").refusal("args.conflict")


def test_a_router_gets_no_model_and_no_flag_of_a_models(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.gguf").symlink_to(sparse_gguf("llama-3.2-1b"))
    planned = plan(llama_pod("4Gi"), "--models-dir", tmp_path)
    assert planned.argv[3:] == ()
    assert "2 routed" in planned.said("memory.router")


@pytest.mark.parametrize("flags", [["--embeddings"], ["--embedding", "-c", "512"]])
def test_no_pooling_is_guessed_for_a_model_that_names_none(flags):
    planned = sized("qwen3-0.6b", "16Gi", *flags)
    assert planned.value("--pooling") is None
    assert "mode.pooling" in planned.codes("warning")
