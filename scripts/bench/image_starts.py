"""Time vLLM's cold start in real containers, comparing our image with its base image."""

import os
import statistics
import subprocess
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from bench.cold_starts import POD, check_answer, tuned
from bench.starts import figure
from lab import images
from lab.home import locked, say
from lab.models import CHAT, checkpoint
from lab.pod import evict
from lab.server import free_port, running
from lab.vllm import LOOPBACK_ONLY
from lab.volumes import volume


def _layers(image: str) -> list[Path]:
    folders = images.inspected(image)["GraphDriver"]["Data"]
    return [Path(folder) for folder in [*folders["LowerDir"].split(":"), folders["UpperDir"]]]


def _confined(tmp: Path) -> list[str]:
    options = [f"--user={POD.uid}:0", f"--memory={POD.memory}", f"--cpus={POD.cpus}"]
    options += ["--read-only", "--cap-drop=ALL", "--network=host", f"--volume={tmp}:/tmp"]
    if images.tool() == "podman":
        options += ["--passwd=false"]  # Otherwise podman adds a passwd entry for the UID.
    if parent := images.cgroup_parent():
        options += [f"--cgroup-parent={parent}"]
    return options


def seconds_until_healthy(image: str, flags: Sequence[str], env: Mapping[str, str]) -> float:
    """Return the seconds from the command that creates the container until it is healthy."""
    model, port, name = checkpoint(CHAT), free_port(), f"llm-entrypoint-{uuid.uuid4().hex[:8]}"
    with locked("engine"), volume() as tmp:
        argv = [images.tool(), "run", f"--name={name}", *_confined(tmp)]
        argv += [f"--env={variable}={value}" for variable, value in (LOOPBACK_ONLY | env).items()]
        argv += [f"--volume={model}:/model:ro", image, "/model", *flags]
        argv += ["--host", "127.0.0.1", "--port", str(port)]
        evict([model, *_layers(image)])
        try:
            with running(argv, os.environ, port, None, 600) as server:
                seconds = server.wait_healthy()
                check_answer(server)
                return seconds
        finally:
            subprocess.run([images.tool(), "kill", name], capture_output=True)
            subprocess.run([images.tool(), "rm", "--force", name], capture_output=True)


def report(rounds: int) -> Iterator[str]:
    if obstacle := images.why_no_containers():
        yield f"The images were not timed: this {obstacle}."
        return
    starts = {
        "the base image, tuned by hand": (images.base("vllm-cpu"), *tuned()),
        "our image": (images.image("vllm"), [], {"HOME": "/"}),
    }
    times: dict[str, list[float]] = {name: [] for name in starts}
    for _ in range(rounds):
        for name, start in starts.items():
            times[name].append(seconds_until_healthy(*start))
            say(f"{name}: healthy in {times[name][-1]:.1f} s")
    baseline = statistics.median(next(iter(times.values())))
    yield "| Container | Healthy, s | Ratio |"
    yield "|---|---|---|"
    for name, each in times.items():
        yield f"| {name} | {figure(each)} | {statistics.median(each) / baseline:.2f} |"
