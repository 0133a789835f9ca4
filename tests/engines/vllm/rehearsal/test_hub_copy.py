"""A rehearsal's copy of a repository has its small files and headers, and no weight data."""

import os

import numpy
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

from entrypoint.engines.vllm.rehearsal.hub_copy import copy_repository
from entrypoint.model.facts import Unsized
from entrypoint.model.hub import Hub, cached_files
from entrypoint.model.search import HubId
from support.hubs import serving_hub
from support.locating import cached
from support.trees import tree

REPO = HubId("org/name")
MIB = 2**20


@pytest.fixture
def files(tmp_path):
    folder = tree(tmp_path / "repo", {"config.json": "{}", "model.bin": "x" * MIB})
    save_file({"w": numpy.ones((1024, 1024), "float32")}, folder / "model.safetensors")
    return folder


def copied(cache, hub_id=REPO):
    return cached_files(hub_id, Hub(str(cache))).folder


@pytest.mark.parametrize("revision", [None, "refs/pr/1", "a" * 40])
def test_only_small_files_and_headers_are_fetched(tmp_path, files, revision):
    hub_id, cache = HubId("org/name", revision), tmp_path / "cache"
    with serving_hub(files) as url:
        empty = copy_repository(hub_id, Hub(str(tmp_path / "own"), url), cache)
    folder = copied(cache, hub_id)
    with safe_open(f"{folder}/model.safetensors", "numpy") as weights:
        tensor = weights.get_tensor("w")
    assert (tensor.shape, tensor.any()) == ((1024, 1024), False)
    assert empty == [f"{folder}/model.bin"]
    assert [os.path.getsize(f"{folder}/{name}") for name in ("config.json", "model.bin")] == [2, 0]
    assert not (tmp_path / "own").exists()


def test_offline_the_users_own_snapshot_is_linked(tmp_path):
    snapshot = tree(cached(tmp_path / "own"), {"config.json": "{}"})
    assert copy_repository(REPO, Hub(str(tmp_path / "own"), offline=True), tmp_path / "c") == []
    assert os.path.samefile(copied(tmp_path / "c"), snapshot)


def test_a_name_cannot_lead_out_of_the_copy(tmp_path, files):
    hub_id = HubId("org/name", "../../../escaped")
    with serving_hub(files) as url, pytest.raises(Unsized, match="not a name that the hub allows"):
        copy_repository(hub_id, Hub(str(tmp_path / "own"), url), tmp_path / "cache")
    assert list(tmp_path.rglob("escaped")) == []
