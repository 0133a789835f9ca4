"""Run a probe that may hang, and leave nothing of it behind."""

import contextlib
import os
import pickle
import select
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NoReturn, TypeVar, cast

T = TypeVar("T")
Output = Callable[[], str]

# A child stuck in a driver or on a dead mount cannot be reaped; the start goes on without it.
REAP_SECONDS = 0.5
MAX_OUTPUT = 64 * 2**20


def within(seconds: float, probe: Callable[[], T]) -> T:
    """The probe's result or exception, or TimeoutError.

    It runs in a forked child: a hung thread could block exec, and NVML stays out of this process.
    """
    if sys.platform != "linux":  # nothing is launched there, and fork is absent or unsafe
        return probe()

    def send_outcome(pipe: int) -> None:
        try:
            outcome = pickle.dumps((True, probe()))
        except Exception as failure:
            outcome = _pickled_failure(failure)
        with open(pipe, "wb") as parent:
            parent.write(outcome)

    with _child(seconds, send_outcome) as collect:
        sent = collect()
    if not sent:
        raise ChildProcessError("the probe crashed")
    succeeded, result = pickle.loads(sent)
    if not succeeded:
        raise result
    return cast(T, result)


@contextlib.contextmanager
def running(argv: Sequence[str], env: Mapping[str, str], seconds: float) -> Iterator[Output]:
    """Start a program. The function given waits for all that it writes, or raises TimeoutError."""

    def become_program(pipe: int) -> None:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(pipe, 1)
        os.dup2(pipe, 2)
        os.execve(argv[0], list(argv), env)

    with _child(seconds, become_program) as collect:
        yield lambda: collect().decode(errors="replace")


def _pickled_failure(failure: Exception) -> bytes:
    with contextlib.suppress(Exception):  # a library's exception may not survive the trip
        outcome = pickle.dumps((False, failure))
        pickle.loads(outcome)
        return outcome
    return pickle.dumps((False, RuntimeError(f"{type(failure).__name__}: {failure}")))


@contextlib.contextmanager
def _child(seconds: float, work: Callable[[int], None]) -> Iterator[Callable[[], bytes]]:
    reader, writer = os.pipe()
    pid = os.fork()
    if pid == 0:
        _be_child(work, writer)
    try:
        os.close(writer)
        yield lambda: _read_all(reader, seconds)
    finally:
        os.close(reader)
        _end(pid)


def _read_all(reader: int, seconds: float) -> bytes:
    end, received = time.monotonic() + seconds, bytearray()
    while len(received) < MAX_OUTPUT:
        remaining = end - time.monotonic()
        if remaining <= 0 or not select.select([reader], [], [], remaining)[0]:
            raise TimeoutError(f"no answer in {seconds:g} s")
        if not (chunk := os.read(reader, 1 << 16)):
            break
        received += chunk
    return bytes(received)


def _be_child(work: Callable[[int], None], pipe: int) -> NoReturn:
    try:
        os.setpgid(0, 0)
        work(pipe)
    finally:
        os._exit(0)


def _end(pid: int) -> None:
    for kill in (os.killpg, os.kill):  # the child may not have made its group yet
        with contextlib.suppress(OSError):
            kill(pid, signal.SIGKILL)
    end = time.monotonic() + REAP_SECONDS
    # As PID 1 we inherit the probe's own children, so reap its whole group.
    for target in (pid, -pid):
        with contextlib.suppress(ChildProcessError):
            while time.monotonic() < end:
                if os.waitpid(target, os.WNOHANG)[0] == 0:
                    time.sleep(0.0005)
