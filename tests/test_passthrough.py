"""A command that is not a server start is run unchanged."""

import pytest

from entrypoint import __version__
from entrypoint.engines.machine_source import Described
from entrypoint.machine import mounts
from entrypoint.model import access
from entrypoint.passthrough import untouched, with_links
from support.locating import BOTH_ENGINES
from support.planning import machine_of, run
from support.trees import program


def test_a_first_word_on_stalled_storage_is_taken_for_the_model(tmp_path, monkeypatch, note_calls):
    (program := tmp_path / "start").touch(0o755)
    shared = mounts.MountPoint("0:9", "/", str(tmp_path), "nfs4", ())
    monkeypatch.setattr(mounts, "read_mounts", lambda root: (shared,))
    monkeypatch.setattr(access, "LOCAL_SECONDS", 0.3)
    args, source = (str(program),), Described(machine_of(BOTH_ENGINES))
    assert untouched(args, {}, source) == args
    note_calls(program, "stat", delay=5)
    assert untouched(args, {}, source) is None


@pytest.mark.parametrize(
    ("installed", "given", "expected"),
    [
        ([], "THEIRS", "OWN/bin:THEIRS"),
        ([], "OWN/links:THEIRS", "OWN/bin:THEIRS"),
        (["vllm"], "THEIRS", "OWN/engines/vllm:OWN/bin:THEIRS"),
        (["vllm"], "OWN/engines/vllm:OWN/bin:THEIRS", "OWN/engines/vllm:OWN/bin:THEIRS"),
        (["llama-server"], "THEIRS:OWN/links", "THEIRS:OWN/engines/llama-server:OWN/bin"),
    ],
)
def test_a_script_gets_a_link_only_for_an_engine_that_is_there(
    bundle, tmp_path, installed, given, expected
):
    def expanded(path):
        return path.replace("OWN", str(bundle)).replace("THEIRS", str(tmp_path / "bin"))

    program(bundle / "bin/llm-entrypoint", "\x7fELF")
    for name in installed:
        program(tmp_path / "bin" / name, "#!/bin/sh")
    env = {"A": "1", "PATH": expanded(given)}
    assert with_links(env, str(bundle)) == {"A": "1", "PATH": expanded(expected)}
    assert with_links(env, None) == env


def test_what_is_no_server_start_runs_untouched(recorder_env):
    result = run("sh", "-c", "echo $0; exit 3", "--port 1", env=recorder_env)
    assert (result.returncode, result.stdout, result.stderr) == (3, "--port 1\n", "")
    assert "--ctx-size" in run("llama-server", "--help", env=recorder_env).stdout
    assert run("--version").stdout == f"llm-entrypoint {__version__}\n"
    assert "PREFLIGHT_SKIP" in run("--help").stdout
