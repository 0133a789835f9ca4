"""Time `check` on a large repository."""

import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from lab.server import LAUNCHER

SIZES = (1_000, 10_000)
DOCUMENTS_A_FILE = 10
DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chat-{n}
spec:
  template:
    spec:
      nodeSelector:
        nvidia.com/gpu.product: NVIDIA-L4
      containers:
        - name: server
          image: {image}
          {start}
          envFrom:
            - configMapRef: {{name: settings-{n}}}
          ports:
            - containerPort: 8000
          resources:
            limits: {{cpu: "4", memory: 32Gi, nvidia.com/gpu: 1}}
"""
STARTS = (
    ("vllm/vllm-openai:v0.32.0", "args: [--model, org/m-{n}, --max-model-len, '{length}']"),
    ("vllm/vllm-openai:latest", "command: [sh, -c, 'exec vllm serve org/m-{n} --swap-space 4']"),
    (
        "vllm/vllm-openai:v0.27.1",
        "args: [org/m-{n}, --tensor-parallel-size=2, --max-model-length=9]",
    ),
    ("ghcr.io/ggml-org/llama.cpp:server-cuda", "args: [-m, /m/{n}.gguf, --port, '8000']"),
)


def _document(n: int) -> str:
    """Return the manifest of a Deployment with an LLM container, different for each `n`."""
    image, start = STARTS[n % len(STARTS)]
    return DEPLOYMENT.format(n=n, image=image, start=start.format(n=n, length=1024 + n))


def _write(folder: Path, count: int) -> Path:
    folder.mkdir()
    for first in range(0, count, DOCUMENTS_A_FILE):
        documents = map(_document, range(first, first + DOCUMENTS_A_FILE))
        (folder / f"{first}.yaml").write_text("---\n".join(documents))
    return folder


def _seconds(folder: Path, count: int) -> float:
    started = time.perf_counter()
    result = subprocess.run([LAUNCHER, "check", folder, "--json"], capture_output=True)
    seconds = time.perf_counter() - started
    if len(json.loads(result.stdout)["plans"]) != count:
        raise RuntimeError(f"not all of the {count} documents were planned")
    return seconds


def report(rounds: int) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch:
        folders = {count: _write(Path(scratch, str(count)), count) for count in SIZES}
        runs = [[_seconds(folders[count], count) for count in SIZES] for _ in range(rounds)]
    small, large = map(statistics.median, zip(*runs, strict=True))
    yield (
        f"`check` of {SIZES[0]:,} documents: {small:.1f} s. Of {SIZES[1]:,}: {large:.1f} s."
        f" {large / small:.1f}x."
    )
