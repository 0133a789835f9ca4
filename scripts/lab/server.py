"""Run a server on loopback under a deadline, and talk to it."""

import contextlib
import functools
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lab.home import locked
from lab.pod import Cgroups, Pod, evict, limited

LAUNCHER = str(Path(sys.executable).with_name("llm-entrypoint"))
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class ServerFailed(Exception):
    def __init__(self, cause: str, log: str) -> None:
        super().__init__(f"{cause}\n{log[-8000:]}")
        self.log = log


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def engine_env(prefix: Path, **extra: str) -> dict[str, str]:
    """Return a container's bare environment, with the engine under `prefix` on PATH."""
    return {"PATH": f"{prefix / 'bin'}:{SYSTEM_PATH}", "LANG": "C.UTF-8", **extra}


def request(port: int, path: str, body: object = None, timeout: float = 300) -> tuple[int, Any]:
    """Send a GET, or a POST if there is a body. Return the status and the parsed JSON."""
    data = None if body is None else json.dumps(body).encode()
    return send(port, path, data, "application/json", timeout)


def send(
    port: int, path: str, data: bytes | None, kind: str, timeout: float = 300
) -> tuple[int, Any]:
    url = f"http://127.0.0.1:{port}{path}"
    try:
        call = urllib.request.Request(url, data, {"Content-Type": kind})
        response = _DIRECT.open(call, timeout=timeout)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, json.loads(response.read() or "null")


def is_healthy(port: int) -> bool:
    try:
        return request(port, "/health", timeout=5)[0] == 200
    except OSError:
        return False


@dataclass
class Server:
    process: "subprocess.Popen[bytes]"
    port: int
    log_file: Path
    cgroups: Cgroups | None
    started: float

    @property
    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def wait_healthy(self) -> float:
        """Wait until the server is healthy, and return the seconds since it was started.

        The wait needs no timeout, because the process is killed at its deadline.
        """
        while not is_healthy(self.port):
            if self.process.poll() is not None:
                raise ServerFailed(f"exit status {self.process.returncode}", self.log)
            time.sleep(0.1)
        return time.monotonic() - self.started

    def call(self, path: str, body: object = None, timeout: float = 300) -> Any:
        """Send a request and return its JSON. Raise ServerFailed unless the status is 200."""
        status, answer = request(self.port, path, body, timeout)
        if status != 200:
            raise ServerFailed(f"{path} answered {status}: {answer}", self.log)
        return answer


def _kill(process: "subprocess.Popen[bytes]") -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def running(
    argv: Sequence[str | Path], env: Mapping[str, str], port: int, pod: Pod | None, deadline: float
) -> Iterator[Server]:
    """Start `argv` as it is, and SIGKILL it after `deadline` seconds or on leaving."""
    with contextlib.ExitStack() as cleanup:
        cgroups = cleanup.enter_context(limited(pod)) if pod else None
        log = cleanup.enter_context(tempfile.NamedTemporaryFile(suffix=".log"))
        started = time.monotonic()
        process = subprocess.Popen(
            cgroups.command(argv) if cgroups else argv,
            env=env,
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        kill = functools.partial(_kill, process)
        timer = threading.Timer(deadline, kill)
        for step in (process.wait, kill, timer.cancel):
            cleanup.callback(step)
        timer.start()
        yield Server(process, port, Path(log.name), cgroups, started)


@contextlib.contextmanager
def serving(
    argv: Sequence[str | Path],
    env: Mapping[str, str],
    pod: Pod | None = None,
    *,
    cold: Iterable[Path] = (),
    deadline: float = 300,
) -> Iterator[Server]:
    """Yield a healthy server on a free loopback port. Only one runs at a time on a machine."""
    with locked("engine"):
        if cold:
            evict(cold)
        port = free_port()
        listening = [*argv, "--host", "127.0.0.1", "--port", str(port)]
        with running(listening, env, port, pod, deadline) as server:
            server.wait_healthy()
            yield server
