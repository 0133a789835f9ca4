"""Run a function or a program that may hang, with a deadline, and clean up its processes."""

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

# A child that is stuck in a driver or on a dead mount cannot be reaped. After this long, the start
# continues without waiting for it.
REAP_SECONDS = 0.5
MAX_OUTPUT = 64 * 2**20


def within(seconds: float, probe: Callable[[], T]) -> T:
    """Return what `probe` returns or raise what it raises. Raise TimeoutError after `seconds`.

    The probe runs in a forked child, because a hung thread could block the exec. That also keeps
    NVML out of this process.
    """
    # No engine is launched on other systems, and their fork is missing or unsafe.
    if sys.platform != "linux":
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
    """Start a program, and yield a function that waits for all of its output.

    That function raises TimeoutError after `seconds`. The program is killed when the context ends.
    """

    def become_program(pipe: int) -> None:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(pipe, 1)
        os.dup2(pipe, 2)
        os.execve(argv[0], list(argv), env)

    with _child(seconds, become_program) as collect:
        yield lambda: collect().decode(errors="replace")


def _pickled_failure(failure: Exception) -> bytes:
    """Pickle an exception for the parent, or a RuntimeError with its text if that fails."""
    with contextlib.suppress(Exception):  # A library's exception may not survive pickling.
        outcome = pickle.dumps((False, failure))
        pickle.loads(outcome)
        return outcome
    return pickle.dumps((False, RuntimeError(f"{type(failure).__name__}: {failure}")))


@contextlib.contextmanager
def _child(seconds: float, work: Callable[[int], None]) -> Iterator[Callable[[], bytes]]:
    """Run `work` in a forked child, and yield a function that reads what it writes to its pipe."""
    reader, writer = os.pipe()
    pid = os.fork()
    if pid == 0:
        _run_in_child(work, writer)
    try:
        os.close(writer)
        yield lambda: _read_all(reader, seconds)
    finally:
        os.close(reader)
        _kill_and_reap(pid)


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


def _run_in_child(work: Callable[[int], None], pipe: int) -> NoReturn:
    try:
        os.setpgid(0, 0)
        work(pipe)
    finally:
        os._exit(0)


def _kill_and_reap(pid: int) -> None:
    for kill in (os.killpg, os.kill):  # The child may not have created its process group yet.
        with contextlib.suppress(OSError):
            kill(pid, signal.SIGKILL)
    end = time.monotonic() + REAP_SECONDS
    # PID 1 inherits the probe's own children, so the whole process group is reaped.
    for target in (pid, -pid):
        with contextlib.suppress(ChildProcessError):
            while time.monotonic() < end:
                if os.waitpid(target, os.WNOHANG)[0] == 0:
                    time.sleep(0.0005)
