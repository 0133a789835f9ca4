"""Lay out a vLLM that can be probed, and whose import in a rehearsal runs a test's own code."""

import sys

from lab.server import SYSTEM_PATH
from support.trees import tree


def install(folder, on_import="raise ImportError('no such library')", version="0.36.0"):
    """Return the variables that put it on PATH. A rehearsal imports zmq before anything else."""
    files = {
        "bin/vllm": f"#!{sys.executable}\n",
        "site/vllm/__init__.py": "",
        f"site/vllm-{version}.dist-info/METADATA": f"Name: vllm\nVersion: {version}\n",
        "site/torch/version.py": "cuda: Optional[str] = '13.0'\n",
        "site/zmq.py": on_import,
    }
    tree(folder, files)
    (folder / "bin/vllm").chmod(0o755)
    (folder / "tmp").mkdir()
    return {
        "PATH": f"{folder / 'bin'}:{SYSTEM_PATH}",
        "PYTHONPATH": str(folder / "site"),
        "TMPDIR": str(folder / "tmp"),
        "HF_HUB_OFFLINE": "1",
    }
