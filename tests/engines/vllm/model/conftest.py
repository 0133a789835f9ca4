"""These checkpoints are written anew for each test, which may change them."""

import shutil

import pytest

from support.families import write_family
from support.models import write


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "model")


@pytest.fixture
def both_configs(tmp_path):
    """params.json states 131,072 tokens, and config.json 32,768."""
    folder = write_family(tmp_path, "mistral_params")
    other = write_family(tmp_path, "mistral")
    shutil.copy(other / "config.json", folder)
    (other / "model.safetensors").rename(folder / "model.safetensors")
    return folder
