"""Start containers as OpenShift does, with a nameless UID, a read-only root and no privileges."""

import contextlib
import time

from testcontainers.core.container import DockerContainer

from lab import images
from lab.home import home, locked
from lab.server import free_port, is_healthy, request
from lab.traffic import QUESTION
from lab.vllm import LOOPBACK_ONLY

MOUNT = "/some/folder"


@contextlib.contextmanager
def started(image, *args, env=None, volumes=(), **options):
    settings = {
        "user": "1000770000:0",
        "read_only": True,
        "cap_drop": ["ALL"],
        "security_opt": ["no-new-privileges"],
        "mem_limit": "3g",
        "nano_cpus": 1_500_000_000,
        "network_mode": "host",
        "cgroup_parent": images.cgroup_parent(),
    }
    # podman would otherwise add a passwd entry for the UID.
    mounts = [(home(), "/models", "ro"), (home() / "passwd", "/etc/passwd", "ro"), *volumes]
    (home() / "passwd").write_text("root:x:0:0:root:/root:/bin/sh\n")
    container = DockerContainer(
        image,
        command=list(map(str, args)),
        env=LOOPBACK_ONLY | {"HOME": "/"} | (env or {}),
        volumes=[(str(source), target, mode) for source, target, mode in mounts],
        **settings | options,
    )
    with container:
        yield container.get_wrapped_container()


def ended(image, *args, **options):
    """Run a container until it exits, and return its exit status and its log."""
    with started(image, *args, **options) as container:
        return container.wait(timeout=120)["StatusCode"], container.logs().decode()


def mounting(copy, *volumes, link="llm-entrypoint"):
    """Return the options that mount a copy of the launcher into an image that lacks it."""
    return {"volumes": [(copy, MOUNT, "ro"), *volumes], "entrypoint": [f"{MOUNT}/links/{link}"]}


def wait_for(container, condition, interval=0.5):
    deadline = time.monotonic() + 400
    while not condition():
        container.reload()
        assert container.status == "running", container.logs().decode()
        assert time.monotonic() < deadline, container.logs().decode()
        time.sleep(interval)


def listening(model):
    port = free_port()
    return port, ["--model", f"/models/{model.name}", "--host", "127.0.0.1", "--port", port]


@contextlib.contextmanager
def answering(image, model, **options):
    """Start a container, and yield it once it has answered a chat request."""
    port, args = listening(model)
    with locked("engine"), started(image, *args, **options) as container:
        wait_for(container, lambda: is_healthy(port))
        question = {"role": "user", "content": QUESTION}
        body = {"messages": [question], "temperature": 0, "max_tokens": 12}
        assert "Paris" in str(request(port, "/v1/chat/completions", body))
        assert "quota 1.5; memory limit 3.00 GiB" in container.logs().decode()
        yield container
