"""The engine's parent. Whatever fails here, it goes on forwarding signals until the engine ends."""

import contextlib
import gc
import os
import signal
import time
from collections.abc import Callable
from typing import NoReturn

from entrypoint.commands.watch import stopping
from entrypoint.commands.watch.handover import Handover
from entrypoint.commands.watch.memory import STEADY_SECONDS, Gauge
from entrypoint.commands.watch.relay import Relay, Tail

STOPS = {signal.SIGTERM, signal.SIGINT}
# Our own faults, and job control, which must stop us along with the engine.
_OURS = {"SIGILL", "SIGFPE", "SIGSEGV", "SIGBUS", "SIGPIPE", "SIGTSTP", "SIGTTIN", "SIGTTOU"}
SIGNALS = signal.valid_signals() - {signal.Signals[name] for name in _OURS}
# From the kernel, these are our own timer's, or a terminal's, which the engine gets too.
KEPT, SI_KERNEL = {signal.SIGALRM, signal.SIGINT, signal.SIGQUIT, signal.SIGWINCH}, 0x80

LOADING_GRACE_SECONDS = 1.0
DRAIN_SECONDS = 0.5  # for the last output of an engine that was stopped or killed
DIAGNOSIS_SECONDS = 10  # it takes 0.3 s of one CPU
POLL_SECONDS = 0.01


def watch(handover: Handover) -> NoReturn:
    gc.enable()  # the launcher runs without
    parent = Parent(handover)
    ending = parent.wait_for_engine()
    with contextlib.suppress(Exception):
        parent.finish(ending)
    os._exit(parent.status(ending))  # a relay's thread may be stalled for good


class Parent:
    def __init__(self, handover: Handover) -> None:
        self._handover = handover
        self._tail = Tail()
        self._relays = [Relay(source, target, self._tail) for source, target in handover.streams]
        self._gauge = Gauge(handover)
        self._endings: dict[int, int | None] = {handover.engine: None}
        self._stop: int | None = None  # the first signal that asked for one
        self._kill_at: float | None = None
        self._next_reading = 0.0

    def wait_for_engine(self) -> int:
        """Its exit code, or minus its signal."""
        while (ending := self._endings[self._handover.engine]) is None:
            self._keep_relaying()
            self._take_signal(self._do_what_is_due())
        return ending

    def status(self, ending: int) -> int:
        if self._stop and self._kill_at and ending == -signal.SIGKILL:
            return 128 + self._stop  # 137 would read as an OOM kill
        return 128 - ending if ending < 0 else ending

    def finish(self, ending: int) -> None:
        was_stopped = self._stop is not None or -ending in STOPS
        with contextlib.suppress(Exception):
            self._gauge.read()
            self._gauge.withdraw_note()
        for relay in self._relays:
            relay.close()
        # An engine that exits by itself would have waited for a stalled reader too.
        self._wait_until(self._is_drained, DRAIN_SECONDS if ending < 0 else float("inf"))
        if not was_stopped:
            self._diagnose(ending)

    def _is_drained(self) -> bool:
        self._keep_relaying()
        return all(relay.is_done for relay in self._relays)

    def _keep_relaying(self) -> None:
        for relay in self._relays:
            with contextlib.suppress(Exception):  # tried again at the next turn
                relay.keep_running()

    def _do_what_is_due(self) -> float:
        """And say how many seconds remain until the next thing is."""
        now = time.monotonic()
        if now >= self._next_reading:
            self._next_reading = now + STEADY_SECONDS
            with contextlib.suppress(Exception):
                self._next_reading = now + self._gauge.read()
        if self._kill_at is None:
            return self._next_reading - now
        if now >= self._kill_at:
            stopping.kill_tree(self._handover.engine)
        return POLL_SECONDS

    def _take_signal(self, seconds: float) -> None:
        # Python's sigtimedwait invents a signal when a pause outlasts its timeout.
        signal.setitimer(signal.ITIMER_REAL, max(seconds, POLL_SECONDS))
        taken = signal.sigwaitinfo(SIGNALS)
        number = taken.si_signo
        if number in STOPS and self._stop is None:
            self._begin_stop(number)
        is_kept = number == signal.SIGCHLD or (number in KEPT and taken.si_code == SI_KERNEL)
        if self._endings[self._handover.engine] is None and not is_kept:
            with contextlib.suppress(OSError):
                os.kill(self._handover.engine, number)
        self._reap()

    def _begin_stop(self, number: int) -> None:
        self._stop = number
        with contextlib.suppress(Exception):
            # Before the signal goes on, as a server that drains stops listening.
            if stopping.is_loading(self._tail.read(), self._handover):
                self._kill_at = time.monotonic() + LOADING_GRACE_SECONDS
        with contextlib.suppress(Exception):
            self._gauge.withdraw_note()

    def _reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] in self._endings:
                    self._endings[ended[0]] = os.waitstatus_to_exitcode(ended[1])

    def _wait_until(self, is_done: Callable[[], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not is_done() and time.monotonic() < deadline:
            self._take_signal(POLL_SECONDS)
            if self._stop:
                deadline = min(deadline, time.monotonic() + DRAIN_SECONDS)

    def _diagnose(self, ending: int) -> None:
        """In a child, whose fault or stall cannot change the exit status."""
        output, gauge = self._tail.read(), self._gauge
        is_mid_line = bool(self._relays) and self._relays[-1].ends_mid_line
        if child := os.fork():
            self._endings[child] = None
            self._wait_until(lambda: self._endings[child] is not None, DIAGNOSIS_SECONDS)
            if self._endings[child] is None:
                os.kill(child, signal.SIGKILL)
            return
        try:
            from entrypoint.commands.watch.verdict import Ending, announce

            ended = Ending(ending, gauge.saw_oom_kill, gauge.peak, output, is_mid_line)
            announce(ended, self._handover)
        finally:
            os._exit(0)
