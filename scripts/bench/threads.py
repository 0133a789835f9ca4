"""Compare rounding a fractional CPU quota up and down for llama-server's thread count."""

import math
import statistics
import time
from collections.abc import Iterator

from lab import traffic
from lab.llama import llama_prefix
from lab.models import CHAT, real_gguf
from lab.pod import GIB, Pod
from lab.server import engine_env, serving

QUOTAS = (1.1, 1.25, 1.5, 1.75)
PROMPT_TOKENS, DECODED_TOKENS = 96, 32


def _speeds(quota: float, threads: int) -> tuple[float, float]:
    argv = ["llama-server", "-m", real_gguf(CHAT), "-c", "1024", "-t", str(threads)]
    with serving(argv, engine_env(llama_prefix()), Pod(2 * GIB, quota, timed=True)) as server:
        started = time.monotonic()
        traffic.complete(server, traffic.tokens(PROMPT_TOKENS))
        prompted = time.monotonic()
        traffic.complete(server, traffic.tokens(1, 1), DECODED_TOKENS, ignore_eos=True)
        return PROMPT_TOKENS / (prompted - started), DECODED_TOKENS / (time.monotonic() - prompted)


def report(rounds: int) -> Iterator[str]:
    yield "| Quota | Prompts, rounded up over down | Decoding |"
    yield "|---|---|---|"
    for quota in QUOTAS:
        pairs = [
            (_speeds(quota, math.ceil(quota)), _speeds(quota, math.floor(quota)))
            for _ in range(rounds)
        ]
        ratios = [[up[phase] / down[phase] for up, down in pairs] for phase in (0, 1)]
        cells = (f"{statistics.median(r):.2f} ±{(max(r) - min(r)) / 2:.2f}" for r in ratios)
        yield f"| {quota:g} | {' | '.join(cells)} |"
