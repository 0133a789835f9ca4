"""Two of vLLM's sockets must not be given one port."""

import json

import pytest

from support.models import model
from support.planning import gpu, gpu_node, plan


def events(endpoint, **more):
    config = {"enable_kv_cache_events": True, "publisher": "zmq", "endpoint": endpoint} | more
    return ["--kv-events-config", json.dumps(config)]


NIXL = ["--kv-transfer-config", '{"kv_connector":"NixlConnector","kv_role":"kv_both"}']


def levels(flags, version="0.32.0", **env):
    planned = plan(gpu_node(gpu(), gpu(), version=version), model(), *flags, **env)
    return [finding.level for finding in planned.findings if finding.code == "listen.shared"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        # With the first, vLLM 0.32 logs that its start is complete, and never answers.
        (events("tcp://*:8000"), ["error"]),
        (events("tcp://*:5557", replay_endpoint="tcp://*:5557"), ["error"]),
        (["--grpc-port", 8000], ["error"]),
        ([*NIXL, "--port", 5600], ["warning"]),
        (["-dp", 2, "--data-parallel-rpc-port", 8000], ["warning"]),
        (events("tcp://*:5557"), []),
        (events("tcp://router:8000"), []),
        (events("tcp://*:8000", enable_kv_cache_events=False), []),
        ([*events("tcp://*:8000"), "--uds", "/tmp/socket"], []),
        (["--data-parallel-rpc-port", 8000, "--master-port", 8000], []),
        (["--port", 5600], []),
    ],
)
def test_only_sockets_that_are_opened_can_collide(flags, expected):
    assert levels(flags) == expected


def test_vllm_port_collides_only_if_the_server_binds_last():
    """vLLM 0.32 serves with VLLM_PORT equal to --port, with one rank and with two."""
    assert levels([], VLLM_PORT=8000) == levels([], "0.99.0", VLLM_PORT=8000) == ["info"]
    assert levels(["--grpc"], VLLM_PORT=8000) == levels([], "0.5.4", VLLM_PORT=8000) == ["warning"]
    assert levels(["--grpc"], VLLM_PORT=8001) == []
