"""Test whether the installed llama-server can run at all."""

import pytest

from lab.models import sparse_gguf
from support.planning import plan_json


@pytest.mark.parametrize(
    ("said", "advice"),
    [
        ("error while loading shared libraries: libcuda.so.1: cannot open shared object", "--gpus"),
        (
            "error while loading shared libraries: libgomp.so.1: cannot open shared object",
            "install",
        ),
        ("/lib/libc.so.6: version 'GLIBC_2.38' not found (required by x)", "base image"),
        ("symbol lookup error: x: undefined symbol: llama_new", "base image"),
        ("Error loading shared library libllama.so: No such file or directory", "install"),
        ("ERROR: ld.so: object 'x' from LD_PRELOAD cannot be preloaded: ignored.", None),
    ],
)
def test_the_loaders_refusal_is_ours(said, advice, tmp_path):
    (tmp_path / "llama-server").write_text(f'#!/bin/sh\necho "{said}" >&2; exit 127\n')
    (tmp_path / "llama-server").chmod(0o755)
    shown = plan_json("-m", sparse_gguf("qwen3-0.6b"), env={"PATH": str(tmp_path)})
    errors = [finding for finding in shown["findings"] if finding["level"] == "error"]
    assert [(e["code"], advice in e["fix"]) for e in errors] == [("engine.library", True)] * bool(
        advice
    )
