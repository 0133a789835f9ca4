"""Test the recorded tables of flags against each build's own help."""

import subprocess

import pytest

from entrypoint.engines.llama.install.facts import known_flags
from entrypoint.engines.llama.install.probe import parse_help
from lab.llama import CURRENT, OLDEST, PREVIOUS, llama_prefix


@pytest.mark.parametrize("build", [CURRENT, PREVIOUS, OLDEST])
def test_each_recorded_table_is_that_builds_help(build, request):
    if build == CURRENT:
        request.getfixturevalue("current_llama")
    usage = subprocess.check_output([llama_prefix(build) / "bin/llama-server", "--help"], text=True)
    assert parse_help(usage) == known_flags(build)
