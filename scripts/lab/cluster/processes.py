"""Run servers that cannot outlive the tests, and wait for them to respond."""

import contextlib
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
Process = subprocess.Popen[bytes]

LIFETIME_SECONDS = 2 * 3600
# This prefix ends a server when its time is up, or when the tests themselves are killed.
GUARD = ("setpriv", "--pdeathsig=TERM", "timeout", "--kill-after=5", str(LIFETIME_SECONDS))
POLL_SECONDS, START_SECONDS = 2, 300


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as held:
        servers = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


def output_of(*command: str | Path, given: str | None = None, seconds: int = 600) -> str:
    done = subprocess.run(
        command, input=given or "", capture_output=True, text=True, timeout=seconds
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stderr[-3000:]}")
    return done.stdout


def wait_for(what: str, find: Callable[[], T | None], seconds: int) -> T:
    deadline = time.monotonic() + seconds
    while not (found := find()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(POLL_SECONDS)
    return found


def wait_for_answer(process: Process, what: str, ask: Callable[[], object]) -> None:
    def answers() -> bool:
        if process.poll() is not None:
            raise RuntimeError(f"{what} ended with status {process.returncode}")
        try:
            ask()
        except RuntimeError:
            return False
        return True

    wait_for(what, answers, START_SECONDS)


@contextlib.contextmanager
def server(logs: Path, program: str | Path, *args: str | Path) -> Iterator[Process]:
    """Run a server during the `with` block. Print the end of its log if the block raises."""
    log = logs / f"{Path(program).name}.log"
    command = [*GUARD, program, *args]
    with log.open("w") as file:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, start_new_session=True
        )
    try:
        yield process
    except Exception:
        print(f"{log}:\n{log.read_text(errors='replace')[-2000:]}")
        raise
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # The server has no state worth saving.
        process.wait()
