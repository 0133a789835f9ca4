"""The signatures name real crashes, whose logs `python -m lab.crashes` makes."""

import re

import pytest

from entrypoint.commands.diagnose.signatures import landmarks, signatures
from entrypoint.util.units import GIB
from lab.crashes import CRASHES
from lab.gpu_logs import json_lines
from support.diagnosing import OUT_OF_MEMORY, cause_of, findings_of, log_of, with_error


@pytest.mark.parametrize("crash", CRASHES, ids=str)
def test_a_real_crash_is_named(crash):
    finding = cause_of(log_of(crash))
    assert finding.code == crash.code
    assert "..." not in f"{finding.message} {finding.fix}"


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


TOO_SMALL = (
    "ValueError: To serve at least one request with the model's max seq len ({context}), ({needed}"
    " GiB KV cache is needed, which is larger than the available KV cache memory ({kv} GiB)."
)
NOTHING_LEFT = "ValueError: No available memory for the cache blocks. Try increasing `gpu_memory_"
OLD_TOO_SMALL = (
    "ValueError: The model's max seq len (32768) is larger than the maximum number of tokens that"
    " can be stored in KV cache (16864)."
)
FAILED_ON_GPUS = [row for row in json_lines("gpu_startups.jsonl") if row["outcome"] != "served"]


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


def test_an_attribute_error_blames_the_cache_only_after_one_was_loaded():
    (finding,) = findings_of("AttributeError: 'Linear' object has no attribute 'workspace'")
    assert finding.code == "crash.unknown"


# llama-server 11669 logged these lines when it downloaded 257 MiB into a volume of 100 MiB.
FULL_CACHE = """\
0.00.520.294 E common_pull_file: error writing to file: /cache/blobs/46f0.downloadInProgress
0.00.522.741 E common_pull_file: download failed: Connection handling canceled (status: -1)
0.07.187.838 E common_download_file_single_online: download failed after 3 attempts
0.07.188.952 E srv  llama_server: failed to download model: Download 'm' failed with status code: -1
"""


def test_a_full_cache_is_not_blamed_on_the_token():
    finding = cause_of(FULL_CACHE)
    assert (finding.code, "HF_TOKEN" in str(finding.fix)) == ("crash.disk-full", False)
    assert cause_of(FULL_CACHE.splitlines()[-1]).code == "crash.download"
