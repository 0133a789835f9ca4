"""Every command copes with pipes and devices as input, and with unwritable output."""

import json
import os
import shutil
import subprocess

import pytest

from lab.server import LAUNCHER
from support.models import model
from support.planning import llama_pod, plan, run, vllm_pod

MANIFEST = json.dumps({"services": {"llm": {"image": "vllm/vllm-openai", "command": ["org/name"]}}})


def shell(script):
    """In the script, $0 is the launcher and $1 a model."""
    env = {"MACHINE": json.dumps(vllm_pod()), "MANIFEST": MANIFEST}
    return run("-c", script, LAUNCHER, model(), launcher=shutil.which("bash"), env=env)


@pytest.fixture(params=["pipe", "device"])
def special(request, tmp_path):
    path = tmp_path / "special.yaml"
    if request.param == "pipe":
        os.mkfifo(path)
    else:
        path.symlink_to("/dev/zero")
    return path, f"{path} is a {request.param}"


def test_our_own_files_may_not_be_idle_pipes_or_devices(special):
    path, cause = special
    assert cause in plan(vllm_pod(), model(), PREFLIGHT_CONFIG=path).refusal("config.invalid")
    for result in (run("plan", "--machine", path, model()), run("check", path)):
        assert result.returncode == 2
        assert cause in result.stderr


def test_nor_may_an_engines_files(special):
    path, cause = special
    assert cause in plan(vllm_pod(), model(), "--config", path).refusal("args.config-file")
    assert cause in plan(llama_pod(), "--models-preset", path).refusal("args.config-file")


def test_an_inherited_preset_is_left_for_the_engine():
    reader, writer = os.pipe()
    with open(reader, "rb") as pipe:
        os.write(writer, b"[a]\n")
        os.close(writer)
        assert not plan(llama_pod(), "--models-preset", f"/dev/fd/{reader}").refused
        assert pipe.read() == b"[a]\n"


@pytest.mark.parametrize(
    "script",
    [
        '"$0" plan --json --machine <(echo "$MACHINE") "$1"',
        '"$0" plan --json --machine <(sleep 2; echo "$MACHINE") "$1"',
        'echo "$MACHINE" | "$0" plan --json --machine /dev/stdin "$1"',
        'echo "$MANIFEST" | "$0" check - --json',
    ],
)
def test_a_pipe_with_a_writer_is_read(script):
    assert '"engine": "vllm"' in shell(script).stdout


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
@pytest.mark.parametrize(
    "command",
    ['plan --machine <(echo "$MACHINE") "$1"', 'check <(echo "$MANIFEST")', "snapshot", "--help"],
)
def test_output_that_cannot_be_written_ends_with_one_line(command, redirection):
    result = shell(f'"$0" {command} {redirection}')
    (line,) = [line for line in result.stderr.splitlines() if not line.startswith("[preflight]")]
    assert line.startswith("llm-entrypoint: cannot write to standard output")
    assert result.returncode == 74


def test_a_reader_that_has_left_is_no_failure():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        result = subprocess.run([LAUNCHER, "-h"], stdout=pipe, stderr=subprocess.PIPE, timeout=60)
    assert (result.returncode, result.stderr) == (0, b"")
