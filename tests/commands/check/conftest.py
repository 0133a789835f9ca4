"""The tests of `check` share a repository of mixed manifests."""

import pytest

from support.manifest_tree import REPOSITORY
from support.trees import tree


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tree(tmp_path, REPOSITORY))
