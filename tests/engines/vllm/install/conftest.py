"""Provide a stand-in vLLM install, with and without its record."""

import os
import sys
import venv

import pytest

from support.askable_vllm import ASKABLE_PACKAGE, transformers
from support.planning import run
from support.trees import program, tree


@pytest.fixture
def unprepared(tmp_path):
    program(tmp_path / "bin/vllm", f"#!{sys.executable}\n")
    return {
        "PATH": str(tmp_path / "bin"),
        "PYTHONPATH": str(tree(tmp_path / "site", ASKABLE_PACKAGE)),
        "PREFLIGHT_RECORDS": str(tmp_path / "records"),
        "IMPORTED": str(tmp_path / "imported"),
    }


@pytest.fixture
def prepared(unprepared):
    result = run("prepare", env=unprepared)
    assert result.returncode == 0, result.stderr
    os.rmdir(unprepared["IMPORTED"])
    return unprepared


@pytest.fixture
def in_a_venv(tmp_path):
    """Install a checked vLLM and an old transformers where the user's site folder is visible."""
    prefix = tmp_path / "venv"
    venv.create(prefix, system_site_packages=True, symlinks=True)
    site = next(prefix.glob("lib/*/site-packages"))
    config = {"vllm/transformers_utils/config.py": '_CONFIG_REGISTRY = dict(own="OwnConfig")'}
    files = {name.replace("0.99", "0.32"): text for name, text in ASKABLE_PACKAGE.items()}
    tree(site, files | config | transformers())
    program(prefix / "bin/vllm", f"#!{prefix}/bin/python\n")
    paths = {"PATH": "venv/bin", "HOME": "home", "PREFLIGHT_RECORDS": "records", "IMPORTED": "i"}
    return site, {name: str(tmp_path / at) for name, at in paths.items()}
