"""The forecast says what would become of the start with nothing changed."""

import pytest

from lab.models import sparse_gguf
from support.models import SMALL_GGUF, model
from support.planning import gpu, gpu_node, llama_pod, plan, vllm_pod

L4 = gpu_node(gpu())


def forecast(machine, name, flags="", **env):
    named = ["-m", sparse_gguf(name)] if "llama_server" in machine else [model(name)]
    expected = plan(machine, *named, *flags.split(), **env).as_asked
    return expected.outcome, expected.cause and expected.cause.code


@pytest.mark.parametrize(
    ("machine", "name", "flags", "outcome", "code"),
    [
        (llama_pod("1Gi"), SMALL_GGUF, "", "fails", "memory.kv-cache"),
        (llama_pod("32Gi"), SMALL_GGUF, "", "fits", None),
        (llama_pod("2Gi"), SMALL_GGUF, "-c 2048", "unknown", "memory.tight"),
        (llama_pod("2Gi"), SMALL_GGUF, "-c 2048 -cram 0", "fits", None),
        (llama_pod("3Gi"), "llama-3.1-8b", "-c 512", "fails", "memory.too-small"),
        (llama_pod("32Gi"), SMALL_GGUF, "--port=80", "fails", "args.equals"),
        (llama_pod("32Gi"), SMALL_GGUF, "-c 8k", "unknown", "args.number"),
        (vllm_pod("4Gi", shm="1Gi"), "smol", "", "fails", "memory.fraction"),
        (vllm_pod("6Gi", shm="1Gi"), "smol", "--kv-cache-memory-bytes 1G", "fits", None),
        (vllm_pod("4Gi"), "smol", "--kv-cache-memory-bytes 1G", "fails", "shm.small"),
        (vllm_pod("4Gi", version="0.9.1"), "smol", "", "fails", "memory.too-small"),
        (L4, "smol", "", "fits", None),
        (L4, "smol", "--max-num-seqs 1Ki", "fails", "args.number"),
        (L4, "smol", "--swap-space 4", "fails", "args.removed"),
        (L4, "llama-8b", "", "fails", "memory.kv-cache"),
        (L4, "llama-8b", "--max-model-len 8192", "fits", None),
        (gpu_node(gpu("18Gi")), "mistral-7b", "", "fails", "memory.kv-cache"),
        (gpu_node(gpu(free="9Gi")), "smol", "", "fails", "memory.fraction"),
        (gpu_node(gpu(), version="0.99.0"), "llama-8b", "", "unknown", "memory.kv-cache"),
    ],
)
def test_the_start_is_judged_without_our_changes(machine, name, flags, outcome, code):
    assert forecast(machine, name, flags) == (outcome, code)


def test_a_model_that_is_not_sized_is_unknown():
    assert plan(L4, "s3://bucket/model").as_asked.outcome == "unknown"


def test_the_launchers_own_demands_do_not_fail_the_engine():
    assert forecast(L4, "smol", PREFLIGHT_MIN_CONTEXT=9000) == ("fits", None)


def test_skipping_a_refusal_does_not_make_the_start_fit():
    assert forecast(llama_pod("1Gi"), SMALL_GGUF, PREFLIGHT_SKIP="memory")[0] == "fails"
    assert forecast(L4, "smol", "--dtype int3", PREFLIGHT_SKIP="args")[0] == "unknown"


def test_the_model_file_is_part_of_what_was_asked(tmp_path):
    (tmp_path / "m.yaml").write_text("vllm_engine_kwargs: {max_model_len: 8192}")
    assert forecast(L4, "llama-8b", PREFLIGHT_CONFIG=tmp_path / "m.yaml") == ("fits", None)
