"""Have a rehearsal on the official CUDA wheel run ask.py, and collect the replies."""

import contextlib
import json
from pathlib import Path
from typing import Any

from entrypoint.engines.recognition import read_invocation
from entrypoint.engines.rehearsal_types import Bounds, RehearsedStart
from entrypoint.engines.vllm.arguments import grammar
from entrypoint.engines.vllm.install.facts import Vllm
from entrypoint.engines.vllm.rehearsal.rehearser import VllmRehearser
from entrypoint.machine.facts import Gpu, Machine
from entrypoint.preflight import read_request
from entrypoint.util.units import GIB
from lab.vllm import CUDA_CURRENT, cuda_env, cuda_prefix

MARK = "REPLY "  # ask.py begins each reply with this.
# A rehearsal returns the last 4 MiB of its log, and the longest reply takes about 200 KB.
STARTS_AT_ONCE = 16
BOUNDS = Bounds(seconds=600, memory=6 * GIB)  # These only end a start that has gone wrong.


def h100s(release: str) -> Machine:
    """Return the machine that every question is about. The widest case needs its 16 GPUs."""
    return Machine(
        gpus=(Gpu("NVIDIA H100", "9.0", 80 * GIB),) * 16,
        installs={"vllm": Vllm(version=release, device="cuda")},
    )


def replies_to(starts: list[list[str]]) -> list[dict[str, Any]]:
    """Return vLLM's reply for each start, which is a model's folder followed by flags."""
    env = cuda_env(PYTHONPATH=str(Path(__file__).parent), VLLM_LOGGING_LEVEL="ERROR")
    program = (str(cuda_prefix() / "bin/python"), "-m", "ask")
    replies = []
    with contextlib.closing(VllmRehearser(env, BOUNDS)) as rehearser:
        for first in range(0, len(starts), STARTS_AT_ONCE):
            batch = starts[first : first + STARTS_AT_ONCE]
            request = read_request(read_invocation([json.dumps(batch)]), env)
            draft = grammar.begin(request, h100s(CUDA_CURRENT), program)
            performance = rehearser.rehearse(RehearsedStart(draft, may_use_hub=False))
            lines = [line for line in performance.log.splitlines() if line.startswith(MARK)]
            if len(lines) != len(batch):
                raise RuntimeError(f"{performance.doubt}\n{performance.log[-2000:]}")
            replies += [json.loads(line.removeprefix(MARK)) for line in lines]
    return replies
