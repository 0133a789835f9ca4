"""A setting whose package vLLM's own interpreter cannot find is refused."""

import json
import venv

import pytest

from support.models import model
from support.planning import SERIOUS, described, described_here, plan, vllm_pod
from support.trees import program, tree


def connector(name, **more):
    return ["--kv-transfer-config", json.dumps({"kv_connector": name, "kv_role": "kv_both"} | more)]


NIXL = connector("NixlConnector")
INNER = {"connectors": [{"kv_connector": "LMCacheConnectorV1", "kv_role": "kv_both"}]}


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("venv")
    venv.create(prefix, symlinks=True)
    return prefix / "bin/python"


@pytest.fixture
def start(python, tmp_path):
    def planned(flags, *files, version="0.32.0", script=None, source=described_here, **env):
        program(tmp_path / "bin/vllm", script or f"#!{python}\n")
        site = tree(tmp_path / "site", dict.fromkeys(["vllm/__init__.py", *files], ""))
        env |= {"PATH": f"{tmp_path}/bin:{python.parent}", "PYTHONPATH": site}
        return plan(vllm_pod("16Gi", version=version), model(), *flags, source=source, **env)

    return planned


@pytest.mark.parametrize(
    ("flags", "env", "file"),
    [
        (NIXL, {}, "nixl/__init__.py"),
        (NIXL, {}, "nixl_rocm/_api.py"),
        (connector("MultiConnector", kv_connector_extra_config=INNER), {}, "lmcache/__init__.py"),
        (["--load-format", "runai_streamer"], {}, "runai_model_streamer/__init__.py"),
        (["--load-format", "tensorizer"], {}, "tensorizer.py"),
        (["--distributed-executor-backend", "ray"], {}, "ray/__init__.py"),
        (["--grpc"], {}, "smg_grpc_servicer/__init__.py"),
        ([], {"VLLM_USE_MODELSCOPE": "True"}, "modelscope/__init__.py"),
    ],
)
def test_a_setting_is_refused_only_without_its_package(start, flags, env, file):
    """vLLM 0.32 exits 1 without each of these packages."""
    assert "install `" in start(flags, **env).refusal("engine.package")
    assert "engine.package" not in start(flags, file, **env).codes()


def test_a_connector_of_the_users_own_needs_only_its_module(start):
    own = connector("NixlConnector", kv_connector_module_path="mine.connector")
    assert start(own).codes(*SERIOUS) == start(own).codes("warning") == ["engine.package"]
    assert start(own, "mine/connector.py").codes(*SERIOUS) == []


def test_a_newer_release_may_not_need_the_package(start):
    planned = start(NIXL, version="0.99.0")
    assert (planned.refused, "engine.package" in planned.codes("warning")) == (False, True)


def test_nothing_is_said_where_the_interpreter_is_not_known(start):
    wrapper = '#!/bin/sh\nPYTHONPATH=/more exec python -m vllm.entrypoints.cli.main "$@"\n'
    assert "engine.package" not in start(NIXL, script=wrapper).codes()
    assert "engine.package" not in start(NIXL, source=described).codes()


def test_a_start_that_needs_no_package_runs_no_interpreter(start, tmp_path):
    noting = program(tmp_path / "python3", f"#!/bin/sh\n: > {tmp_path}/ran\n")
    start(["--kv-offloading-backend", "lmcache"], script=f"#!{noting}\n")
    assert not (tmp_path / "ran").exists()
    start(NIXL, script=f"#!{noting}\n")
    assert (tmp_path / "ran").exists()
