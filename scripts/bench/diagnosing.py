"""Compare `diagnose` on a 1 GiB log with `diagnose` on only the crash that ends that log."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.planning import cost
from lab.pod import GIB
from lab.server import LAUNCHER

CRASH = Path(__file__).parents[2] / "tests/commands/diagnose/logs/vllm-kv.log"
REQUEST = b'(APIServer pid=1) INFO:     10.0.0.1:%d - "POST /v1/chat/completions HTTP/1.1" 200 OK\n'


def report(_rounds: int) -> Iterator[str]:
    traffic = b"".join(REQUEST % port for port in range(32768, 61000))
    with tempfile.NamedTemporaryFile() as log:
        while log.tell() < GIB:
            log.write(traffic)
        log.write(CRASH.read_bytes())
        log.flush()
        large, small = (cost([LAUNCHER, "diagnose", path], {}) for path in (log.name, CRASH))
    yield (
        f"A diagnosis of 1 GiB of requests and a crash: {large[0]:.0f} s and {large[1]:.0f} MiB. Of"
        f" the crash alone: {small[0]:.2f} s and {small[1]:.0f} MiB."
        f" {large[1] / small[1]:.2f}x the memory."
    )
