"""Test the translation of flags that a runtime passes to any server."""

import pytest

from support.llama import sized


@pytest.mark.parametrize("words", [["--max_model_len", "4096"], ["--max-model-len=4096"]])
def test_another_servers_flag_becomes_this_ones(words):
    planned = sized("qwen3-0.6b", "64Gi", *words)
    assert planned.value("--ctx-size") == "4096"
    assert words[0] not in planned.argv


def test_the_engines_own_flag_wins_over_the_foreign_one():
    planned = sized("qwen3-0.6b", "64Gi", "--model_name", "theirs", "--alias", "mine")
    assert planned.value("--alias") == "mine"
    assert not {"--model_name", "theirs"} & set(planned.argv)
