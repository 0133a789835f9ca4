"""vLLM's cold start: stock, prepared and unprepared, and from a slow disk."""

import contextlib
import shlex
import statistics
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bench.pods import tuned_vllm
from bench.starts import figure
from lab import traffic
from lab.home import home, locked, say
from lab.models import CHAT, LARGE_CHAT, checkpoint
from lab.pod import GIB, MIB, Pod, evict
from lab.server import LAUNCHER, Server, ServerFailed, engine_env, free_port, is_healthy, running
from lab.vllm import LOOPBACK_ONLY, copy_without_bytecode, without_bytecode
from lab.volumes import volume

POD = Pod(4 * GIB, cpus=2, uid=1000770000, timed=True)
SLOW_DISK = replace(POD, memory=12 * GIB, disk_rate=125_000_000)
DECODED_TOKENS = 192  # the speed of a dozen varies by a third from one request to the next
PICTURE = "start-time.png"
# Each phase, and the line of vLLM's log that ends it.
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
    peak: float  # MiB of anonymous memory, from the first instant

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
    records = {"PREFLIGHT_RECORDS": str(prefix / "records")}
    env = engine_env(prefix, HOME="/", **LOOPBACK_ONLY, **records, **env)
    return Start([LAUNCHER, model, *args], env, [prefix, model, *pod.mounts], pod)


def tuned() -> tuple[list[str], dict[str, str]]:
    """The flags and the variables with which the bare engine starts best in POD."""
    words = shlex.split(f"HOME=/tmp USER=vllm {tuned_vllm(cpus=2, gib=4, blocks=129)}")
    flags = [word for word in words if "=" not in word]
    return flags, dict(word.split("=") for word in words if "=" in word)


def stock(model: Path) -> Start:
    flags, variables = tuned()
    env = engine_env(without_bytecode(), **LOOPBACK_ONLY, **variables)
    return Start(["vllm", "serve", model, *flags], env, [without_bytecode(), model])


@contextlib.contextmanager
def prepared() -> Iterator[Path]:
    """The environment of our image."""
    with volume() as folder:
        copy_without_bytecode(prefix := folder / "vllm")
        env = engine_env(prefix, PREFLIGHT_RECORDS=str(prefix / "records"))
        subprocess.run([LAUNCHER, "prepare"], env=env, check=True)
        yield prefix


def _round(image: Path, model: Path) -> Iterator[tuple[str, Start]]:
    yield "stock, tuned by hand", stock(model)
    with volume() as cache:
        pod = replace(POD, mounts=(cache,))
        unprepared = launched(without_bytecode(), model, pod, PREFLIGHT_CACHE=str(cache))
        yield "not prepared, first start", unprepared
        yield "not prepared, kept cache", unprepared
    yield "prepared", launched(image, model)


def _slow_round(image: Path, model: Path) -> Iterator[tuple[str, Start]]:
    args = ("--dtype", "bfloat16", "--max-model-len", "2048", "--max-num-seqs", "4")
    yield "1.7B", launched(image, model, SLOW_DISK, *args, PREFLIGHT_SKIP="start.read-ahead")
    yield "1.7B, read ahead", launched(image, model, SLOW_DISK, *args)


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
    with prepared() as image:
        runs = _measure_all(_round(image, checkpoint(CHAT)) for _ in range(rounds))
    yield from _table(runs)
    draw({name: _median_phases(each) for name, each in runs.items()}, home() / PICTURE)
    say(f"the README's picture is {home() / PICTURE}")


def report_slow_disk(rounds: int) -> Iterator[str]:
    with prepared() as image:
        runs = _measure_all(_slow_round(image, checkpoint(LARGE_CHAT)) for _ in range(rounds))
    yield from _table(runs)
