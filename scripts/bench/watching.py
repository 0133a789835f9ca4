"""Measure what the watcher costs, and compare the engine's speed with and without it."""

import re
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

from entrypoint.rules.resources import WATCHER_BYTES
from lab.home import locked
from lab.llama import llama_prefix
from lab.models import CHAT, checkpoint, real_gguf
from lab.pod import GIB, MIB, Pod, evict
from lab.server import LAUNCHER, Server, engine_env, free_port, running, serving
from lab.vllm import vllm_env

DECODED_TOKENS, REQUESTS = 64, 5
# On one CPU, any time that the watcher uses is taken from the engine.
POD = Pod(4 * GIB, 1, timed=True)
# The disk is slow, so that even llama-server's start lasts long enough to be measured.
SLOW_POD = Pod(4 * GIB, 1, timed=True, disk_rate=15 * MIB)
SETTLING_SECONDS, IDLE_SECONDS = 1, 20


def _starts() -> dict[str, tuple[list[str | Path], dict[str, str]]]:
    llama = [LAUNCHER, "-m", real_gguf(CHAT)], engine_env(llama_prefix())
    return {
        "llama-server": llama,
        "llama-server --verbose": ([*llama[0], "--verbose"], llama[1]),
        "vLLM": ([LAUNCHER, checkpoint(CHAT)], vllm_env()),
    }


def _speed(server: Server) -> float:
    body = {"prompt": [5], "max_tokens": DECODED_TOKENS, "ignore_eos": True}
    seconds = []
    for _ in range(REQUESTS):
        started = time.monotonic()
        server.call("/v1/completions", body)
        seconds.append(time.monotonic() - started)
    return DECODED_TOKENS / min(seconds)


def _peak(pid: int) -> int:
    """Return a process's peak resident bytes since its last exec, including mapped code."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s+(\d+) kB", status)[0]) * 1024


def _watching() -> dict[str, str]:
    return {"PREFLIGHT_WATCH": "1", "PREFLIGHT_STATUS_PORT": f"127.0.0.1:{free_port()}"}


def _share_of_a_core(pid: int, wait: Callable[[], object]) -> float:
    process, began = psutil.Process(pid), time.monotonic()
    before = sum(process.cpu_times()[:2])
    wait()
    return (sum(process.cpu_times()[:2]) - before) / (time.monotonic() - began)


def _shares(argv: list[str | Path], env: dict[str, str]) -> tuple[float, float]:
    """Return the watcher's share of a core while the engine starts, and once it serves."""
    port, env = free_port(), env | _watching()
    listening = [*argv, "--host", "127.0.0.1", "--port", str(port)]
    evict(word for word in argv if isinstance(word, Path))
    with locked("engine"), running(listening, env, port, SLOW_POD, 600) as server:
        while "] exec: " not in server.log and server.process.poll() is None:
            time.sleep(0.1)
        time.sleep(SETTLING_SECONDS)  # Until then, the process is the launcher or is importing.
        starting = _share_of_a_core(server.process.pid, server.wait_healthy)
        return starting, _share_of_a_core(server.process.pid, lambda: time.sleep(IDLE_SECONDS))


def report(rounds: int) -> Iterator[str]:
    memory = f"Watcher, of {WATCHER_BYTES // MIB} MiB"
    yield f"| Engine | Tokens/s, watched over exec | {memory} | A core, starting | Serving |"
    yield "|---|---|---|---|---|"
    for name, (argv, env) in _starts().items():
        ratios, peaks = [], []
        for turn in range(rounds):
            speeds = {}
            for watch in ("01", "10")[turn % 2]:
                with serving(argv, env | (_watching() if watch == "1" else {}), POD) as server:
                    speeds[watch] = _speed(server)
                    if watch == "1":
                        peaks.append(_peak(server.process.pid))
            ratios.append(speeds["1"] / speeds["0"])
        ratio = f"{statistics.median(ratios):.2f} ±{(max(ratios) - min(ratios)) / 2:.2f}"
        shares = " | ".join(f"{share:.2%}" for share in _shares(argv, env))
        yield f"| {name} | {ratio} | {max(peaks) / MIB:.1f} MiB | {shares} |"
