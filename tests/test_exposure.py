"""The launcher never widens an address, and never moves a port on a guess."""

import pytest

from lab.models import sparse_gguf
from support.checking import check_one, pod
from support.models import model
from support.planning import llama_pod, plan, vllm_pod

CONTAINERS = ("docker", "podman", "compose", "kubernetes", "kserve", "openshift")


def without_host(*args, platform="docker", version=None, **env):
    machine = llama_pod(platform=platform, llama_server={"device": "cpu", "version": version})
    return plan(machine, *args, **{"LLAMA_ARG_HOST": None} | env)


@pytest.mark.parametrize("platform", CONTAINERS)
@pytest.mark.parametrize("version", [6191, 9222, 11669])
def test_llama_servers_default_address_is_left_with_a_warning(platform, version):
    planned = without_host("-m", sparse_gguf("gemma2"), platform=platform, version=version)
    assert planned.value("--host") is None
    assert "LLAMA_ARG_HOST" not in planned.env_set
    assert planned.codes("warning", "error") == ["listen.host"]
    assert planned.as_asked.outcome != "fails"


def test_a_router_with_a_shell_tool_stays_on_loopback(tmp_path):
    planned = without_host("--models-dir", tmp_path, "--tools", "all")
    assert planned.argv[1:] == ("--models-dir", str(tmp_path), "--tools", "all")


def test_the_advice_to_listen_widely_asks_for_a_key_only_where_there_is_none():
    named = ("-m", sparse_gguf("gemma2"))
    assert "--api-key" in without_host(*named).said("listen.host")
    assert "--api-key" not in without_host(*named, LLAMA_API_KEY="a1b2c3").said("listen.host")


@pytest.mark.parametrize(
    "start",
    [{"platform": "none"}, {"LLAMA_ARG_HOST": "0.0.0.0"}, {"LLAMA_ARG_HOST": "/run/llama.sock"}],
)
def test_a_host_that_is_set_or_needless_costs_no_warning(start):
    assert without_host("-m", sparse_gguf("gemma2"), **start).codes("warning") == []


@pytest.mark.parametrize(
    ("image", "tool", "levels"),
    [
        ("ghcr.io/ggml-org/llama.cpp:server", [], []),
        ("mirror.example.com/ggml-org/llama.cpp:server-cuda-b11459", [], []),
        ("registry.example.com/llm-entrypoint/llama-server-cpu:b11459", [], []),
        ("ghcr.io/ggml-org/llama.cpp:full", ["--server"], ["warning"]),
        ("registry.example.com/team/llama-server:7", [], ["info"]),
    ],
)
def test_check_knows_which_images_set_the_address(image, tool, levels):
    checked = check_one(pod(image=image, args=[*tool, "-m", "/models/a.gguf"])).plan
    assert [f["level"] for f in checked["findings"] if f["code"] == "listen.host"] == levels
    assert "--host" not in checked["argv"]


@pytest.mark.parametrize("engine", ["vllm", "llama-server"])
@pytest.mark.parametrize(
    ("env", "port"),
    [
        ({}, None),
        ({"PORT": "9000"}, None),
        ({"K_SERVICE": "chat"}, None),
        ({"K_SERVICE": "chat", "PORT": "tcp://10.0.0.1:80"}, None),
        ({"K_SERVICE": "chat", "PORT": "8000"}, "8000"),
        ({"K_SERVICE": "chat", "PORT": "8080"}, "8080"),
    ],
)
def test_under_kserve_a_port_moves_only_to_knatives_own(engine, env, port):
    start = (vllm_pod(), model()) if engine == "vllm" else (llama_pod(), sparse_gguf("gemma2"))
    planned = plan(*start, INFERENCE_SERVICE_NAME="chat", **env)
    assert planned.value("--port") == port
    assert planned.codes("warning", "error") == []
