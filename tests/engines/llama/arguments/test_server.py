"""Test llama-server's threads and its address, which the launcher never widens."""

import pytest

from lab.models import sparse_gguf
from support.llama import sized
from support.planning import llama_pod, plan

CONTAINERS = ("docker", "podman", "compose", "kubernetes", "kserve", "openshift")


@pytest.mark.parametrize(
    ("cpu", "threads"),
    [
        ({"visible": 96, "limit": 7.65}, "7"),
        ({"visible": 16, "limit": 0.5}, "1"),
        ({"visible": 16, "limit": 1.5}, "2"),
        ({"visible": 1, "limit": 1.5}, "1"),
        ({"visible": 4, "host": 8}, "4"),
        ({"visible": 8, "host": 8}, None),
    ],
)
def test_threads_follow_quota_and_affinity(cpu, threads):
    assert plan(llama_pod(cpu=cpu), "-m", sparse_gguf("gemma2")).value("--threads") == threads


def test_a_small_fraction_of_a_cpu_is_used_only_for_prompts():
    planned = plan(llama_pod(cpus=1.25), "-m", sparse_gguf("gemma2"))
    assert (planned.value("--threads"), planned.value("--threads-batch")) == ("1", "2")


def test_fewer_threads_than_slots_warn():
    planned = plan(llama_pod(cpus=8), "-m", sparse_gguf("gemma2"), "-t", 2, "-np", 4)
    assert planned.codes("warning") == ["threads.too-few"]


@pytest.mark.parametrize(("version", "port"), [(None, 9931), (9222, 8080), (6191, 8080)])
def test_the_default_port_is_the_builds_own(version, port):
    assert sized("gemma2", "8Gi", version=version).port == port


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
