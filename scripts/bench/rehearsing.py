"""Time rehearsals against the import of vLLM's server, on the official wheel."""

import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from lab.rehearsals import Start, working_starts
from lab.server import LAUNCHER
from lab.vllm import CUDA_CURRENT, cuda_env, cuda_prefix

# These are dense, quantised, MoE, hybrid, vision, LoRA and TP starts, all for the H100.
STARTS = (
    *("llama-8b", "qwen3-32b", "fp8-blocks", "mxfp4", "qwen3-30b", "qwen3-6-27b-fp8", "qwen3-vl"),
    *("llama-with-an-adapter", "llama-70b-on-four"),
)


def _timed(*command: object) -> tuple[float, str]:
    began = time.monotonic()
    words = list(map(str, command))
    done = subprocess.run(words, env=cuda_env(), capture_output=True, text=True, check=True)
    return time.monotonic() - began, done.stdout


def _pod(start: Start) -> dict[str, object]:
    gpus = {"limits": {"nvidia.com/gpu": start.gpu.partition(":")[2] or 1}}
    image = f"vllm/vllm-openai:v{CUDA_CURRENT}"
    container = {"name": start.name, "image": image, "args": start.args, "resources": gpus}
    container["volumeMounts"] = [{"name": "shm", "mountPath": "/dev/shm"}]
    spec = {
        "containers": [container],
        "volumes": [{"name": "shm", "emptyDir": {"medium": "Memory"}}],
    }
    return {"apiVersion": "v1", "kind": "Pod", "spec": spec}


def _check_seconds(starts: Sequence[Start]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        manifest = Path(folder, "pods.yaml")
        manifest.write_text("\n---\n".join(json.dumps(_pod(start)) for start in starts))
        models = [f"--model={start.name}={start.args[0]}" for start in starts]
        options = ("--rehearse", "--json", "--gpu=H100", *models)
        seconds, output = _timed(LAUNCHER, "check", manifest, *options)
    assert {plan["rehearsal"]["verdict"] for plan in json.loads(output)["plans"]} == {"passes"}
    return seconds


def _round(starts: Sequence[Start]) -> tuple[float, float, float]:
    """Return the seconds of the import, of one rehearsal, and of each further one."""
    bare, _ = _timed(cuda_prefix() / "bin/python", "-c", "import vllm.entrypoints.cli.serve")
    one, output = _timed(LAUNCHER, "rehearse", "--json", "--gpu=H100", *starts[0].args)
    assert json.loads(output)["verdict"] == "passes"
    further = (_check_seconds(starts) - _check_seconds(starts[:1])) / (len(starts) - 1)
    return bare, one, further


def report(rounds: int) -> Iterator[str]:
    by_name = {start.name: start for start in working_starts()}
    times = [_round([by_name[name] for name in STARTS]) for _ in range(rounds)]
    yield "| Work | Seconds | Against the import |"
    yield "|---|---|---|"
    names = ("importing vLLM's server", "`rehearse` of one start", "each further start in `check`")
    for column, name in enumerate(names):
        seconds = statistics.median(row[column] for row in times)
        ratio = statistics.median(row[column] / row[0] for row in times)
        yield f"| {name} | {seconds:.1f} | {ratio:.2f}x |"
