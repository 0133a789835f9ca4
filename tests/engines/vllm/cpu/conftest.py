"""Provide the vision model whose peak was measured on CPU."""

import json

import pytest

from lab.sparse_checkpoint import make_checkpoint
from support.cpu_peaks import SMOL_VLM, TILING


@pytest.fixture(scope="module")
def vision(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vision")
    make_checkpoint(SMOL_VLM, folder, 513_000_000)
    (folder / "preprocessor_config.json").write_text(json.dumps(TILING))
    return folder
