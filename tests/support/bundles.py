"""Make folders that are laid out like the launcher's own image."""

import pytest

from entrypoint.engines.recognition import LINKED
from entrypoint.machine.bundle import MARKER
from support.trees import program, tree


def make_bundle(folder, release="1"):
    """Write a bundle whose command prints its release only if all modules are of one release."""
    modules = {f"lib/python/module{number}.py": release for number in range(40)}
    tree(folder, {MARKER: "", **modules})
    script = """#!/bin/sh
build=$(dirname "$(dirname "$(readlink -f "$0")")")
cat "$build"/lib/python/module*.py | sed -nE 's/^(.)\\1{39}$/\\1/p'
"""
    program(folder / "bin/llm-entrypoint", script)
    for link in ("links/llm-entrypoint", *(f"links/{name}" for name in LINKED)):
        (folder / link).parent.mkdir(exist_ok=True)
        (folder / link).symlink_to("../bin/llm-entrypoint")
    return folder


@pytest.fixture
def bundle(tmp_path):
    return make_bundle(tmp_path / "bundle")
