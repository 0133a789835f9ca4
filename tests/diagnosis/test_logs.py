"""Logs as people have them: wrapped, mixed, restarted, healthy, huge, or of an unknown fault."""

import gzip
import itertools
import json
import re
import tracemalloc

import pytest

from entrypoint.commands.diagnose.diagnosis import diagnose
from entrypoint.commands.diagnose.log_blocks import BLOCK, read_blocks
from entrypoint.core.errors import UsageError
from entrypoint.util.units import MIB
from support.diagnosing import LOGS, cause_of, findings_of, log_of
from support.planning import run

KV, HEALTHY = log_of("vllm-kv"), log_of("healthy-vllm")
NOVEL = re.sub(r"ValueError: To serve.*", "FrobError: the frob is askew", KV)
OK = '(APIServer pid=1) INFO:     10.0.0.1:41234 - "GET /health HTTP/1.1" 200 OK\n'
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


def vllm(level, *texts, process="APIServer pid=1"):
    return "".join(f"({process}) {level} 01-05 10:00:00 [a.py:1] {text}\n" for text in texts)


def traceback(level, error, **process):
    frame = ['  File "/venv/site-packages/vllm/a.py", line 7, in f', "    raise error"]
    return vllm(level, "Traceback (most recent call last):", *frame, error, **process)


@pytest.mark.parametrize("how", WRAPPERS)
def test_a_collectors_form_changes_nothing(how):
    for log in (KV, log_of("llama-11669-newer"), log_of("llama-6191-cut")):
        assert cause_of(wrapped(how, log)).message == cause_of(log).message
    assert "is: FrobError: the frob is askew" in cause_of(wrapped(how, NOVEL)).message
    assert findings_of(wrapped(how, HEALTHY)) == ()


def test_an_empty_json_record_after_one_of_the_same_shape_is_passed_over():
    texts = ("42", "", "FrobError: no frobs")
    log = "\n".join(json.dumps({"log": f"{text}\n"}) for text in texts)
    assert "FrobError" in cause_of(log).message


def test_a_json_loggers_traceback_is_read():
    record = {"level": "ERROR", "message": "EngineCore failed to start.", "exc_info": NOVEL}
    assert "FrobError" in cause_of(json.dumps(record)).message


def test_an_unknown_error_is_quoted_with_its_place_and_not_its_echoes():
    finding = cause_of(NOVEL)
    assert (finding.code, "is not known" in finding.message) == ("crash.unknown", True)
    assert re.search(r"FrobError: the frob is askew \(at vllm/\S+\.py:\d+\)$", finding.message)
    number = int(re.match(r"line (\d+)", finding.rests_on.basis)[1])
    assert "FrobError" in NOVEL.split("\n")[number - 1]


def test_an_unknown_error_of_llama_server_wins_over_the_segfault_after_it():
    log = log_of("llama-11669-newer").replace("unknown model architecture", "askew frob")
    assert "askew frob" in cause_of(f"{log}Segmentation fault (core dumped)\n").message


def test_a_log_with_only_echoes_says_so():
    echoes = KV[KV.rindex("Traceback") :]
    for log in (echoes, re.sub(" +", " ", echoes)):  # a paste may lose its indentation
        assert "only its echoes" in cause_of(log).message


def test_a_validation_error_is_quoted_with_its_reason():
    log = "ValidationError: 1 validation error for ModelConfig\n  Value error, askew [type=x]\n"
    assert cause_of(log).message.endswith("for ModelConfig Value error, askew")


def test_a_denial_wins_over_the_lost_connection_that_it_is_reported_as():
    log = (
        "HTTPError: 403 Client Error: Forbidden for url: https://huggingface.co/a/b/resolve/main/c\n"
        "OSError: We couldn't connect to 'https://huggingface.co' to load the files\n"
    )
    assert cause_of(log).code == "crash.hub-denied"


def test_the_worker_that_failed_wins_over_those_that_lost_it():
    first = traceback("ERROR", "AssertionError", process="Worker_TP1 pid=11")
    second = traceback("ERROR", "RuntimeError: NCCL error: remote", process="Worker_TP0 pid=10")
    pairs = zip(
        first.splitlines(True), second.replace("a.py", "b.py").splitlines(True), strict=True
    )
    log = "".join(itertools.chain(*pairs)) + vllm("ERROR", "Worker proc W-1 died unexpectedly")
    assert cause_of(log).message.endswith("AssertionError (at vllm/a.py:7)")


def test_an_error_that_the_engine_got_past_is_not_the_cause():
    plugin = traceback("ERROR", "ModuleNotFoundError: No module named 'plugin'")
    log = NOVEL.replace("\n", f"\n{plugin}", 1)
    assert "FrobError" in cause_of(log).message
    assert findings_of(plugin + HEALTHY) == ()


SCARES = {
    "a warning": traceback("WARNING", "torch.OutOfMemoryError: CUDA out of memory."),
    "a request": traceback("ERROR", "ValueError: This model's maximum context length is 512"),
    "an adapter": traceback("ERROR", "ValueError: No adapter found for /a"),
    "a prompt": vllm("INFO", "Received request: 'ERROR 01-05 10:00:00 CUDA out of memory'"),
    "nccl": "n:1:1 [0] NCCL INFO libnccl-net.so: cannot open shared object file: No such file\n",
    "llama": "0.01.000.000 E srv send_error: task id = 0, error: request exceeds the context\n",
    "a stop": vllm("INFO", "[shutdown] API server: shutdown triggered")
    + vllm("ERROR", "Engine core proc EngineCore died unexpectedly"),
}


@pytest.mark.parametrize("scare", SCARES)
def test_a_healthy_log_has_no_findings(scare):
    assert findings_of(HEALTHY + SCARES[scare]) == ()
    assert findings_of(OK + SCARES[scare] + OK) == ()


def test_a_crash_under_traffic_wins_over_earlier_failed_requests():
    crash = vllm("ERROR", "EngineCore encountered a fatal error.") + OK
    log = HEALTHY + SCARES["a request"] + crash + traceback("ERROR", "IndexError: 7") + OK
    assert "IndexError: 7" in cause_of(log).message


def test_a_cause_outlives_a_health_check_before_the_engine_is_found_dead():
    survived = HEALTHY + traceback("ERROR", "RuntimeError: CUDA out of memory.") + OK
    assert findings_of(survived) == ()
    dead = survived + vllm("CRITICAL", "MQLLMEngine is already dead, terminating server process")
    assert cause_of(dead).code == "crash.gpu-memory"


def test_the_last_start_that_failed_is_told():
    assert cause_of(log_of("vllm-shm") + KV).code == "crash.kv-cache"
    assert cause_of(KV + HEALTHY[: HEALTHY.index("Starting to load")]).level == "error"
    recovered = cause_of(KV + HEALTHY)
    assert (recovered.level, "A later start" in recovered.message) == ("warning", True)


def test_a_later_start_may_end_with_another_status():
    start = (
        "[preflight] exec: vllm serve\nRuntimeError: Failed core proc(s): {{'EngineCore': {}}}\n"
    )
    assert cause_of(start.format(-4) + start.format(-9)).code == "crash.worker-killed"


def test_each_pod_is_judged_alone():
    logs = {"chat-0": KV, "chat-1": HEALTHY, "chat-2": log_of("vllm-shm")}
    columns = [[f"[pod/{pod}/s] {line}\n" for line in logs[pod].splitlines()] for pod in logs]
    mixed = "".join(itertools.chain(*itertools.zip_longest(*columns, fillvalue="")))
    found = {finding.message.partition(":")[0]: finding.code for finding in findings_of(mixed)}
    assert found == {"pod/chat-0/s": "crash.kv-cache", "pod/chat-2/s": "crash.shm"}


def test_an_exit_status_counts_unless_it_is_clean():
    ending = "chat-1 exited with code {}\n".format
    assert findings_of(ending(0)) == ()
    assert cause_of(ending(0) + ending(137)).code == "crash.killed"


def test_our_own_refusal_is_the_cause_unless_the_engine_started_anyway():
    refusal = "[preflight] ERROR model.missing: /m does not exist. Fix: mount it\n"
    assert (cause_of(refusal).code, str(cause_of(refusal).fix)) == ("model.missing", "mount it")
    assert findings_of(f"{refusal}[preflight] exec: vllm serve /m\n") == ()


@pytest.mark.parametrize(
    "log",
    [
        "vllm: error: unrecognized arguments: --api-keys s3cr3ts3cr3t",
        "OSError: GET https://user:s3cr3ts3cr3t@example.com/m failed",
        "OSError: refused {'Authorization': 'Bearer s3cr3ts3cr3t'}",
        "OSError: rejected hf_s3cr3ts3cr3ts3cr3ts3cr3t",
        "OSError: bad call with password=s3cr3ts3cr3t",
        vllm("INFO", "non-default args: {'api_key': ['s3cr3ts3cr3t']}") + "KeyError: s3cr3ts3cr3t",
        f"OSError: {'x' * 480} --api-key s3cr3ts3cr3t",
    ],
)
def test_secrets_are_masked(log):
    assert "s3cr" not in repr(cause_of(log))


def test_memory_does_not_grow_with_the_log():
    noise = (OK + SCARES["a request"] + OK).encode() * 500
    endless = itertools.repeat(b"x" * BLOCK, 100)
    blocks = itertools.chain([KV.encode()], itertools.repeat(noise, 10), endless)
    findings_of(KV)  # loads the signatures
    tracemalloc.start()
    try:
        (finding,) = diagnose(blocks).findings
        assert (finding.code, tracemalloc.get_traced_memory()[1] < 5 * MIB) == (
            "crash.kv-cache",
            True,
        )
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "data",
    [
        gzip.compress(KV.encode()),
        KV.encode("utf-16"),
        KV.encode("utf-8-sig"),
        KV.replace("\n", "\r").encode(),
        b"\0" * 5000 + b"\xff\n" + KV.encode(),
    ],
    ids=["gzip", "utf-16", "bom", "cr", "truncated"],
)
def test_a_file_is_read_however_it_was_saved(data, tmp_path):
    (tmp_path / "log").write_bytes(data)
    assert diagnose(read_blocks(str(tmp_path / "log"))).findings[0].code == "crash.kv-cache"


def test_what_is_no_log_is_a_wrong_call(tmp_path):
    (tmp_path / "model").write_bytes(b"GGUF" + bytes(100))
    (tmp_path / "cut.gz").write_bytes(gzip.compress(KV.encode())[:100])
    for name in ("absent", "", "model", "cut.gz"):
        with pytest.raises(UsageError, match=r"cannot be read|is not text"):
            list(read_blocks(str(tmp_path / name)))


def test_the_command():
    text = run("diagnose", LOGS / "vllm-kv.log")
    assert (text.returncode, text.stdout.startswith("crash.kv-cache: ")) == (0, True)
    assert ("Fix: " in text.stdout, "root cause above" in text.stdout) == (True, False)
    healthy = run("diagnose", "--json", "-", input=HEALTHY)
    assert json.loads(healthy.stdout) == {"schema": 1, "findings": []}
    assert run("diagnose", "a.log", "b.log").returncode == 2
