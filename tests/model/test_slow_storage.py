import os
import time

import pytest

from entrypoint.engines.machine_source import Described
from entrypoint.machine import mounts
from entrypoint.model import access
from entrypoint.passthrough import untouched
from entrypoint.rules import model_location
from lab.models import sparse_gguf
from support.models import write
from support.planning import described_here, gpu, gpu_node, machine_of, plan
from support.trees import tree

BOTH = gpu_node(gpu()) | {"llama_server": {"device": "cpu"}}


@pytest.fixture
def watch(monkeypatch, tmp_path):
    """Note calls on paths below a folder. They are made in children, so the notes go to a file."""
    notes = tmp_path / "notes"

    def start(folder, *names, delay=0):
        def watched(call):
            def noting(path, *args, **options):
                if str(path).startswith(str(folder)):
                    with notes.open("a") as file:
                        print(path, file=file)
                    time.sleep(delay)
                return call(path, *args, **options)

            return noting

        for name in names:
            monkeypatch.setattr(os, name, watched(getattr(os, name)))
        return lambda: notes.read_text().splitlines()

    return start


@pytest.mark.parametrize("is_gguf", [False, True])
def test_a_folder_is_searched_once(tmp_path, watch, is_gguf):
    (inner := tmp_path / "models/inner").mkdir(parents=True)
    if is_gguf:
        (inner / "m.gguf").symlink_to(sparse_gguf("gemma2"))
    else:
        write(inner)
    listed = watch(inner.parent, "scandir")
    assert plan(BOTH, inner.parent).memory.weights
    assert listed().count(str(inner.parent)) == 1


@pytest.mark.parametrize("env", [{}, {"MODEL_INIT_MODE": "async"}])
@pytest.mark.parametrize("engine", [[], ["vllm", "serve"], ["llama-server"]])
@pytest.mark.parametrize("is_named", [False, True])
def test_stalled_storage_costs_one_warning(tmp_path, monkeypatch, watch, engine, is_named, env):
    folder = str(tmp_path / "dead")
    monkeypatch.setattr(access, "LOCAL_SECONDS", 0.3)
    monkeypatch.setattr(model_location, "DEFAULT_MODEL_FOLDERS", (folder,))
    asked = watch(folder, "stat", "lstat", "scandir", delay=5)
    planned = plan(BOTH, *engine, *(["--model", folder] if is_named else []), **env)
    assert planned.codes("warning", "error") == ["model.unsized"]
    assert folder in planned.argv
    assert asked() == [folder]


def test_a_first_word_on_stalled_storage_is_taken_for_the_model(tmp_path, monkeypatch, watch):
    (program := tmp_path / "start").touch(0o755)
    shared = mounts.MountPoint("0:9", "/", str(tmp_path), "nfs4", ())
    monkeypatch.setattr(mounts, "read_mounts", lambda root: (shared,))
    monkeypatch.setattr(access, "LOCAL_SECONDS", 0.3)
    args, source = (str(program),), Described(machine_of(BOTH))
    assert untouched(args, {}, source) == args
    watch(program, "stat", delay=5)
    assert untouched(args, {}, source) is None


def test_only_a_mount_that_a_server_answers_for_costs_a_child():
    kinds = {"/": "overlay", "/models": "fuse.gcsfuse", "/data": "xfs"}
    table = [mounts.MountPoint("0:1", "/", point, kind, ()) for point, kind in kinds.items()]
    paths = ("/models/a", "/models-2/a", "/data/a")
    assert [mounts.may_hang(path, table) for path in paths] == [True, False, False]


def test_a_model_that_cannot_be_sized_is_not_taken_for_stalled_storage(tmp_path):
    folder = tree(tmp_path, {"model_index.json": "{}"})
    planned = plan(
        BOTH, "vllm", "serve", folder, "--chat-template", "/absent", source=described_here
    )
    assert "diffusers" in planned.said("model.unsized")
    assert planned.refusal("args.path")
