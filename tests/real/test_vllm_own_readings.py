"""A start whose values and paths only vLLM's own reading makes valid."""

import http.client
import json
import shutil
import socket
import ssl
import subprocess
import time

import pytest

from lab.home import locked
from lab.models import CHAT, checkpoint
from lab.pod import GIB, Pod
from lab.server import LAUNCHER, free_port, running
from lab.vllm import vllm_env
from support.trees import tree

pytestmark = [pytest.mark.vllm, pytest.mark.usefixtures("pods")]


def test_a_start_that_vllm_reads_in_its_own_ways_serves_with_a_late_certificate(tmp_path):
    repo = tree(tmp_path / "hf/hub/models--org--chat", {"refs/main": "abc", "snapshots/.keep": ""})
    shutil.copytree(checkpoint(CHAT), repo / "snapshots/abc")
    certificate, key, port = tmp_path / "tls.crt", tmp_path / "tls.key", free_port()
    argv = [
        *(LAUNCHER, "org/chat", "--host", "127.0.0.1", "--port", str(port)),
        *("--download-dir", tmp_path / "empty", "--config=/absent.yaml"),
        *("--kv-cache-memory-bytes", "", "--allowed-origins", '"*"'),
        *("--speculative-config", "", "--eplb-config", '{"step_interval": 3k}'),
        *("--ssl-certfile", certificate, "--ssl-keyfile", key),
    ]
    env = vllm_env(HOME=str(tmp_path), HF_HOME="~/hf")
    with locked("engine"), running(argv, env, port, Pod(4 * GIB, cpus=2), 600) as server:
        wait_until(server, lambda: "Initializing a V1 LLM engine" in server.log)
        making = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=chat -addext"
        names = ["subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
        subprocess.run([*making.split(), *names], check=True, capture_output=True)
        tls = ssl.create_default_context(cafile=certificate)
        client = http.client.HTTPSConnection("127.0.0.1", port, context=tls, timeout=60)
        wait_until(server, lambda: "Application startup complete" in server.log)
        wait_until(server, lambda: is_listening(port))
        client.request("GET", "/v1/models")
        assert json.load(client.getresponse())["data"][0]["max_model_len"] == 8192
        assert "kv.sized" in server.log


def wait_until(server, condition):
    """The server's own deadline ends the wait."""
    while not condition():
        assert server.process.poll() is None, server.log
        time.sleep(0.1)


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
