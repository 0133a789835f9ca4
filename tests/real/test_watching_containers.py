"""Crashes in the real images, as the container runtime's log and the termination log show them."""

import json
import subprocess
import uuid

import pytest

from lab import images
from lab.crashes import CRASHES
from lab.home import home, locked
from lab.llama import CURRENT
from lab.models import sparse_gguf
from lab.vllm import LOOPBACK_ONLY
from support.planning import run
from support.vllm import OPENSHIFT_UID
from support.watching import WATCHED

pytestmark = pytest.mark.containers

QUICK = ("llama-11669-newer", "llama-11669-cut")
# The others need a port that is taken, or a pod of their own.
IN_A_CONTAINER = [
    pytest.param(crash, id=str(crash), marks=[] if str(crash) in QUICK else [pytest.mark.slow])
    for crash in CRASHES
    if (crash.version == CURRENT and crash.name not in ("port", "context"))
    or str(crash) in ("vllm-newer", "vllm-context", "vllm-shm")
]


@pytest.fixture(autouse=True)
def _runtime(require, current_llama, monkeypatch, tmp_path):
    require(images.why_no_containers())
    monkeypatch.chdir(tmp_path)  # podman leaves a file named oom where it was run


def crashed(engine, argv, env, folder, memory="6g"):
    """The exit status, the runtime's log with its times, and the termination log."""
    image = images.image("vllm" if engine == "vllm" else "llama-server")
    name, message = f"llm-entrypoint-{uuid.uuid4().hex[:8]}", folder / "termination-log"
    message.touch()
    message.chmod(0o666)
    options = [f"--name={name}", "--network=none", f"--memory={memory}", f"--memory-swap={memory}"]
    options += [f"--user={OPENSHIFT_UID}:0", f"--volume={message}:/dev/termination-log"]
    options += [f"--volume={path}:{path}:ro" for path in (home(), folder)]
    options += [f"--env={key}={value}" for key, value in (LOOPBACK_ONLY | env).items()]
    options += [f"--cgroup-parent={parent}"] if (parent := images.cgroup_parent()) else []
    with locked("engine"):
        images.cli("run", "--detach", *options, image, *argv, "--host", "127.0.0.1")
        try:
            status = int(images.cli("wait", name))
            logs = [images.tool(), "logs", "--timestamps", name]
            log = subprocess.check_output(logs, stderr=subprocess.STDOUT, text=True)
        finally:
            images.cli("rm", "--force", name)
    return status, log, message.read_text()


@pytest.mark.parametrize("crash", IN_A_CONTAINER)
def test_the_cause_is_in_the_termination_log_and_diagnose_finds_it_too(crash, public_folder):
    env = {**WATCHED, "HOME": "/tmp", "USER": "engine", **crash.env}
    status, log, message = crashed(crash.engine, crash.arguments(public_folder), env, public_folder)
    assert status != 0
    assert message.startswith(f"[preflight] ERROR {crash.code}: "), log
    engines_own = "\n".join(line for line in log.splitlines() if "[preflight]" not in line)
    (finding,) = json.loads(run("diagnose", "--json", "-", input=engines_own).stdout)["findings"]
    assert finding["code"] == crash.code


def test_an_oom_kill_is_told_with_the_plan_and_the_limit(public_folder):
    argv = ["-m", sparse_gguf("qwen3-0.6b"), "-c", "32768"]
    env = {"PREFLIGHT_WATCH": "1", "PREFLIGHT_MODE": "observe"}
    status, _, message = crashed("llama", argv, env, public_folder, memory="512m")
    print(message)
    assert status == 137
    # Where the watcher is killed too, its last note says the same.
    assert all(part in message for part in ("memory", "planned", "512 MiB"))
