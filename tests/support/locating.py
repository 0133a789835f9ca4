"""Put models where the launcher looks for them, and note where it looks."""

import os
import time

import pytest

from lab.models import sparse_gguf
from support.planning import gpu, gpu_node
from support.trees import tree

BOTH_ENGINES = gpu_node(gpu()) | {"llama_server": {"device": "cpu"}}


def gguf_at(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(sparse_gguf("gemma2"))
    return path


def cached(cache, repo="org/name"):
    root = tree(cache / f"models--{repo.replace('/', '--')}", {"refs/main": "abc"})
    return root / "snapshots/abc"


@pytest.fixture
def note_calls(monkeypatch, tmp_path):
    """Return a function that starts recording `os` calls on paths below a folder.

    The calls are made in child processes, so they are recorded in a file.
    """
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
