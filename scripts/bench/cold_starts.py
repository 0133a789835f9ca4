"""Time vLLM's cold start: stock, through the launcher, and after `prepare`.

Separate reports time a start without bytecode and a start from a slow disk.
"""

import contextlib
import shlex
import statistics
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bench.pods import tuned_vllm
from bench.starts import figure
from lab import traffic
from lab.home import home, locked, say
from lab.models import CHAT, LARGE_CHAT, checkpoint
from lab.pod import GIB, MIB, Pod, evict
from lab.server import LAUNCHER, Server, ServerFailed, engine_env, free_port, is_healthy, running
from lab.vllm import LOOPBACK_ONLY, vllm_prefix, without_bytecode
from lab.volumes import volume

POD = Pod(4 * GIB, cpus=2, uid=1000770000, timed=True)
SLOW_DISK = replace(POD, memory=12 * GIB, disk_rate=125_000_000)
# Over only a dozen tokens, the speed varies by a third from one request to the next.
DECODED_TOKENS = 192
PICTURE = "start-time.png"
# This maps each phase to the line of vLLM's log that ends it.
PHASES = {
    "API server imports": "non-default args",
    "Model inspection": "Resolved architecture",
    "Engine imports": "Initializing a V1 LLM engine",
    "Worker set-up": "Starting to load model",
    "Loading": "Loading weights took",
    "Warm-up and serving": None,
}


@dataclass(frozen=True)
class Start:
    argv: Sequence[str | Path]
    env: Mapping[str, str]
    cold: Sequence[Path]
    pod: Pod = POD


@dataclass(frozen=True)
class Run:
    phases: list[float]
    speed: float
    peak: float  # MiB of anonymous memory, sampled from the moment the process starts

    @property
    def healthy(self) -> float:
        return sum(self.phases)


def _phases(server: Server) -> list[float]:
    ends: list[float] = []
    for line in PHASES.values():
        while not (line in server.log if line else is_healthy(server.port)):
            if server.process.poll() is not None:
                raise ServerFailed(f"exit status {server.process.returncode}", server.log)
            time.sleep(0.1)
        ends.append(time.monotonic() - server.started)
    return [end - begin for begin, end in zip([0.0, *ends], ends, strict=False)]


def check_answer(server: Server) -> None:
    if "Paris" not in traffic.chat(server, max_tokens=10):
        raise ServerFailed("the answer is wrong", server.log)


def measure(start: Start) -> Run:
    port = free_port()
    argv = [*start.argv, "--host", "127.0.0.1", "--port", str(port)]
    with locked("engine"), volume() as tmp:
        evict(start.cold)
        pod = replace(start.pod, mounts=(tmp, *start.pod.mounts))
        with running(argv, start.env, port, pod, 600) as server, server.cgroups.watching() as peaks:
            phases = _phases(server)
            check_answer(server)
            began = time.monotonic()
            traffic.complete(server, traffic.tokens(1), DECODED_TOKENS, ignore_eos=True)
            return Run(phases, DECODED_TOKENS / (time.monotonic() - began), max(peaks) / MIB)


def launched(prefix: Path, model: Path, pod: Pod = POD, *args: str, **env: str) -> Start:
    cold = [prefix, model, *pod.mounts, *map(Path, filter(None, [env.get("PREFLIGHT_RECORDS")]))]
    env = engine_env(prefix, HOME="/", **LOOPBACK_ONLY, **env)
    return Start([LAUNCHER, model, *args], env, cold, pod)


def tuned() -> tuple[list[str], dict[str, str]]:
    """Return the flags and variables with which the bare engine starts best in POD."""
    words = shlex.split(f"HOME=/tmp USER=vllm {tuned_vllm(cpus=2, gib=4, blocks=129)}")
    flags = [word for word in words if "=" not in word]
    return flags, dict(word.split("=") for word in words if "=" in word)


def stock(prefix: Path, model: Path) -> Start:
    flags, variables = tuned()
    env = engine_env(prefix, **LOOPBACK_ONLY, **variables)
    return Start(["vllm", "serve", model, *flags], env, [prefix, model])


@contextlib.contextmanager
def prepared() -> Iterator[dict[str, str]]:
    """Run `prepare` on the test vLLM, as our image does. Yield the variable for its records."""
    with volume() as folder:
        records = {"PREFLIGHT_RECORDS": str(folder)}
        subprocess.run([LAUNCHER, "prepare"], env=engine_env(vllm_prefix(), **records), check=True)
        yield records


def _round(records: Mapping[str, str], model: Path) -> Iterator[tuple[str, Start]]:
    yield "stock, with tuned flags", stock(vllm_prefix(), model)
    yield "launched", launched(vllm_prefix(), model)
    yield "launched after prepare", launched(vllm_prefix(), model, **records)


def _round_without_bytecode(model: Path) -> Iterator[tuple[str, Start]]:
    yield "stock, with tuned flags", stock(without_bytecode(), model)
    with volume() as cache:
        pod = replace(POD, mounts=(cache,))
        cached = launched(without_bytecode(), model, pod, PREFLIGHT_CACHE=str(cache))
        yield "launched, with an empty cache volume", cached
        yield "launched again on that volume", cached


def _slow_round(records: Mapping[str, str], model: Path) -> Iterator[tuple[str, Start]]:
    args = ("--dtype", "bfloat16", "--max-model-len", "2048", "--max-num-seqs", "4")
    start = partial(launched, vllm_prefix(), model, SLOW_DISK, *args, **records)
    yield "1.7B", start(PREFLIGHT_SKIP="start.read-ahead")
    yield "1.7B, read ahead", start()


def _measure_all(rounds: Iterator[Iterator[tuple[str, Start]]]) -> dict[str, list[Run]]:
    runs: dict[str, list[Run]] = {}
    for starts in rounds:
        for name, start in starts:
            runs.setdefault(name, []).append(run := measure(start))
            say(f"{name}: healthy in {run.healthy:.1f} s")
    return runs


def _median_phases(runs: list[Run]) -> list[float]:
    return [statistics.median(each) for each in zip(*(run.phases for run in runs), strict=True)]


def _table(runs: Mapping[str, list[Run]]) -> Iterator[str]:
    yield f"| Start | Healthy, s | Ratio | {' | '.join(PHASES)} | Tokens/s | Peak MiB |"
    yield "|---" * (len(PHASES) + 5) + "|"
    baseline = statistics.median(run.healthy for run in next(iter(runs.values())))
    for name, each in runs.items():
        healthy = [run.healthy for run in each]
        cells = (
            name,
            figure(healthy),
            f"{statistics.median(healthy) / baseline:.2f}",
            *(f"{seconds:.1f}" for seconds in _median_phases(each)),
            figure([run.speed for run in each]),
            figure([run.peak for run in each], spread=False),
        )
        yield f"| {' | '.join(cells)} |"


def draw(phases: Mapping[str, list[float]], path: Path) -> None:
    from matplotlib.figure import Figure

    picture = Figure(figsize=(8, 2.3), layout="constrained")
    axes, ends = picture.subplots(), [0.0] * len(phases)
    for phase, seconds in zip(PHASES, zip(*phases.values(), strict=True), strict=True):
        bars = axes.barh(list(phases), seconds, left=ends, label=phase)
        ends = [end + more for end, more in zip(ends, seconds, strict=True)]
    axes.bar_label(bars, [f"{end:.0f} s" for end in ends], padding=4)
    axes.set(xlabel="seconds until healthy", xlim=(0, 1.08 * max(ends)))
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    picture.legend(loc="outside right upper", frameon=False, fontsize=9)
    picture.savefig(path, dpi=100)


def report(rounds: int) -> Iterator[str]:
    with prepared() as records:
        runs = _measure_all(_round(records, checkpoint(CHAT)) for _ in range(rounds))
    yield from _table(runs)
    draw({name: _median_phases(each) for name, each in runs.items()}, home() / PICTURE)
    say(f"the README's picture is {home() / PICTURE}")


def report_without_bytecode(rounds: int) -> Iterator[str]:
    yield from _table(
        _measure_all(_round_without_bytecode(checkpoint(CHAT)) for _ in range(rounds))
    )


def report_slow_disk(rounds: int) -> Iterator[str]:
    with prepared() as records:
        runs = _measure_all(_slow_round(records, checkpoint(LARGE_CHAT)) for _ in range(rounds))
    yield from _table(runs)
