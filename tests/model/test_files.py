"""A pipe or a failed download in place of a model is refused with its real cause."""

import os

import pytest

from support.files import LFS_POINTER
from support.locating import BOTH_ENGINES
from support.planning import llama_pod, plan
from support.trees import tree


def test_a_pipe_is_refused_rather_than_waited_on(tmp_path):
    os.mkfifo(tmp_path / "m.gguf")
    assert plan(llama_pod(), "-m", tmp_path / "m.gguf").refusal("model.corrupt")


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("<!DOCTYPE html>", "model.error-page"),
        (LFS_POINTER, "model.lfs-pointer"),
        ("", "model.empty"),
    ],
)
def test_a_failed_download_is_not_called_a_gguf_under_vllm(tmp_path, text, code):
    path = tree(tmp_path, {"m.gguf": text}) / "m.gguf"
    assert plan(BOTH_ENGINES, "vllm", "serve", path).refusal(code)
