"""YAML is stopped at its limit before it is built in memory, and not earlier."""

import pytest
import yaml

from entrypoint.util import documents


@pytest.mark.parametrize("text", ["- a\n" * 2000, "[" + "[]," * 2000, "a: b\n---\n" * 2000])
def test_yaml_is_not_read_past_the_limit_on_values(monkeypatch, text):
    monkeypatch.setattr(documents, "MAX_NODES", 1000)
    monkeypatch.delattr(yaml, "compose_all")
    with pytest.raises(documents.DocumentError, match="limit of 1,000 values"):
        documents.parse(f"{text}\n}} @ a syntax error that is never reached", "big.yaml")


def test_yaml_at_the_limit_is_read(monkeypatch):
    monkeypatch.setattr(documents, "MAX_NODES", 1000)
    assert documents.parse("- a\n" * 999, "big.yaml") == [["a"] * 999]
