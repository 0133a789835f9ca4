"""Test how cache folders are made ready at a launch."""

import os
from pathlib import Path

from entrypoint.engines.vllm.startup.cache_folders import copy_model_infos
from support.startable_vllm import start
from support.trees import tree


def test_a_folder_that_cannot_be_made_ready_is_not_used(startable_env):
    kept = Path(start(startable_env)["env"]["PYTHONPYCACHEPREFIX"]).parent
    kept.rename(kept.with_name("moved"))
    kept.touch()
    started = start(startable_env)
    assert not {"PYTHONPYCACHEPREFIX", "VLLM_CACHE_ROOT"} & set(started["env"])
    assert "WARNING start.chore-failed" in started["log"]


def test_only_the_models_own_info_is_copied_and_the_users_others_stay(tmp_path):
    files = {"a.json": "new", "c.json": "other", "index": '{"Alias": "a.json", "C": "c.json"}'}
    prepared = tree(tmp_path / "prepared", files)
    cache = tree(tmp_path / "cache/modelinfos", {"a.json": "old", "b.json": "theirs"})
    copy_model_infos(str(prepared), ["Alias", "Unknown"], str(cache.parent), "", {})
    held = {path.name: path.read_text() for path in cache.iterdir()}
    assert held == {"a.json": "new", "b.json": "theirs"}


def test_infos_that_were_saved_with_no_index_serve_but_for_those_that_may_be_a_stubs(tmp_path):
    names = ["vllm-model_executor-models-llama-Llama.json", "vllm-models-hy_v4-Vision.json"]
    prepared = tree(tmp_path / "prepared", dict.fromkeys(names, "{}"))
    copy_model_infos(str(prepared), ["Llama", "Vision"], str(tmp_path), "", {})
    assert os.listdir(tmp_path / "modelinfos") == names[:1]
