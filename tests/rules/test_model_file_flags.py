"""Test that everything else that the user set overrides the model file's values."""

import pytest

from support.llama import sized


@pytest.fixture
def named_chat(tmp_path):
    def planned(*flags, **env):
        (tmp_path / "m.yaml").write_text("name: chat")
        return sized("qwen3-0.6b", "64Gi", *flags, PREFLIGHT_CONFIG=tmp_path / "m.yaml", **env)

    return planned


def test_an_unset_flag_takes_the_files_value_and_the_file_is_named(named_chat):
    planned = named_chat()
    assert planned.value("--alias") == "chat"
    assert "m.yaml" in planned.said("config.applied")


@pytest.mark.parametrize(
    ("flags", "env"), [(["-a", "mine"], {}), ([], {"LLAMA_ARG_ALIAS": "mine"})]
)
def test_a_flag_or_a_variable_wins_and_that_is_said(named_chat, flags, env):
    planned = named_chat(*flags, **env)
    assert "chat" not in planned.argv
    assert "config.overridden" in planned.codes("info")


def test_the_same_value_in_both_places_is_passed_in_silence(named_chat):
    assert not {"config.applied", "config.overridden"} & set(named_chat("-a", "chat").codes())
