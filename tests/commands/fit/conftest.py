"""The tests of `fit` run it in their own process."""

import json

import pytest

from entrypoint.cli import main


@pytest.fixture
def command(capsys):
    def call(*args):
        status = main(["llm-entrypoint", *map(str, args)])
        return status, *capsys.readouterr()

    return call


@pytest.fixture
def fit(command):
    return lambda name, *args: json.loads(command("fit", name, "--json", *args)[1])
