"""A diagnosis quotes the log's own error and numbers, and none of its secrets."""

import re

import pytest

from entrypoint.util.units import MIB
from support.diagnosing import KV, NOVEL, cause_of, log_of, vllm_lines


def test_the_fix_has_the_logs_own_numbers():
    finding = cause_of(log_of("vllm-kv"))
    assert "8192 tokens needs 0.18 GiB of KV cache, and there is only 0.09 GiB" in finding.message
    (fits,) = set(re.findall(r"maximum model length is (\d+)", log_of("vllm-kv")))
    assert f"--max-model-len {fits}" in str(finding.fix)
    assert cause_of(log_of("vllm-shm")).numbers == {"free": 64 * MIB, "needed": 160 * MIB}


def test_an_unknown_error_is_quoted_with_its_place_and_not_its_echoes():
    finding = cause_of(NOVEL)
    assert (finding.code, "is not known" in finding.message) == ("crash.unknown", True)
    assert re.search(r"FrobError: the frob is askew \(at vllm/\S+\.py:\d+\)$", finding.message)
    number = int(re.match(r"line (\d+)", finding.rests_on.basis)[1])
    assert "FrobError" in NOVEL.split("\n")[number - 1]


def test_a_log_with_only_echoes_says_so():
    echoes = KV[KV.rindex("Traceback") :]
    for log in (echoes, re.sub(" +", " ", echoes)):  # A paste may lose its indentation.
        assert "only errors that follow from an earlier one" in cause_of(log).message


def test_a_validation_error_is_quoted_with_its_reason():
    log = "ValidationError: 1 validation error for ModelConfig\n  Value error, askew [type=x]\n"
    assert cause_of(log).message.endswith("for ModelConfig Value error, askew")


@pytest.mark.parametrize(
    "log",
    [
        "vllm: error: unrecognized arguments: --api-keys s3cr3ts3cr3t",
        "OSError: GET https://user:s3cr3ts3cr3t@example.com/m failed",
        "OSError: refused {'Authorization': 'Bearer s3cr3ts3cr3t'}",
        "OSError: rejected hf_s3cr3ts3cr3ts3cr3ts3cr3t",
        "OSError: bad call with password=s3cr3ts3cr3t",
        vllm_lines("INFO", "non-default args: {'api_key': ['s3cr3ts3cr3t']}")
        + "KeyError: s3cr3ts3cr3t",
        "KeyError: 1\nThe above exception was the direct cause\nOSError: password=s3cr3ts3cr3t",
        f"OSError: {'x' * 480} --api-key s3cr3ts3cr3t",
    ],
)
def test_secrets_are_masked(log):
    assert "s3cr" not in repr(cause_of(log))


@pytest.mark.parametrize(
    ("file", "error", "advice"),
    [
        ("torch/_inductor/graph.py", "FrobError: askew", "`--enforce-eager`"),
        ("vllm/model_executor/model_loader/weight_utils.py", "AssertionError", "config.json"),
        ("vllm/a.py", "ValueError: frobs are not supported with LoRA", "remove the setting"),
        ("vllm/a.py", "FrobError: askew", "read the log"),
    ],
)
def test_an_unknown_error_gets_the_fix_for_its_kind(file, error, advice):
    finding = cause_of(f'  File "/venv/site-packages/{file}", line 7, in f\n    f()\n{error}\n')
    assert (finding.code, advice in str(finding.fix)) == ("crash.unknown", True)


@pytest.mark.parametrize(
    ("reason", "code", "blames_quoting"),
    [
        ("level\n  Unexpected keyword argument [type=x]", "crash.flag-key", False),
        ("mode\n  Input should be a valid integer [type=x]", "crash.flag-value", False),
        ("  Invalid JSON: key must be a string [type=x]", "crash.flag-value", True),
    ],
)
def test_quoting_is_blamed_only_for_a_value_that_cannot_be_parsed(reason, code, blames_quoting):
    error = "vllm serve: error: argument --compilation-config/-cc: 1 validation error for Config"
    finding = cause_of(f"{error}\n{reason}\n")
    assert (finding.code, "quoting" in str(finding.fix)) == (code, blames_quoting)
    assert "`--compilation-config`" in finding.message
