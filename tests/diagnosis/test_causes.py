"""Real crashes, and the signatures. `python -m lab.crashes tests/diagnosis/logs` makes the logs."""

import re

import pytest

from entrypoint.commands.diagnose.signatures import landmarks, signatures
from entrypoint.commands.explain import explain
from entrypoint.util.units import GIB, MIB
from lab.crashes import CRASHES
from lab.gpu_logs import json_lines
from support.diagnosing import cause_of, findings_of, log_of


@pytest.mark.parametrize("crash", CRASHES, ids=str)
def test_a_real_crash_is_named(crash):
    finding = cause_of(log_of(crash))
    assert finding.code == crash.code
    assert "..." not in f"{finding.message} {finding.fix}"


def test_the_fix_has_the_logs_own_numbers():
    finding = cause_of(log_of("vllm-kv"))
    assert "8192 tokens needs 0.18 GiB of KV cache, and there is only 0.09 GiB" in finding.message
    (fits,) = set(re.findall(r"maximum model length is (\d+)", log_of("vllm-kv")))
    assert f"--max-model-len {fits}" in str(finding.fix)
    assert cause_of(log_of("vllm-shm")).numbers == {"free": 64 * MIB, "needed": 160 * MIB}


def test_each_signature_finds_its_sample():
    assert len(signatures()) >= 60
    for signature in signatures():
        finding = cause_of(signature.sample)
        assert (finding.code, bool(signature.source)) == (signature.code, True)
        assert not re.search(r"\.\.\.|\[\[|\]\]", f"{finding.message} {finding.fix}")


def test_each_field_of_a_signature_can_be_filled():
    figures = {name for figure in landmarks().figures for name in figure.groupindex}
    for signature in signatures():
        fields = re.findall(r"\{(\w+)\}", signature.cause + signature.fix)
        known = {*figures, *signature.match.groupindex, None}
        assert {*fields, signature.after} <= known, signature


def test_explain_knows_the_signatures():
    assert "Fix: pass `--max-num-seqs BLOCKS`" in explain("crash.mamba-blocks")


TOO_SMALL = (
    "ValueError: To serve at least one request with the model's max seq len ({context}), ({needed}"
    " GiB KV cache is needed, which is larger than the available KV cache memory ({kv} GiB)."
)
NOTHING_LEFT = "ValueError: No available memory for the cache blocks. Try increasing `gpu_memory_"
OLD_TOO_SMALL = (
    "ValueError: The model's max seq len (32768) is larger than the maximum number of tokens that"
    " can be stored in KV cache (16864)."
)
OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 150.00 MiB."
FAILED_ON_GPUS = [row for row in json_lines("gpu_startups.jsonl") if row["outcome"] != "served"]


def with_error(text, kv_gib):
    """The data has figures and no logs, so its error takes the place of one in a real log."""
    log = re.sub(r"ValueError: To serve.*", text, log_of("vllm-kv"))
    measured = f"INFO 01-05 10:00:00 [gpu_worker.py:298] Available KV cache memory: {kv_gib} GiB\n"
    return re.sub(r"(?m)^(?=.*EngineCore failed to start)", measured if kv_gib else "", log)


@pytest.mark.parametrize("row", FAILED_ON_GPUS, ids=lambda row: f"{row['vllm']}-{row['kv_gib']}")
def test_a_failed_gpu_start_is_named(row):
    kv = row["kv_gib"]
    if row["outcome"] == "oom":
        text, code, flag = OUT_OF_MEMORY, "crash.gpu-memory", "lower `--gpu-memory-utilization`"
    elif kv is None:
        text, code, flag = OLD_TOO_SMALL, "crash.kv-cache", "`--max-model-len 16864`"
    elif kv < 0:
        text, code, flag = NOTHING_LEFT, "crash.kv-cache", "raise `--gpu-memory-utilization`"
    else:
        context = row["args"][row["args"].index("--max-model-len") + 1]
        text = TOO_SMALL.format(context=context, needed=4.5, kv=kv)
        code, flag = "crash.kv-cache", "--max-model-len"
    finding = cause_of(with_error(text, kv))
    assert (finding.code, flag in str(finding.fix)) == (code, True)
    assert finding.numbers.get("kv") == (kv and int(kv * GIB))


def test_a_later_line_of_the_same_fault_may_say_more():
    warm_up = "CUDA out of memory occurred when warming up sampler with 1024 dummy requests."
    finding = cause_of(with_error(f"{OUT_OF_MEMORY}\nRuntimeError: {warm_up}", 58.47))
    assert "`--max-num-seqs` below 1024" in str(finding.fix)


def test_an_attribute_error_blames_the_cache_only_after_one_was_loaded():
    (finding,) = findings_of("AttributeError: 'Linear' object has no attribute 'workspace'")
    assert finding.code == "crash.unknown"


def test_an_error_that_calls_itself_normal_hides_no_later_one():
    normal = (
        "0.01.388.368 E llama_init_from_model: failed to initialize the context: Gemma4Assistant"
        " requires ctx_other to be set (this is normal during memory fitting)\n"
    )
    assert not findings_of(normal)
    assert cause_of(f"{normal}ggml.c:1: GGML_ASSERT(a) failed").code == "crash.assertion"
