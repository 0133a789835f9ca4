"""Test how the LoRA adapters that a start names are found and read."""

import json

import pytest

from support.adapters import write_adapter
from support.lora import LORA_NODE, serving_adapters
from support.models import model
from support.option_names import RANK
from support.planning import plan


def test_an_adapter_is_found_in_each_spelling(tmp_path):
    path = str(write_adapter(tmp_path, 32))
    as_json = ("--lora-modules", json.dumps({"name": "a", "path": path}))
    for flags in (as_json, ("--default-mm-loras", json.dumps({"image": path}))):
        assert plan(LORA_NODE, model(), "--enable-lora", *flags).value(RANK) == "32"


def test_an_adapter_is_read_from_the_hubs_cache(tmp_path):
    repo = tmp_path / "models--acme--sql"
    write_adapter(repo / "snapshots" / ("a" * 40), 64)
    (repo / "refs").mkdir()
    (repo / "refs/main").write_text("a" * 40)
    assert serving_adapters("acme/sql", HF_HUB_CACHE=tmp_path, HF_HUB_OFFLINE=1).value(RANK) == "64"


@pytest.mark.parametrize("text", ["", "[]", '{"r": "many"}', '{"r": -4}', '{"r": 1e999}'])
def test_an_adapter_that_cannot_be_read_does_not_hide_the_others(text, tmp_path):
    (write_adapter(tmp_path / "bad", 8) / "adapter_config.json").write_text(text)
    planned = serving_adapters(tmp_path / "bad", write_adapter(tmp_path / "good", 32))
    assert str(tmp_path / "bad") in planned.said("lora.unread")
    assert planned.value(RANK) == "32"
