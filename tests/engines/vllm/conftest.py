"""Provide the models and the installs that tests in several of vLLM's folders use."""

import pytest

from support.models import write
from support.startable_vllm import ENGINE, STARTABLE_PACKAGE
from support.trees import program, tree
from support.vllm_releases import LATER


@pytest.fixture
def startable_site(tmp_path):
    return tree(tmp_path / "site-packages", STARTABLE_PACKAGE)


@pytest.fixture
def startable_env(tmp_path, startable_site):
    program(tmp_path / "bin/vllm", ENGINE)
    folders = {"PATH": "bin", "HOME": "home", "PREFLIGHT_CACHE": "cache", "PREFLIGHT_RECORDS": "r"}
    return {name: str(tmp_path / at) for name, at in folders.items()} | {
        "PYTHONPATH": str(startable_site)
    }


@pytest.fixture(params=LATER)
def later(request):
    return LATER[request.param]


@pytest.fixture
def pipeline(tmp_path):
    write(tmp_path / "text_encoder")
    write(tmp_path / "transformer")
    return tree(tmp_path, {"model_index.json": "{}"})


@pytest.fixture
def nf4(tmp_path):
    settings = {"quant_method": "bitsandbytes", "load_in_4bit": True}
    return write(tmp_path, "llama-8b", quantization_config=settings)
