"""Test the modes of embedding and reranking models."""

import pytest

from support.llama import sized


def test_reranking_without_a_ranking_head_warns():
    assert "mode.not-a-reranker" in sized("gemma2", "8Gi", "--reranking").codes("warning")


@pytest.mark.parametrize("flags", [["--embeddings"], ["--embedding", "-c", "512"]])
def test_no_pooling_is_guessed_for_a_model_that_names_none(flags):
    planned = sized("qwen3-0.6b", "16Gi", *flags)
    assert planned.value("--pooling") is None
    assert "mode.pooling" in planned.codes("warning")
