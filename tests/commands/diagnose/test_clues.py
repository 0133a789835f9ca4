"""An exit status, or the launcher's own refusal, can be the cause of a crash."""

from support.diagnosing import cause_of, findings_of


def test_an_exit_status_counts_unless_it_is_clean():
    ending = "chat-1 exited with code {}\n".format
    assert findings_of(ending(0)) == ()
    assert cause_of(ending(0) + ending(137)).code == "crash.killed"


def test_our_own_refusal_is_the_cause_unless_the_engine_started_anyway():
    refusal = "[preflight] ERROR model.missing: /m does not exist. Fix: mount it\n"
    assert (cause_of(refusal).code, str(cause_of(refusal).fix)) == ("model.missing", "mount it")
    assert findings_of(f"{refusal}[preflight] exec: vllm serve /m\n") == ()
