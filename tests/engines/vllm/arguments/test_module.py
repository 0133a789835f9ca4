"""Test the two modules from which `python -m` starts vLLM's server."""

import sys

import pytest

from entrypoint.engines.vllm.definition import ENGINE
from support.cards import H100
from support.models import model
from support.planning import SERIOUS, gpu_node, plan
from support.trees import tree

PYTHON = "/opt/venv/bin/python3.14"
OPENAI = "vllm.entrypoints.openai.api_server"
ENTRY = "vllm.entrypoints.launchers.api_server.entry"


@pytest.mark.parametrize("module", [OPENAI, ENTRY])
@pytest.mark.parametrize("version", ["0.28.0", "0.36.0", "0.99.0"])
def test_a_bare_python_becomes_vllm_serve_whichever_module_the_release_has(version, module):
    planned = plan(gpu_node(H100, version=version), "python3", "-m", module, "--model", model())
    assert (planned.argv, planned.codes(*SERIOUS)) == (("vllm", "serve", str(model())), [])


@pytest.mark.parametrize("module", [OPENAI, ENTRY])
@pytest.mark.parametrize("python", [[PYTHON], [PYTHON, "-u"]])
def test_a_module_gets_the_model_as_a_flag(python, module):
    """In vLLM 0.36, both modules parse a positional model and then ignore it."""
    planned = plan(gpu_node(H100, version="0.36.0"), *python, "-m", module, model())
    assert planned.argv == (*python, "-m", module, "--model", str(model()))
    assert planned.codes(*SERIOUS) == []


@pytest.mark.parametrize(
    ("module", "version", "signs", "level"),
    [
        (ENTRY, "0.28.0", None, "error"),
        (ENTRY, "0.28.0", ["entry-module"], None),
        (ENTRY, "0.28.1.dev7", None, None),
        (ENTRY, "0.29.0", None, None),
        (ENTRY, "0.99.0", None, None),
        (OPENAI, "0.36.1", None, None),
        (OPENAI, "0.99.0", None, "warning"),
        (OPENAI, "0.99.0", ["openai-module"], None),
    ],
)
def test_a_release_that_lacks_one_module_is_pointed_to_the_other(module, version, signs, level):
    node = gpu_node(H100, version=version, traits=signs)
    planned = plan(node, PYTHON, "-m", module, "--model", model())
    found = [each for each in planned.findings if each.code == "args.module"]
    assert [each.level for each in found] == [level] * bool(level)
    assert all(({OPENAI, ENTRY} - {module}).pop() in str(each.fix) for each in found)


@pytest.mark.parametrize("modules", [[OPENAI], [OPENAI, ENTRY], [ENTRY]])
def test_without_a_vllm_script_an_installed_module_is_run(modules, tmp_path):
    files = {f"{module.replace('.', '/')}.py": "" for module in ("vllm.__init__", *modules)}
    (tmp_path / "python3").symlink_to(sys.executable)
    env = {"PATH": str(tmp_path), "PYTHONPATH": str(tree(tmp_path / "site", files))}
    assert ENGINE.search(env) == ("python3", "-m", modules[0])
