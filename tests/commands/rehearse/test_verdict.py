"""A failure is worded with the engine's own error. The errors here are those of vLLM 0.36."""

import pytest

from entrypoint.commands.rehearse.verdict import flags_at_fault, judge
from entrypoint.engines.rehearsal_types import EngineFailure, Performance
from entrypoint.request.arguments import Option

BARE = EngineFailure(
    "AssertionError",
    place="vllm/model_executor/layers/vocab_parallel_embedding.py:538",
    source="assert loaded_weight.shape[output_dim] == self.org_vocab_size",
    tensor="model.embed_tokens.weight",
)
TOO_LONG = (
    "ValueError: To serve at least one request with the model's max seq len (131072), (16.0 GiB KV"
    " cache is needed, which is larger than the available KV cache memory (5.96 GiB). Based on the"
    " available memory, the estimated maximum model length is 48832."
)
OPTIONS = [
    Option("--tensor-parallel-size", ("3",)),
    Option("--kv-transfer-config", ('{"kv_connector": "NixlConector", "kv_role": "kv_both"}',)),
    Option("--reasoning-parser", ("qwen3",)),
    Option("--dtype", ("auto",)),
]


def finding_of(failure, secrets=frozenset()):
    (finding,) = judge(Performance("tensors", failure), OPTIONS, secrets).findings
    return finding


@pytest.mark.parametrize(
    ("performance", "verdict"),
    [
        (Performance("ready"), "passes"),
        (Performance("tensors", BARE), "fails"),
        (Performance("tensors", BARE, doubt="a value was made up"), "unsure"),
        (Performance("import", doubt="a seam is missing"), "unsure"),
    ],
)
def test_only_a_failure_without_a_doubt_fails(performance, verdict):
    rehearsal = judge(performance, OPTIONS, frozenset())
    assert (rehearsal.verdict, rehearsal.stage) == (verdict, performance.stage)
    assert any(each.level == "error" for each in rehearsal.findings) == (verdict == "fails")


def test_a_bare_error_gets_its_line_its_place_and_its_tensor():
    message = finding_of(BARE).message
    assert [each for each in (BARE.source, BARE.place, BARE.tensor) if each not in message] == []


def test_a_known_error_gets_the_fix_that_diagnose_gives():
    finding = finding_of(EngineFailure(TOO_LONG, f"Traceback (most recent call last):\n{TOO_LONG}"))
    assert TOO_LONG.rstrip(".") in finding.message
    assert "--max-model-len 48832" in str(finding.fix)
    assert finding.fields["diagnosis"]


@pytest.mark.parametrize(
    ("words", "flags"),
    [
        ("heads (64) must be divisible by tensor parallel size (3).", ["--tensor-parallel-size"]),
        ("Unsupported connector type: NixlConector", ["--kv-transfer-config"]),
        ("invalid tool call parser: x (chose from { a,b,c,d,e,f,qwen3,z })", []),
        ("Value error, no. [type=value_error, input_value={'tensor_parallel_size': 3}]", []),
        ("Use `--runner auto` for embedding models.", []),
    ],
)
def test_the_flag_at_fault_is_the_one_that_the_error_names(words, flags):
    assert flags_at_fault(EngineFailure(words), OPTIONS) == flags


def test_a_long_error_is_masked_before_it_is_cut():
    secret = "correct-horse-battery"
    finding = finding_of(EngineFailure(f"ValueError: {'x' * 875} {secret}"), frozenset([secret]))
    assert "correct" not in finding.message
