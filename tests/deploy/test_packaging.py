"""The installed package runs the main job from outside the checkout."""

import subprocess
import sys

import pytest

from lab import traffic
from lab.models import CHAT, real_gguf
from lab.server import serving
from support.cases import ROOT
from support.llama import llama_env


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_launcher_serves(source, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)
    pip, package = [tmp_path / "bin/pip", "--quiet"], f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, ROOT], check=True)
        (package,) = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", package], check=True)
    argv = [tmp_path / "bin/llm-entrypoint", "-m", real_gguf(CHAT)]
    with serving(argv, llama_env(PREFLIGHT_MEMORY="512Mi")) as server:
        assert "Paris" in traffic.chat(server)
        assert "cache.prompt" in server.log
