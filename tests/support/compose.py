"""Ask the real `docker compose config` how it reads a project."""

import json
import subprocess

from lab.manifest_tools import docker_compose

SHELL = {"FROM_SHELL": "shell", "BOTH": "shell wins"}


def compose_config(folder):
    command = [docker_compose(), "--project-name", "p", "config", "--format", "json"]
    env = SHELL | {"HOME": str(folder)}
    result = subprocess.run(command, cwd=folder, env=env, capture_output=True, timeout=60)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["services"]
