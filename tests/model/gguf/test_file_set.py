"""A GGUF's splits are read as one model."""

import subprocess

import pytest

from lab.llama import PREVIOUS, llama_prefix
from lab.models import EMBEDDER, real_gguf
from support.planning import llama_pod, plan


@pytest.fixture
def splits(tmp_path):
    command = [llama_prefix(PREVIOUS) / "bin/llama-gguf-split", "--split-max-tensors", "40"]
    subprocess.run([*command, real_gguf(EMBEDDER), tmp_path / "m"], check=True, capture_output=True)
    return sorted(tmp_path.iterdir())


def test_any_split_means_the_first_and_all_are_summed(splits):
    whole = plan(llama_pod(), "-m", real_gguf(EMBEDDER)).memory.weights
    for named in (*splits, splits[0].parent):
        planned = plan(llama_pod(), "-m", named)
        assert (str(splits[0]) in planned.argv, planned.memory.weights) == (True, whole)


def test_absent_splits_are_listed(splits):
    splits[1].unlink()
    assert splits[1].name in plan(llama_pod(), "-m", splits[0]).refusal("model.shard-missing")
