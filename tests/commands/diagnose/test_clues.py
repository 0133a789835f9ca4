"""An exit status, or the launcher's own refusal, can be the cause of a crash."""

import pytest

from support.diagnosing import HEALTHY, OK, cause_of, findings_of, vllm_lines


def test_an_exit_status_counts_unless_it_is_clean():
    ending = "chat-1 exited with code {}\n".format
    assert findings_of(ending(0)) == ()
    assert cause_of(ending(0) + ending(137)).code == "crash.killed"


def test_our_own_refusal_is_the_cause_unless_the_engine_started_anyway():
    refusal = "[preflight] ERROR model.missing: /m does not exist. Fix: mount it\n"
    assert (cause_of(refusal).code, str(cause_of(refusal).fix)) == ("model.missing", "mount it")
    assert findings_of(f"{refusal}[preflight] exec: vllm serve /m\n") == ()


OURS = "[preflight] ERROR crash.out-of-memory: the engine died of signal 9: no memory. Fix: add it"
REFUSAL = "[preflight] ERROR model.missing: /m does not exist. Fix: mount it\n"


@pytest.mark.parametrize(
    "prompt",
    [
        vllm_lines("INFO", f"Received request 1: prompt: '{OURS}'"),
        vllm_lines("INFO", OURS),
        vllm_lines("ERROR", f"ValueError: cannot render {OURS}"),
        f'srv  log_server_r: request:  {{"prompt": "{OURS} CUDA out of memory"}}\n',
        f"0.01.000.000 D prompt: why does it log this?\n{OURS}\n{OK}",
        f"0.01.000.000 D {OURS}\n",
        f"0.01.000.000 D prompt: why does it log this?\n{REFUSAL}",
        f"0.01.000.000 D prompt: and this?\n[preflight] machine: 2 CPUs\n{REFUSAL}{OK}",
        vllm_lines("INFO", "Received request 1: prompt: 'NCCL WARN Address already in use'"),
    ],
)
def test_a_prompt_that_quotes_our_own_line_is_no_finding(prompt):
    assert findings_of(HEALTHY + prompt) == ()


@pytest.mark.parametrize("before", ["", "chat-0 server ", "    Message:   ", "Loading:  50%"])
def test_our_own_line_is_read_after_a_prefix_or_a_progress_bar(before):
    assert cause_of(HEALTHY + before + OURS).code == "crash.out-of-memory"


def test_a_restart_may_be_refused_after_a_start_that_served():
    assert cause_of(f"{HEALTHY}[preflight] machine: 2 CPUs\n{REFUSAL}").code == "model.missing"


@pytest.mark.parametrize("error", ["EOFError: Ran out of input", "ZMQError: No such device"])
def test_an_exception_with_a_message_of_its_own_is_no_echo(error):
    log = f"EOFError\n{error}\nRuntimeError: Engine core initialization failed.\n"
    assert cause_of(log).message.endswith(error)


def test_an_error_that_is_logged_as_a_warning_counts_until_the_engine_gets_past_it():
    error = "0.00.100.000 W get_repo_commit: error: HTTPS is not supported. Please rebuild with:\n"
    assert cause_of(error).code == "crash.build-lacks"
    assert findings_of(f"{error}0.00.200.000 I srv    load_model: loading model 'm.gguf'\n") == ()


def test_a_shells_complaint_is_quoted():
    assert "vlm: command not found" in cause_of("bash: line 1: vlm: command not found\n").message
