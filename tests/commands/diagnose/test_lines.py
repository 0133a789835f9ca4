"""What a collector or a logger wraps around a line changes no diagnosis."""

import json
import re

import pytest

from support.diagnosing import HEALTHY, KV, NOVEL, cause_of, findings_of, log_of

TIME = "2026-01-05T10:00:00.123456789Z"
WRAPPERS = {
    "timestamps": lambda line: f"{TIME} {line}",
    "kubectl": lambda line: f"[pod/chat-0/server] {TIME} {line}",
    "compose": lambda line: f"\x1b[36mchat-1  | \x1b[0m{line}",
    "cri": lambda line: f"{TIME} stderr F {line}",
    "docker": lambda line: json.dumps({"log": f"{line}\n", "stream": "stderr", "time": TIME}),
    "journal": lambda line: f"Jan  5 10:00:00 node vllm[812]: {line}",
    "colours": lambda line: re.sub(r"(\(\w+ pid=\d+\)|ERROR)", "\x1b[1;36m\\1\x1b[0;0m", line),
    "windows": lambda line: f"{line}\r",
    "quoted": lambda line: f"> {line}",
    "indented": lambda line: f"    {line}",
    "stern": lambda line: f"chat-0 server {line}",
}


def wrapped(how, log):
    return "".join(f"{WRAPPERS[how](line)}\n" for line in log.splitlines())


@pytest.mark.parametrize("how", WRAPPERS)
def test_a_collectors_form_changes_nothing(how):
    for log in (KV, log_of("llama-11669-newer"), log_of("llama-6191-cut")):
        assert cause_of(wrapped(how, log)).message == cause_of(log).message
    assert "is: FrobError: the frob is askew" in cause_of(wrapped(how, NOVEL)).message
    assert findings_of(wrapped(how, HEALTHY)) == ()


@pytest.mark.parametrize("how", WRAPPERS)
def test_a_collectors_form_hides_no_hang(how):
    log = HEALTHY[: HEALTHY.index("Loading safetensors checkpoint shards: 100%")]
    assert cause_of(wrapped(how, log)).code == "crash.hang-loading"


def test_an_empty_json_record_after_one_of_the_same_shape_is_passed_over():
    texts = ("42", "", "FrobError: no frobs")
    log = "\n".join(json.dumps({"log": f"{text}\n"}) for text in texts)
    assert "FrobError" in cause_of(log).message


def test_a_json_loggers_traceback_is_read():
    record = {"level": "ERROR", "message": "EngineCore failed to start.", "exc_info": NOVEL}
    assert "FrobError" in cause_of(json.dumps(record)).message
