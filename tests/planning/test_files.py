"""A start's files are read once, under a deadline, and only where they are here."""

import pytest

from entrypoint.model import access
from entrypoint.rules import model_location
from lab.models import sparse_gguf
from support.locating import BOTH_ENGINES
from support.models import write
from support.planning import described_here, plan
from support.trees import tree


@pytest.mark.parametrize("is_gguf", [False, True])
def test_a_folder_is_searched_once(tmp_path, note_calls, is_gguf):
    (inner := tmp_path / "models/inner").mkdir(parents=True)
    if is_gguf:
        (inner / "m.gguf").symlink_to(sparse_gguf("gemma2"))
    else:
        write(inner)
    listed = note_calls(inner.parent, "scandir")
    assert plan(BOTH_ENGINES, inner.parent).memory.weights
    assert listed().count(str(inner.parent)) == 1


@pytest.mark.parametrize("env", [{}, {"MODEL_INIT_MODE": "async"}])
@pytest.mark.parametrize("engine", [[], ["vllm", "serve"], ["llama-server"]])
@pytest.mark.parametrize("is_named", [False, True])
def test_stalled_storage_costs_one_warning(
    tmp_path, monkeypatch, note_calls, engine, is_named, env
):
    folder = str(tmp_path / "dead")
    monkeypatch.setattr(access, "LOCAL_SECONDS", 0.3)
    monkeypatch.setattr(model_location, "DEFAULT_MODEL_FOLDERS", (folder,))
    asked = note_calls(folder, "stat", "lstat", "scandir", delay=5)
    planned = plan(BOTH_ENGINES, *engine, *(["--model", folder] if is_named else []), **env)
    assert planned.codes("warning", "error") == ["model.unsized"]
    assert folder in planned.argv
    assert asked() == [folder]


def test_a_model_that_cannot_be_sized_is_not_taken_for_stalled_storage(tmp_path):
    folder = tree(tmp_path, {"model_index.json": "{}"})
    planned = plan(
        BOTH_ENGINES, "vllm", "serve", folder, "--chat-template", "/absent", source=described_here
    )
    assert "diffusers" in planned.said("model.unsized")
    assert planned.refusal("args.path")
