"""The engines' signatures and the common ones make up one list."""

import signal

import pytest

from entrypoint.commands.diagnose.signatures import signatures
from entrypoint.commands.watch.handover import Handover
from entrypoint.commands.watch.verdict import Ending, judge

HANDOVER = Handover(**dict.fromkeys(Handover._fields))._replace(secrets=frozenset(), memory_plan="")
WORKER_DIED = b"ERROR 01-05 10:00:00 [executor.py:406] Worker proc VllmWorker-0 died unexpectedly"
PORT_TAKEN = b"OSError: [Errno 98] Address already in use"


def test_no_two_signatures_have_the_same_order():
    orders = [signature.order for signature in signatures()]
    assert orders == sorted(set(orders))


@pytest.mark.parametrize(
    ("output", "saw_oom_kill", "code"),
    [
        (WORKER_DIED, False, "crash.worker-killed"),
        (WORKER_DIED, True, "crash.out-of-memory"),
        (b"Killed", True, "crash.out-of-memory"),
        (b"FrobError: the frob is askew", True, "crash.out-of-memory"),
        (PORT_TAKEN, True, "crash.port-taken"),
    ],
)
def test_an_oom_kill_overrules_only_a_cause_that_it_can_explain(output, saw_oom_kill, code):
    finding, _ = judge(Ending(1, saw_oom_kill, None, output), HANDOVER)
    assert finding.code == code


@pytest.mark.parametrize(
    ("ending", "output", "basis"),
    [(1, b"loading\n" + PORT_TAKEN, PORT_TAKEN.decode()), (-signal.SIGSEGV, b"", "the signal")],
)
def test_the_watcher_quotes_a_line_without_its_number(ending, output, basis):
    finding, _ = judge(Ending(ending, False, None, output), HANDOVER)
    assert finding.rests_on.basis == basis
