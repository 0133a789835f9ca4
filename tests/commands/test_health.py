"""`health` asks the engine that runs in this container."""

import os
import sys

import pytest

from entrypoint import cli
from entrypoint.util.units import GIB
from lab.pod import Pod, limited
from lab.server import LAUNCHER, free_port
from support.planning import run
from support.trees import program, tree


def test_health_without_proc_ends_with_one_line(monkeypatch, capsys, tmp_path):
    readlink = os.readlink
    monkeypatch.setattr(os, "readlink", lambda path: readlink(f"{tmp_path}{path}"))
    assert cli.main(["llm-entrypoint", "health"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "/proc" in line


LISTENER = f"""#!{sys.executable}
import socket, sys
with socket.create_server(("127.0.0.1", int(sys.argv[-1]))) as server:
    server.settimeout(60)
    print("ready", flush=True)
    server.accept()[0].close()
"""


@pytest.mark.parametrize(("flags", "status"), [("--grpc", 0), ("", 1)])
def test_only_a_grpc_server_is_healthy_without_answering_http(pods, tmp_path, flags, status):
    engine = program(tmp_path / "vllm", LISTENER)
    script = f'{engine} serve m {flags} --port {free_port()} | {{ read ready; "$0" health; }}'
    with limited(Pod(GIB, pid_one=True)) as cgroups:
        shell, *args = cgroups.command(["sh", "-c", script, LAUNCHER])
        assert run(*args, launcher=shell).returncode == status


@pytest.mark.parametrize("module", ["openai.api_server", "launchers.api_server.entry"])
def test_health_finds_a_server_that_runs_as_a_module(pods, tmp_path, module):
    module = f"vllm.entrypoints.{module}"
    tree(tmp_path, {f"{module.replace('.', '/')}.py": LISTENER})
    engine = f"PYTHONPATH={tmp_path} {sys.executable} -m {module} --grpc --port {free_port()}"
    script = f'{engine} | {{ read ready; "$0" health; }}'
    with limited(Pod(GIB, pid_one=True)) as cgroups:
        shell, *args = cgroups.command(["sh", "-c", script, LAUNCHER])
        assert run(*args, launcher=shell).returncode == 0
