"""Measure the watcher's memory, and compare the engine's speed with and without the watcher."""

import re
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from entrypoint.rules.resources import WATCHER_BYTES
from lab.llama import llama_prefix
from lab.models import CHAT, checkpoint, real_gguf
from lab.pod import GIB, MIB, Pod
from lab.server import LAUNCHER, Server, engine_env, serving
from lab.vllm import vllm_env

DECODED_TOKENS, REQUESTS = 64, 5
# On one CPU, any time that the watcher uses is taken from the engine.
POD = Pod(4 * GIB, 1, timed=True)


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


def report(rounds: int) -> Iterator[str]:
    yield f"| Engine | Tokens/s, watched over exec | Watcher, of {WATCHER_BYTES // MIB} MiB |"
    yield "|---|---|---|"
    for name, (argv, env) in _starts().items():
        ratios, peaks = [], []
        for turn in range(rounds):
            speeds = {}
            for watch in ("01", "10")[turn % 2]:
                with serving(argv, env | {"PREFLIGHT_WATCH": watch}, POD) as server:
                    speeds[watch] = _speed(server)
                    if watch == "1":
                        peaks.append(_peak(server.process.pid))
            ratios.append(speeds["1"] / speeds["0"])
        ratio = f"{statistics.median(ratios):.2f} ±{(max(ratios) - min(ratios)) / 2:.2f}"
        yield f"| {name} | {ratio} | {max(peaks) / MIB:.1f} MiB |"
