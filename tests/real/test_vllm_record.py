"""The real vLLM's record, and a vLLM of next year with and without one."""

import json
from pathlib import Path

import pytest
import yaml

from entrypoint.engines.vllm.install.flags import table
from entrypoint.engines.vllm.install.record import model_infos_of
from lab import traffic
from lab.flag_table import tabled
from lab.future_vllm import future_site
from lab.models import CHAT, checkpoint
from lab.pod import GIB, Pod
from lab.vllm import CURRENT, vllm_env
from support.planning import plan_json, run
from support.vllm import context_of, launched

pytestmark = pytest.mark.vllm

NEW = ["--new-list", "a", "b", "c", "--swap-space", "4", "--dtype", "brain16"]


def prepare(env):
    result = run("prepare", env=env, timeout=300)
    assert result.returncode == 0, result.stderr


def test_the_record_has_every_part_and_agrees_with_the_official_wheels_table(tmp_path):
    env = vllm_env(PREFLIGHT_RECORDS=str(tmp_path))
    prepare(env)
    install = yaml.safe_load(run("snapshot", env=env).stdout)["vllm"]
    official = table().synopses(table().releases.index(CURRENT))
    assert sorted(map(tabled, install["parser"])) == sorted(official)
    known = {
        "variables": "VLLM_CPU_KVCACHE_SPACE",
        "architectures": "LlamaForCausalLM",
        "model_types": "llama",
        "tool_parsers": "hermes",
        "reasoning_parsers": "deepseek_r1",
        "quantizations": "fp8",
    }
    assert [part for part, name in known.items() if name not in install[part]] == []
    assert (install["platform_plugins"], install["edited"]) == ([], False)
    for architecture in ("LlamaForCausalLM", "LLaMAForCausalLM"):  # The second is an alias.
        (info,) = model_infos_of(Path(install["model_infos"]), architecture)
        assert json.loads(info.read_text())["modelinfo"]["architecture"] == "LlamaForCausalLM"
    refused = plan_json(checkpoint(CHAT), "--kv-cache-dtype", "fp9", env=env)
    assert refused["verdict"] == "refuse"


@pytest.mark.parametrize(
    ("has_record", "size"),
    [(False, []), (True, ["--kv-cache-memory-bytes", "300M"])],
    ids=["scanned", "recorded"],
)
def test_a_future_vllm_starts_as_asked(pods, has_record, size, tmp_path):
    env = {"PYTHONPATH": str(future_site()), "PREFLIGHT_RECORDS": str(tmp_path)}
    if has_record:
        prepare(vllm_env(**env))
    args = ["--new-switch", str(checkpoint(CHAT)), *NEW, *size]
    argv = " ".join(plan_json(*args, env=vllm_env(**env))["argv"])
    assert " ".join([*NEW, *size]) in argv
    assert "--num-gpu-blocks-override" not in argv
    with launched(*args, pod=Pod(4 * GIB, cpus=2), **env) as server:
        assert context_of(server) == 8192
        assert "Paris" in traffic.chat(server)
