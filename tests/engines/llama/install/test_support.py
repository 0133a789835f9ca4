"""Test whether the installed llama-server can run at all, and has what the flags ask for."""

import shutil
from pathlib import Path

import pytest

from lab.models import sparse_gguf
from lab.server import free_port
from support.planning import described_here, llama_pod, plan, plan_json
from support.trees import program, tree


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


NO_HTTPS = "HTTPS is not supported. Please rebuild with one of:"  # llama.cpp's common/http.h
NO_TLS = "Server is built without SSL support"  # Build 6191 from conda-forge exits with this.
NO_RPC = 'error while handling argument "--rpc": RPC not supported in this build'  # Debian's 11669
URL, LOCAL = "-mu https://127.0.0.1/m.gguf", f"-m {sparse_gguf('qwen3-0.6b')}"


def planned_on_build(tmp_path, flags, holds="", prints=None, **env):
    """Plan for a stand-in program that holds this text, or for a script that prints one."""
    server = program(tree(tmp_path, {"key": "k"}) / "llama-server", f"#!/bin/sh\necho '{prints}'\n")
    if not prints:
        server.write_bytes(Path(shutil.which("true")).read_bytes() + holds.encode())
    words = flags.replace("KEY", str(tmp_path / "key")).split()
    return plan(llama_pod("32Gi"), server, *words, source=described_here, HOME=tmp_path, **env)


@pytest.mark.parametrize(
    ("flags", "lacks"),
    [
        (URL, {"holds": NO_HTTPS}),
        ("-hf org/name", {"holds": NO_HTTPS}),
        ("-dr ai/name", {"holds": NO_HTTPS}),
        (f"{LOCAL} --ssl-key-file KEY --ssl-cert-file KEY", {"holds": NO_TLS}),
        (f"{LOCAL} --rpc 127.0.0.1:50052", {"prints": NO_RPC}),
    ],
)
def test_a_flag_is_refused_only_on_a_build_that_lacks_its_feature(tmp_path, flags, lacks):
    hub = {"HF_ENDPOINT": f"https://127.0.0.1:{free_port()}"}
    assert planned_on_build(tmp_path, flags, **lacks, **hub).refusal("engine.feature")
    assert "engine.feature" not in planned_on_build(tmp_path, flags, **hub).codes()


@pytest.mark.parametrize(
    "flags", [LOCAL, URL.replace("https", "http"), f"{URL} --offline", "-hf org/name"]
)
def test_a_build_without_https_serves_what_needs_none(tmp_path, flags):
    mirror = f"http://127.0.0.1:{free_port()}"
    planned = planned_on_build(tmp_path, flags, NO_HTTPS, HF_ENDPOINT=mirror)
    assert "engine.feature" not in planned.codes()


def test_a_build_without_https_may_use_its_cache(tmp_path):
    tree(tmp_path, {".cache/llama.cpp/m.gguf": ""})
    planned = planned_on_build(tmp_path, URL, NO_HTTPS)
    assert (planned.refused, planned.codes("warning")) == (False, ["engine.feature"])


def test_a_library_that_is_not_loaded_refuses_nothing(tmp_path):
    planned = planned_on_build(tree(tmp_path, {"libllama-common.so.0": NO_HTTPS}), URL)
    assert (planned.refused, planned.codes("warning")) == (False, ["engine.feature"])
