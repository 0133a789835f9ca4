"""Test the values that vLLM would reject, and those that it reads in its own way."""

import pytest

from support.cards import H100_79GI
from support.models import model
from support.planning import gpu, gpu_node, plan, vllm_pod
from support.vllm_arguments import ROOMY
from support.vllm_releases import LATER, NEWEST_VERSION, NEXT_VERSION


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        ("--dtype int3", "args.invalid"),
        ("--port", "args.invalid"),
        ("--port 70000", "args.invalid"),
        ("--max-num-seqs many", "args.invalid"),
        ("--gpu-memory-utilization 90", "args.invalid"),
        ("--hf-overrides {a:1}", "args.invalid"),
        ("--max-model-len $(LENGTH)", "args.variable"),
        ("--max-model-len 9000", "context.beyond-model"),
        ("--no-enable-chunked-prefill --max-num-batched-tokens 512", "args.conflict"),
        ("--max-num-batched-tokens 8 --max-num-seqs 16", "args.conflict"),
        ("--enforce-eager stray", "args.stray"),
    ],
)
def test_what_vllm_would_reject_is_refused_now(flags, code):
    planned = plan(ROOMY, model(), *flags.split())
    assert code in planned.codes("error")


@pytest.mark.parametrize("version", ["0.20.0", "0.32.0", NEWEST_VERSION, NEXT_VERSION])
@pytest.mark.parametrize(
    "words",
    [
        ["--kv-transfer-config", '{"kv_connector_extra_config": {"cpu_bytes_to_use":20G}}'],
        ["--compilation-config", '{"cudagraph_capture_sizes": [1, 0.5k, 1K], "a": "1k"}'],
        ["--kv-cache-memory-bytes", ""],
        ["--kv-cache-memory-bytes="],
        ["--kv-cache-memory-bytes", "None", "--max-model-len", "2_048"],
        ["--speculative-config", "", "--num-gpu-blocks-override", ""],
        ["--allowed-origins", '"*"'],
        ["--default-chat-template-kwargs.note", "try --port 1", "--hf-overrides.low", "-1e-05"],
        ["--response-role", "- a list", "--api-key", "-----BEGIN KEY-----\nabc"],
    ],
)
def test_a_value_that_vllm_reads_in_its_own_way_passes_in_silence(words, version):
    planned = plan(gpu_node(gpu(), version=version), model("llama-8b"), *words)
    assert [code for code in planned.codes() if code.startswith(("args.", "change."))] == []
    assert list(planned.argv[3 : 3 + len(words)]) == words


def test_an_empty_size_counts_as_unset_and_is_sized():
    planned = plan(vllm_pod(), model(), "--kv-cache-memory-bytes", "")
    assert planned.argv == plan(vllm_pod(), model()).argv


def test_a_record_lets_a_later_vllms_own_choices_refuse():
    planned = plan(gpu_node(H100_79GI, **LATER["recorded"]), model(), "--dtype", "float4")
    assert "float8" in planned.refusal("args.invalid")


def test_a_fraction_of_zero_passes_where_it_is_never_used():
    args = (model(), "--gpu-memory-utilization", 0)
    assert not plan(vllm_pod(version="0.9.1"), *args).refused
    assert plan(gpu_node(H100_79GI, version="0.11.1"), *args).refusal("args.invalid")
