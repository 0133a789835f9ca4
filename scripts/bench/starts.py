"""Compare bare, hand-tuned and launched starts of real engines under real cgroup limits."""

import json
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bench.planning import cost
from bench.pods import VARIANTS, Trial
from lab import traffic
from lab.chats import Chats, hold
from lab.home import say
from lab.pod import MIB, limited
from lab.server import Server, ServerFailed, serving

DECODED_TOKENS = 48
CHATS = Chats(turns=2, words=12)
CACHE_IS_FULL = "removing oldest entry"  # in llama-server's log
GIVE_UP_AFTER = 2  # A start that has failed this often and never served is not tried again.


@dataclass
class Run:
    healthy: float | None = None
    speed: float | None = None
    survived: bool = False  # whether the load test ended without an OOM kill
    computed: int | None = None  # the prompt tokens computed during six users' chats
    filled: bool = False
    anonymous: float | None = None  # MiB, once traffic has filled the caches


def _decoding_speed(server: Server) -> float:
    started = time.monotonic()
    answer = traffic.complete(server, traffic.tokens(1, 1), DECODED_TOKENS, ignore_eos=True)
    return float(answer["usage"]["completion_tokens"]) / (time.monotonic() - started)


def _load(server: Server, trial: Trial, run: Run) -> None:
    with server.cgroups.watching() as peaks:
        if trial.engine == "llama-server":
            run.computed = hold(server, CHATS).tokens
        for first in range(0, trial.prompts, 4):
            seeds = range(first, min(first + 4, trial.prompts))
            traffic.together(lambda n: traffic.complete(server, traffic.tokens(300, n + 2)), seeds)
    run.filled = CACHE_IS_FULL in server.log
    run.survived = not server.cgroups.oom_kills()
    run.anonymous = max(peaks) / MIB


def _start(trial: Trial, variant: str, is_first: bool) -> Run:
    """Start one variant of a trial, and measure it.

    Only the first round runs the load test, which takes minutes and counts tokens, not seconds.
    """
    run = Run()
    try:
        with serving(*trial.start(variant), trial.pod, cold=trial.files, deadline=400) as server:
            run.healthy = time.monotonic() - server.started
            traffic.complete(server, traffic.tokens(1), 4)
            run.speed = _decoding_speed(server)
            if is_first:
                _load(server, trial, run)
    except (ServerFailed, OSError):
        say(f"{trial}: {variant} failed")
    return run


def _plan(trial: Trial) -> tuple[float, float, float]:
    """Run `plan` in the pod. Return its seconds, its peak MiB and the MiB that it plans for."""
    (launcher, *args), env = trial.start("launched")
    with limited(trial.pod) as cgroups:
        command = cgroups.command([launcher, "plan", "--json", *args])
        done = subprocess.run(command, env=env, capture_output=True, check=True)
        seconds, mib = cost(["/usr/bin/env", *command], env)
    memory = json.loads(done.stdout)["memory"]
    return seconds, mib, (memory["weights"] + memory["kv_cache"] + memory["overhead"]) / MIB


def figure(values: Sequence[float | None], spread: bool = True) -> str:
    known = [value for value in values if value is not None]
    if not known:
        return "-"
    median = statistics.median(known)
    return f"{median:.1f} ±{(max(known) - min(known)) / 2:.1f}" if spread else f"{median:.0f}"


def _measure(trial: Trial, rounds: int) -> Iterator[str]:
    runs: dict[str, list[Run]] = {variant: [] for variant in VARIANTS}
    plans = []
    for number in range(rounds):
        # Rotate the order, so that no variant always runs after the same other variant.
        turn = number % len(VARIANTS)
        for variant in VARIANTS[turn:] + VARIANTS[:turn]:
            if len(runs[variant]) < GIVE_UP_AFTER or any(run.healthy for run in runs[variant]):
                runs[variant].append(_start(trial, variant, number == 0))
        plans.append(_plan(trial))
    seconds, mib, planned = map(statistics.median, zip(*plans, strict=True))
    for variant, each in runs.items():
        is_ours = variant == "launched"
        cells = (
            str(trial) if variant == VARIANTS[0] else "",
            variant,
            f"{sum(run.speed is not None for run in each)}/{len(each)}",
            "yes" if each[0].survived else "no",
            figure([run.healthy for run in each]),
            figure([run.speed for run in each]),
            figure([run.computed for run in each], False),
            "yes" if any(run.filled for run in each) else "-",
            figure([run.anonymous for run in each], False) + f" of {planned:.0f}" * is_ours,
            f"{seconds:.2f} s, {mib:.0f} MiB" * is_ours,
        )
        yield f"| {' | '.join(cells)} |"


def report(trials: Sequence[Trial], rounds: int) -> Iterator[str]:
    yield (
        "| Pod | Start | Serves | Survives | Healthy, s | Tokens/s | Chat tokens computed"
        " | Cache filled | Peak MiB | Launcher |"
    )
    yield "|---" * 10 + "|"
    for trial in trials:
        yield from _measure(trial, rounds)
