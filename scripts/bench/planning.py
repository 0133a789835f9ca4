"""Measure the launcher's own time and memory."""

import compileall
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import entrypoint
from entrypoint.engines.vllm.install.fatbin import read_kernels
from lab.llama import llama_prefix
from lab.models import sparse_gguf
from lab.pod import MIB, evict
from lab.server import LAUNCHER, engine_env
from lab.sparse_checkpoint import make_many_shards
from lab.vllm import official_wheel

# A child inherits its parent's peak memory, so a small interpreter spawns the measured command.
_MEASURE = """
import os, sys, time
started = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_WRONLY, 0) for fd in (1, 2)]
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(child, 0)
print(status, time.perf_counter() - started, usage.ru_maxrss)
"""
NEWEST_WHEEL = "0.35.0"
NODE = {"gpus": [{"capability": "9.0", "total": "140Gi"}] * 8, "vllm": {"device": "cuda"}}


def cost(argv: Sequence[str | Path], env: Mapping[str, str]) -> tuple[float, float]:
    """Run a command, and return its seconds and the peak MiB of its largest process."""
    command = [sys.executable, "-S", "-c", _MEASURE, *argv]
    status, seconds, kib = subprocess.check_output(command, env=env).split()
    if int(status):
        raise RuntimeError(f"{argv} failed")
    return float(seconds), int(kib) * 1024 / MIB


def compile_launcher() -> None:
    """Compile the launcher to bytecode, as pip and the images do. Editable installs may lack it."""
    compileall.compile_dir(Path(entrypoint.__file__).parent, quiet=1)


def medians(
    commands: Sequence[Sequence[str | Path]], env: Mapping[str, str], rounds: int
) -> list[tuple[float, ...]]:
    runs = [[cost(argv, env) for argv in commands] for _ in range(rounds)]
    return [
        tuple(map(statistics.median, zip(*each, strict=True))) for each in zip(*runs, strict=True)
    ]


def _kernels() -> str:
    (library,) = official_wheel(NEWEST_WHEEL).glob("vllm/_C_stable*.so")
    evict([library])
    started = time.perf_counter()
    with library.open("rb") as file:
        targets = read_kernels(file).targets
    return (
        f"Kernel coverage of vLLM {NEWEST_WHEEL} ({library.stat().st_size // MIB} MiB, "
        f"{len(targets)} targets), cold: {time.perf_counter() - started:.3f} s."
    )


def report(rounds: int) -> Iterator[str]:
    model, env = sparse_gguf("llama-3.1-8b"), engine_env(llama_prefix())
    opens = [sys.executable, "-c", "import gguf, sys; gguf.GGUFReader(sys.argv[1])", model]
    ours, theirs = medians([[LAUNCHER, "plan", "-m", model], opens], env, rounds)
    yield (
        f"A plan of the 8B GGUF: {ours[0]:.3f} s and {ours[1]:.0f} MiB. gguf.GGUFReader: "
        f"{theirs[0]:.1f} s and {theirs[1]:.0f} MiB. {theirs[0] / ours[0]:.0f}x faster."
    )
    with tempfile.TemporaryDirectory() as scratch:
        node = Path(scratch, "node.json")
        node.write_text(json.dumps(NODE))
        folders = [make_many_shards(Path(scratch, str(count)), count) for count in (20, 200)]
        commands = [[LAUNCHER, "plan", "--machine", node, folder] for folder in folders]
        small, large = medians(commands, env, rounds)
    yield (
        f"A plan of 200 shards and 150,000 tensors: {large[0]:.2f} s and {large[1]:.0f} MiB. "
        f"Of 20 shards: {small[0]:.2f} s. {large[0] / small[0]:.1f}x."
    )
    yield _kernels()
