"""A start's files are read once, under a deadline, and only where they are here."""

import time

import pytest

from entrypoint.core import codes
from entrypoint.core.finding import Refusal
from entrypoint.engines.machine_source import Described
from entrypoint.model import access
from entrypoint.model.facts import Unsized
from entrypoint.model.search import Local
from entrypoint.planning.files import Answers, ContainerFiles, Files, ManifestFiles, NotHere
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
    named = ["--model", folder] if is_named else []
    planned = plan(BOTH_ENGINES, *engine, *named, source=Described, **env)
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


def manifest_files(stand_in=None):
    return ManifestFiles(stand_in, hub_env={}, hub_cache=None, answers=Answers())


def is_here(require):
    try:
        require()
    except NotHere:
        return False
    return True


@pytest.mark.parametrize(
    ("files", "has_model", "has_container"),
    [(ContainerFiles(), True, True), (Files(), True, False), (manifest_files(), False, False)],
    ids=["a start", "a described machine", "a manifest"],
)
def test_a_reader_gets_only_what_is_here(files, has_model, has_container):
    assert is_here(files.require_readable) == has_model
    assert is_here(files.require_container) == has_container


def test_a_manifests_model_is_read_only_through_its_stand_in():
    assert Files().model_to_read("/mnt/models") == "/mnt/models"
    assert manifest_files("/copy").model_to_read("/mnt/models") == "/copy"
    with pytest.raises(NotHere, match="/mnt/models") as absent:
        manifest_files().model_to_read("/mnt/models")
    assert "--model" in absent.value.fix


def test_files_that_share_their_answers_read_each_thing_once():
    answers, values = Answers(), iter([None, "second", "third"])
    read = [Files(answers).read_once(question, values.__next__) for question in "abab"]
    assert read == [None, "second", None, "second"]


def test_a_problem_with_a_model_is_remembered_and_a_fault_of_ours_is_not():
    def failing(problem):
        def read():
            raise problem

        return read

    files = Files()
    for read in (failing(Unsized("it has no header")), lambda: "read again"):
        with pytest.raises(Unsized, match="no header"):
            files.read_once("model", read)
    with pytest.raises(KeyError):
        files.read_once("other", failing(KeyError()))
    assert files.read_once("other", lambda: "read again") == "read again"


def test_storage_that_has_stalled_is_not_asked_again(tmp_path, monkeypatch):
    files, path = Files(), str(tree(tmp_path, {"file": ""}) / "file")
    assert (files.is_file(path), files.is_file(str(tmp_path))) == (True, False)
    monkeypatch.setattr(access, "LOCAL_SECONDS", 0.05)
    with pytest.raises(access.Stalled):
        files.ask_storage(lambda: time.sleep(60))
    with pytest.raises(access.Stalled):
        files.ask_storage((tmp_path / "asked").touch)
    assert (files.is_file(path), (tmp_path / "asked").exists()) == (False, False)


def test_a_folder_with_both_formats_is_searched_again_for_the_wanted_one(tmp_path):
    write(tmp_path / "checkpoint")
    (tmp_path / "quantised").mkdir()
    (gguf := tmp_path / "quantised/m.gguf").symlink_to(sparse_gguf("gemma2"))
    files = Files()
    with pytest.raises(Refusal) as refusal:
        files.locate(str(tmp_path))
    assert refusal.value.finding.code == codes.MODEL_AMBIGUOUS
    assert files.locate(str(tmp_path), "gguf") == Local(str(gguf), "gguf")
