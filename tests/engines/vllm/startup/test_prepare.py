"""Test the `prepare` command."""

from support.planning import run


def test_with_no_engine_there_is_nothing_to_ask():
    assert run("prepare").returncode == 127
