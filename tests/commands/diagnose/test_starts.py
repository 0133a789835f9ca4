"""Of all the errors in a container's starts, the one that ended the last is the cause."""

import itertools

import pytest

from support.diagnosing import (
    HEALTHY,
    KV,
    NOVEL,
    OK,
    OUT_OF_MEMORY,
    SCARES,
    cause_of,
    findings_of,
    log_of,
    traceback,
    vllm_lines,
    with_error,
)


def test_a_later_line_of_the_same_fault_may_say_more():
    warm_up = "CUDA out of memory occurred when warming up sampler with 1024 dummy requests."
    finding = cause_of(with_error(f"{OUT_OF_MEMORY}\nRuntimeError: {warm_up}", 58.47))
    assert "`--max-num-seqs` below 1024" in str(finding.fix)


def test_an_error_that_calls_itself_normal_hides_no_later_one():
    normal = (
        "0.01.388.368 E llama_init_from_model: failed to initialize the context: Gemma4Assistant"
        " requires ctx_other to be set (this is normal during memory fitting)\n"
    )
    assert not findings_of(normal)
    assert cause_of(f"{normal}ggml.c:1: GGML_ASSERT(a) failed").code == "crash.assertion"


def test_an_unknown_error_of_llama_server_wins_over_the_segfault_after_it():
    log = log_of("llama-11669-newer").replace("unknown model architecture", "askew frob")
    assert "askew frob" in cause_of(f"{log}Segmentation fault (core dumped)\n").message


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
    log = "".join(itertools.chain(*pairs)) + vllm_lines(
        "ERROR", "Worker proc W-1 died unexpectedly"
    )
    assert cause_of(log).message.endswith("AssertionError (at vllm/a.py:7)")


def test_an_error_that_the_engine_got_past_is_not_the_cause():
    plugin = traceback("ERROR", "ModuleNotFoundError: No module named 'plugin'")
    log = NOVEL.replace("\n", f"\n{plugin}", 1)
    assert "FrobError" in cause_of(log).message
    assert findings_of(plugin + HEALTHY) == ()


@pytest.mark.parametrize("scare", SCARES)
def test_a_healthy_log_has_no_findings(scare):
    assert findings_of(HEALTHY + SCARES[scare]) == ()
    assert findings_of(OK + SCARES[scare] + OK) == ()


def test_a_crash_under_traffic_wins_over_earlier_failed_requests():
    crash = vllm_lines("ERROR", "EngineCore encountered a fatal error.") + OK
    log = HEALTHY + SCARES["a request"] + crash + traceback("ERROR", "IndexError: 7") + OK
    assert "IndexError: 7" in cause_of(log).message


def test_a_cause_outlives_a_health_check_before_the_engine_is_found_dead():
    survived = HEALTHY + traceback("ERROR", "RuntimeError: CUDA out of memory.") + OK
    assert findings_of(survived) == ()
    dead = survived + vllm_lines(
        "CRITICAL", "MQLLMEngine is already dead, terminating server process"
    )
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


ABORT = "/app/ggml/src/ggml-cuda/ggml-cuda.cu:106: CUDA error\n"
REASON = (
    "0.09.000.000 E CUDA error: the frob is askew\n"
    "0.09.000.001 E   current device: 0, in function mul_mat at /app/ggml-cuda.cu:1554\n"
)
LISTENS = "0.01.000.000 I srv  llama_server: listening on http://127.0.0.1:8080\n"


@pytest.mark.parametrize("before", ["", LISTENS])
@pytest.mark.parametrize("crash", [REASON + ABORT, ABORT + REASON])
def test_the_reason_for_an_abort_wins_whichever_is_logged_first(before, crash):
    assert "the frob is askew" in cause_of(f"{before}{crash}Aborted (core dumped)\n").message


def test_an_abort_is_quoted_with_the_line_above_it():
    log = f"{LISTENS}Unsupported frob size 7\n/app/ggml/src/fattn.cu:9: fatal error\nAborted\n"
    assert "Unsupported frob size 7 /app/ggml/src/fattn.cu:9" in cause_of(log).message


def test_an_abort_with_its_own_reason_ends_an_engine_that_served():
    assert "no frob" in cause_of(f"{LISTENS}/app/src/llama-graph.cpp:9: no frob\n").message


def test_an_exception_that_nothing_caught_wins_over_one_that_was_logged():
    plugin = traceback("ERROR", "ModuleNotFoundError: No module named 'plugin'")
    assert "FrobError" in cause_of(f"{plugin}FrobError: askew\n").message
    died = vllm_lines("ERROR", "EngineCore failed to start.") + plugin
    assert cause_of(f"{died}FrobError: askew\n").code == "crash.module-missing"


def test_a_chain_of_exceptions_is_told_by_both_ends():
    link = "\n\nDuring handling of the above exception, another exception occurred:\n\n"
    chain = link.join(["KeyError: 'a'", "TypeError: b", "FrobError: askew"])
    other = link.join(["\nIndexError: 1", "IndexError: 2"])
    assert cause_of(chain + other).message.endswith("KeyError: 'a'. It led to: FrobError: askew")
    denied = "PermissionError: [Errno 13] Permission denied: '/a'"
    assert cause_of(chain + link + denied).code == "crash.denied"
